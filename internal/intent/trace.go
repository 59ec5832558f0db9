package intent

import (
	"errors"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/risk"
	"github.com/safehelm/safehelm/render/bundle"
)

// maxRenders bounds the renders that explain one plan. Past it, causes are inferred.
const maxRenders = 48

// An outcome is the set of losses that some other input would bring. It is nil
// if that is not known.
type outcome map[risk.ID]bool

func (o outcome) spares(loss risk.Loss) bool { return o != nil && !o[loss.ID] }

// outcomeOf returns what deploying some documents would take from the live objects.
func (in *Input) outcomeOf(docs bundle.Manifest) outcome {
	change := in.Change
	change.Planned, change.Recreated = risk.Objects{}, nil
	for _, doc := range docs {
		// Large CRDs take longer to decode than to render, and seldom matter.
		if len(change.Resources) == 0 && strings.Contains(doc.YAML, "\nkind: CustomResourceDefinition") {
			continue
		}
		objects, err := doc.Objects()
		if err != nil {
			return nil
		}
		for _, obj := range objects {
			if key := bundle.KeyOf(obj); object.IsCRD(key) {
				obj.SetNamespace("")
			} else if key.Namespace == "" && change.Live[key] == nil {
				obj.SetNamespace(in.Content.Namespace)
			}
			change.Planned[bundle.KeyOf(obj)] = obj
		}
	}
	lost := outcome{}
	for _, loss := range risk.Find(change) {
		lost[loss.ID] = true
	}
	return lost
}

// A comparison is the input beside one earlier revision.
type comparison struct {
	in      *Input
	earlier Revision
	edits   []edit
	// restored is the outcome of the earlier revision's own documents.
	restored outcome
	// undone has the outcomes of undoing sets of edits.
	undone map[string]outcome
	// err is a failure to render that is not the chart's.
	err error
}

func compare(in *Input, earlier Revision) *comparison {
	return &comparison{
		in: in, earlier: earlier, edits: editsBetween(earlier.Values, in.Content.Values),
		restored: in.outcomeOf(earlier.Documents), undone: map[string]outcome{},
	}
}

// without returns the outcome of the input with some edits undone.
func (c *comparison) without(edits []edit) outcome {
	paths := make([]string, len(edits))
	for i, e := range edits {
		paths[i] = e.path
	}
	slices.Sort(paths)
	key := strings.Join(paths, "\x00")
	if known, ok := c.undone[key]; ok || c.in.Render == nil || c.err != nil || len(c.undone) >= maxRenders {
		return known
	}
	docs, err := c.in.Render(undo(c.earlier.Values, c.in.Content.Values, paths))
	if c.undone[key] = nil; err == nil {
		c.undone[key] = c.in.outcomeOf(docs)
	} else if !errors.Is(err, bundle.ErrInvalid) {
		c.err = err
	}
	return c.undone[key]
}

// trace returns the edits that cause a loss, none if the chart does, and
// whether rendering could tell.
func (c *comparison) trace(loss risk.Loss) (causes []edit, certain bool) {
	if len(c.edits) == 0 {
		return nil, true
	}
	// The likely causes go first, where the search finds them in the fewest renders.
	likely, others := partition(c.edits, func(e edit) bool { return e.switchesOff() || e.speaksOf(loss) })
	suspects := slices.Concat(likely, others)
	if !c.without(suspects).spares(loss) {
		// The earlier values may not suit a new chart, as when it has renamed their keys.
		if suspects = likely; len(likely) == 0 || !c.without(likely).spares(loss) {
			return nil, c.without(c.edits) != nil
		}
	}
	causes = c.narrow(loss, nil, suspects)
	// A render that failed on the way may have left an innocent edit in the set.
	proven, _ := partition(causes, func(e edit) bool {
		return c.without(slices.DeleteFunc(slices.Clone(causes), func(other edit) bool { return other.path == e.path }))[loss.ID]
	})
	return proven, len(proven) > 0
}

// narrow bisects suspects, whose undoing spares a loss once those in undone are
// undone too, to a subset that still does. This is Junker's QuickXplain.
func (c *comparison) narrow(loss risk.Loss, undone, suspects []edit) []edit {
	if len(undone) > 0 && c.without(undone).spares(loss) {
		return nil
	}
	if len(suspects) == 1 {
		return suspects
	}
	first, second := suspects[:len(suspects)/2], suspects[len(suspects)/2:]
	second = c.narrow(loss, slices.Concat(undone, first), second)
	return slices.Concat(c.narrow(loss, slices.Concat(undone, second), first), second)
}

// infer returns the edits that may cause a loss, from the values alone, and
// whether one asks for it beyond doubt.
func (c *comparison) infer(loss risk.Loss) (causes []edit, asked bool) {
	read, _ := partition(c.edits, func(e edit) bool { return !c.unread(e) })
	sameChart := c.sameChart()
	if len(read) == 1 && sameChart {
		return read, c.asks(read[0], loss)
	}
	causes, _ = partition(read, func(e edit) bool {
		return e.speaksOf(loss) || e.renames() || e.switchesOff() && e.namesPartOf(loss.Object) || e.gone() && e.was.value == true
	})
	asking, doubtful := partition(causes, func(e edit) bool { return c.asks(e, loss) })
	exact := slices.ContainsFunc(asking, func(e edit) bool { return e.quotes(loss) })
	// What goes along with a part that is switched off raises no doubt.
	doubt := slices.ContainsFunc(doubtful, func(e edit) bool {
		return !slices.ContainsFunc(asking, func(a edit) bool { return a.switchesOff() && a.governs(e) })
	})
	if len(causes) == 0 && sameChart {
		causes = read
	}
	return causes, len(asking) > 0 && !doubt && (sameChart || exact)
}

func partition(edits []edit, test func(edit) bool) (yes, no []edit) {
	for _, e := range edits {
		if test(e) {
			yes = append(yes, e)
		} else {
			no = append(no, e)
		}
	}
	return yes, no
}
