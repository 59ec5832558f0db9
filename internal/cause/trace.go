package cause

import (
	"errors"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/generated"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/risk"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
)

// maxRenders bounds the renders that explain one plan. Past it, causes are inferred.
const maxRenders = 48

// An outcome has the losses that some other input would bring, each with its
// replacement. It is nil if that is not known.
type outcome map[risk.ID]string

func (o outcome) has(loss risk.Loss) bool {
	_, found := o[loss.ID]
	return found
}

func (o outcome) spares(loss risk.Loss) bool { return o != nil && !o.has(loss) }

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
			if helmmeta.Annotation(obj, helmmeta.HookAnnotation) != "" && workload.PodSpec(obj) != nil {
				continue // the pods of a hook are not the release's
			}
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
		lost[loss.ID] = loss.Replacement
	}
	return lost
}

// AssumeRecorded treats dropped objects that cannot be read as live, in the form
// that the earlier revisions rendered. Their risks must be found now, because they
// are deleted later with no further review.
func (in *Input) AssumeRecorded(unread []bundle.Key) {
	if len(unread) == 0 {
		return
	}
	for _, earlier := range in.Earlier {
		for _, doc := range earlier.Documents {
			objects, _ := doc.Objects() // what cannot be parsed was never applied
			for _, obj := range objects {
				if obj.GetNamespace() == "" && !slices.Contains(unread, bundle.KeyOf(obj)) {
					obj.SetNamespace(in.Content.Namespace)
				}
				if key := bundle.KeyOf(obj); slices.Contains(unread, key) {
					in.Change.Live[key], in.Change.Retained[key] = obj, helmmeta.Keep(obj)
				}
			}
		}
	}
}

// A comparison compares the input with one earlier revision.
type comparison struct {
	in      *Input
	earlier Revision
	edits   []edit
	// restored is the outcome of the earlier revision's own documents.
	restored outcome
	// undone has the outcomes of undoing sets of edits.
	undone map[string]outcome
	// err is a render error that the chart and values did not cause.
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

// trace returns the edits that cause a loss, or none if the chart causes it. It
// also reports whether rendering settled the question.
func (c *comparison) trace(loss risk.Loss) (causes []edit, certain bool) {
	if len(c.edits) == 0 {
		return nil, true
	}
	// The likely causes go first, where the search finds them in the fewest renders.
	likely, others := partition(c.edits, func(e edit) bool { return e.switchesOff() || e.concerns(loss) })
	spared := func(o outcome) bool { return o.spares(loss) }
	misspelt, _ := partition(c.edits, func(gone edit) bool {
		return slices.ContainsFunc(c.edits, func(added edit) bool { return respelt(gone, added) })
	})
	switch {
	// A free-form map reads a misspelt key too, which must not pass for the cause.
	case len(misspelt) > 0 && spared(c.without(misspelt)):
		causes = c.search(spared, misspelt)
	case spared(c.without(c.edits)):
		causes = c.search(spared, slices.Concat(likely, others))
	// The earlier values may not suit a new chart, as when it has renamed their keys.
	case len(likely) > 0 && spared(c.without(likely)):
		causes = c.search(spared, likely)
	// A random password is lost in any case. The cause is then what chooses the new one.
	case len(likely) > 0 && loss.Replacement != "" && !generated.Entry(c.in.Content, loss.Object, loss.Subject):
		other := func(o outcome) bool { return o != nil && o[loss.ID] != loss.Replacement }
		if !other(c.without(likely)) {
			return nil, c.without(c.edits) != nil
		}
		causes = c.search(other, likely)
	default:
		return nil, c.without(c.edits) != nil
	}
	return causes, len(causes) > 0
}

// search returns the fewest suspects whose undoing gives a wanted outcome, given
// that undoing them all gives it.
func (c *comparison) search(wanted func(outcome) bool, suspects []edit) []edit {
	found := c.bisect(wanted, nil, suspects)
	// A render that failed on the way may have left an edit among them that is no cause.
	proven, _ := partition(found, func(e edit) bool {
		rest := c.without(slices.DeleteFunc(slices.Clone(found), func(other edit) bool { return other.path == e.path }))
		return rest != nil && !wanted(rest)
	})
	return proven
}

// bisect returns the suspects that must be undone besides those in undone. It is Junker's QuickXplain.
func (c *comparison) bisect(wanted func(outcome) bool, undone, suspects []edit) []edit {
	if len(undone) > 0 && wanted(c.without(undone)) {
		return nil
	}
	if len(suspects) == 1 {
		return suspects
	}
	first, second := suspects[:len(suspects)/2], suspects[len(suspects)/2:]
	second = c.bisect(wanted, slices.Concat(undone, first), second)
	return slices.Concat(c.bisect(wanted, slices.Concat(undone, second), first), second)
}

// infer returns the edits that may cause a loss, from the values alone, and
// whether one asks for it beyond doubt.
func (c *comparison) infer(loss risk.Loss) (causes []edit, asked bool) {
	read, _ := partition(c.edits, func(e edit) bool { return !c.unread(e) })
	sameChart := sameChart(c.earlier.Chart, c.in.Content.Chart)
	if len(read) == 1 && sameChart {
		return read, c.asks(read[0], loss)
	}
	related := func(e edit) bool {
		return e.concerns(loss) || e.renames() || (e.switchesOff() || e.lostSwitch()) && e.namesPartOf(loss.Object)
	}
	causes, _ = partition(read, func(e edit) bool { return related(e) || e.lostSwitch() })
	asking, doubtful := partition(causes, func(e edit) bool { return c.asks(e, loss) })
	exact := slices.ContainsFunc(asking, func(e edit) bool { return e.hasExactValue(loss) })
	// An edit that only concerns the lost thing, such as a volume's new size, is no
	// likelier a cause than any setting that is gone or switched.
	if !exact && !slices.ContainsFunc(asking, edit.switchesOff) {
		others, _ := partition(read, func(e edit) bool {
			return !c.asks(e, loss) && (e.gone() || e.now.value == true || e.now.value == false)
		})
		doubtful = append(doubtful, others...)
	}
	// Other edits within a section that is switched off are not competing causes.
	doubt := slices.ContainsFunc(doubtful, func(e edit) bool {
		return !slices.ContainsFunc(asking, func(a edit) bool { return a.switchesOff() && a.sectionContains(e) })
	})
	// Any lost switch casts doubt, but is named only if no related key is lost.
	if slices.ContainsFunc(causes, func(e edit) bool { return related(e) && e.gone() }) {
		causes, _ = partition(causes, related)
	} else if len(causes) == 0 && sameChart {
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
