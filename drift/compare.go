package drift

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A Result is how a live object differs from the desired one.
type Result struct {
	// Diff has the desired fields that are changed or gone. An object that is
	// gone is one Missing change with the empty path.
	Diff Diff `json:"diff,omitempty"`
	// Additions are what others have added by hand. Applying the desired
	// object leaves them, and so does Patch: see [WithoutAdditions].
	Additions Diff `json:"additions,omitempty"`
	// Patch undoes Diff. It is empty for an object that is gone.
	Patch Patch `json:"-"`
	// Certain says that a dry run would not change the verdict.
	//
	// [Compare] sets it if Diff is empty and managedFields show that an apply would
	// remove nothing, or if the object is gone or wholly excluded. Compare is never
	// certain of a difference, because admission may have caused it.
	Certain bool `json:"certain,omitempty"`
}

// Compare finds drift without asking the server. Fields that desired does not
// set are not compared. For built-in kinds it knows that "1000m" is stored as
// "1", and which empty values are dropped or defaulted. It cannot know what
// admission does: where the result is not certain, [CompareDryRun] decides.
//
// A nil live means that the object is gone. A nil desired never differs.
func Compare(desired, live *unstructured.Unstructured, opts Options) Result {
	return compare(desired, nil, live, opts)
}

// CompareDryRun finds drift using the API server's answer. DryRun is the answer to
// a dry-run forced apply of the object from [Preserve], and the drift is what that
// apply would change. What admission would write to fields that desired does not
// set, such as a timestamp, is left out.
//
// With a nil dryRun it is [Compare].
func CompareDryRun(desired, dryRun, live *unstructured.Unstructured, opts Options) Result {
	return compare(desired, dryRun, live, opts)
}

func compare(desired, dryRun, live *unstructured.Unstructured, opts Options) Result {
	if desired == nil {
		return Result{}
	}
	s := opts.scope(desired, live)
	switch {
	case s.paths.covers():
		return Result{Certain: true}
	case live == nil:
		return Result{Diff: Between(nil, desired), Certain: true}
	}
	o := ownersOf(live, opts.Manager)
	s.paths = append(s.paths, builtinExclusions(desired, live, o, opts.Autoscaled)...)
	asked := (&preserver{scope: s}).object(desired, live, o)
	found := content(live)

	c, want := comparer{mode: local}, asked
	if dryRun != nil {
		c.mode, want = answered, content(dryRun)
	}
	c.value(rootOf(o, s.paths, desired, dryRun, live), want, found, asked)

	result := Result{Diff: c.diff.Redact(desired, live), Patch: c.patch(live.GetResourceVersion()), Certain: dryRun != nil}
	if opts.Manager != "" {
		added, _ := additions(rootOf(o, s.paths, desired, live), asked, found, s.managers)
		result.Additions = added.Redact(desired, live)
		// Field names mean nothing from one version to another.
		version := desired.GetAPIVersion()
		converted := live.GetAPIVersion() != version || o.any(func(c ownership) bool { return c.ours && c.apiVersion != version })
		result.Certain = result.Certain || len(c.diff) == 0 && !c.uncertain && o.ours() && !converted
	}
	return result
}

// Between returns every difference between two states of an object, apart from
// status and the server's part of metadata. Each change has the value of before in
// Live and the value of after in Desired, which suits a live object and the answer
// to a dry run. If one is nil, there is one change, which holds the other.
func Between(before, after *unstructured.Unstructured) Diff {
	switch {
	case before == nil && after == nil:
		return nil
	case before == nil:
		return Diff{changeAt(rootOf(nil, nil, after), content(after), absent{})}.Redact(after)
	case after == nil:
		return Diff{changeAt(rootOf(nil, nil, before), absent{}, content(before))}.Redact(before)
	}
	c := comparer{mode: exact}
	c.value(rootOf(ownersOf(before, ""), nil, before, after), content(after), content(before), nil)
	for i := range c.diff {
		c.diff[i].Manager = "" // both sides are states of one object, so no other writer is named
	}
	return c.diff.Redact(before, after)
}

// A mode says where the wanted side of a comparison came from.
type mode uint8

const (
	local    mode = iota // a manifest, which the server has yet to complete
	answered             // the server's answer to a dry run of the manifest
	exact                // another state of the object
)

// A comparer walks two values side by side.
type comparer struct {
	mode mode
	diff Diff
	patcher
	// uncertain is set if a dry run might show a difference that the local comparison missed.
	uncertain bool
}

