package keys

// A budget counts comparisons of keys. Each unknown key is compared with many of
// the chart's, so without a limit the time would grow with the product of the two.
type budget struct{ spent int }

const (
	// maxComparisons is enough for thousands of unknown keys in the largest public charts.
	maxComparisons = 9_000_000
	searchOverhead = 200 // what a search costs beside its comparisons

	// A list of more than wideList names is nearly always generated. Its names are
	// alike, so they are slow to compare and many become candidates.
	wideList    = 200
	widePenalty = 30
)

// spend reports whether a key may be compared with a list of n more.
func (b *budget) spend(n int) bool {
	if n > wideList {
		n *= widePenalty
	}
	b.spent += n
	return b.spent <= maxComparisons
}

// names returns the names in v, or none once the budget is used up.
func (b *budget) names(v view) []string {
	for _, n := range v {
		if !b.spend(len(n.children)) {
			return nil
		}
	}
	return v.names()
}

// A nameCache holds the forms of the chart's keys for all the searches of one check.
type nameCache struct {
	budget
	byNode map[*node][]keyForms
}

func newNameCache() *nameCache { return &nameCache{byNode: map[*node][]keyForms{}} }

// children returns the names in n, or none once the budget is used up.
func (s *nameCache) children(n *node) []keyForms {
	if len(n.children) == 0 || !s.spend(len(n.children)) {
		return nil
	}
	names, known := s.byNode[n]
	if !known {
		for name := range n.children {
			names = append(names, formsOf(name))
		}
		s.byNode[n] = names
	}
	return names
}