// value compares want with live. Asked is what the manifest has at p.
func (c *comparer) value(p *place, want, live, asked any) {
	want, live = canonical(want), canonical(live)
	if c.ignores(p, want, live, asked) {
		return
	}
	wantMap, wantsMap := want.(map[string]any)
	liveMap, hasMap := live.(map[string]any)
	wantList, wantsList := want.([]any)
	liveList, hasList := live.([]any)
	switch {
	case wantsMap && hasMap && p.secrecy != hidden:
		p.enter(wantMap, liveMap)
		for _, name := range names(wantMap, liveMap) {
			c.value(p.member(name), get(wantMap, name), get(liveMap, name), get(asked, name))
		}
	case wantsList && hasList && p.secrecy == public:
		askedList, _ := canonical(asked).([]any)
		c.items(p, wantList, liveList, askedList)
	case equal(want, live), c.mode == local && c.storedAs(p, want, live):
	default:
		c.diff = append(c.diff, changeAt(p, want, live))
		c.set(p, want, live)
	}
}

// ignores reports whether no difference at p is drift.
func (c *comparer) ignores(p *place, want, live, asked any) bool {
	switch {
	case c.mode == exact || p.parent == nil:
		return false
	case c.mode == answered:
		// Excluded, or written by admission or by defaulting.
		return p.rules.covers() ||
			!present(asked) && present(want) && p.parent.owners.granular() && !p.owners.ours()
	case identifying(p):
		return true
	case present(want):
		return false
	case p.item != nil && !p.item.list.merged:
		return false
	case p.parent.owners.atomic():
		// An apply replaces the enclosing value, which removes this one unless the server
		// defaults it again. If we wrote the enclosing value, the server will.
		defaulted, ours := p.builtin && isDefault(p, live), p.owners.ours()
		c.uncertain = c.uncertain || !defaulted || !ours
		return defaulted || ours
	}
	c.uncertain = c.uncertain || p.owners.ours() || !p.parent.owners.granular() && !p.parent.top()
	return true
}

func (c *comparer) items(p *place, want, live, asked []any) {
	a := align(p, want, live)
	if len(p.rules) == 0 { // an exclusion's index is a position
		a.keepTail(want, live)
	}
	c.uncertain = c.uncertain || a.unsure
	origin := slices.Repeat([]int{-1}, len(want)) // where the manifest has each wanted item
	if c.mode == answered {
		for i, pr := range align(p, asked, want).pairs[:len(asked)] {
			if pr.live >= 0 {
				origin[pr.live] = i
			}
		}
	}

	var (
		wanted, shared []pair
		gone           []int
	)
	for _, pr := range a.pairs {
		item, wantItem, liveItem := p.element(&a, pr, want, live), at(want, pr.want), at(live, pr.live)
		index := -1
		if pr.want >= 0 {
			index = origin[pr.want]
		}
		askedItem := at(asked, index)
		if c.mode == answered && (a.merged || a.keys != nil) {
			// An exclusion's index refers to the manifest, before admission inserted any item.
			item.rules = p.rules.item(item.item.value, index)
		}
		switch {
		case pr.want >= 0 && pr.live >= 0:
			c.value(item, wantItem, liveItem, askedItem)
			wanted, shared = append(wanted, pr), append(shared, pr)
		case c.ignores(item, wantItem, liveItem, askedItem):
		case pr.want >= 0:
			c.diff, wanted = append(c.diff, changeAt(item, wantItem, liveItem)), append(wanted, pr)
		default:
			c.diff, gone = append(c.diff, changeAt(item, wantItem, liveItem)), append(gone, pr.live)
		}
	}
	reordered := c.order(p, &a, shared, live)
	if reordered || len(gone) > 0 || len(wanted) > len(shared) {
		c.arrange(p, a.keys, wanted, gone, want, live)
	}
}

// order reports, and records, whether the items that both lists have are out
// of order. It matters: env vars expand, and init containers run, in order.
func (c *comparer) order(p *place, a *alignment, shared []pair, live []any) bool {
	if slices.IsSortedFunc(shared, byLive) {
		return false
	}
	labels := func(pairs []pair) (list []any) {
		for _, pr := range pairs {
			if a.keys == nil {
				list = append(list, live[pr.live])
			} else {
				value, _ := keyField(live[pr.live], a.keys[0])
				list = append(list, value)
			}
		}
		return list
	}
	change := changeAt(p, labels(shared), labels(slices.SortedFunc(slices.Values(shared), byLive)))
	change.Type = Reordered
	if !p.owners.atomic() {
		change.Manager = "" // nobody owns the order
	}
	c.diff = append(c.diff, change)
	return true
}
