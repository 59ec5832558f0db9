package cause

import (
	"fmt"
	"slices"

	"github.com/safehelm/safehelm/internal/spelling"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// NewUnknownKeys returns the unknown keys that the earlier values did not have.
func NewUnknownKeys(unknown []string, earlier map[string]any) []string {
	return slices.DeleteFunc(slices.Clone(unknown), func(pointer string) bool {
		_, found := valuetree.Lookup(earlier, pointer)
		return found
	})
}

// signs returns the signs of a mistake that apply to the whole input.
func (in *Input) signs(earlier Revision) (signs []string) {
	for _, pointer := range NewUnknownKeys(in.Content.UnknownKeys, earlier.Values) {
		signs = append(signs, in.locate(pointer)+" is new, and nothing reads it")
	}
	switch was, now := countSettings(earlier.Values), countSettings(in.Content.Values); {
	case was > 0 && now == 0:
		signs = append(signs, fmt.Sprintf("the values are empty, and revision %d had some", earlier.Number))
	case 2*now < was:
		signs = append(signs, fmt.Sprintf("the values have %d settings, and revision %d had %d", now, earlier.Number, was))
	}
	if earlier.Chart.Name != in.Content.Chart.Name {
		signs = append(signs, fmt.Sprintf("the chart is %s, and revision %d had %s", in.Content.Chart.Name, earlier.Number, earlier.Chart.Name))
	}
	return signs
}

// countSettings counts a list as one, and a null or an empty map as none.
func countSettings(values map[string]any) (n int) {
	for _, value := range values {
		if inner, ok := value.(map[string]any); ok {
			n += countSettings(inner)
		} else if value != nil {
			n++
		}
	}
	return n
}

// reappearance returns the edit that adds, under nearly the same path, what another takes away.
func reappearance(gone edit, edits []edit) (edit, bool) {
	i := slices.IndexFunc(edits, func(e edit) bool { return moved(gone, e) || respelt(gone, e) })
	if i < 0 {
		return edit{}, false
	}
	return edits[i], true
}

// moved reports whether two edits take a value one level up or down, as a wrong indent does.
func moved(gone, added edit) bool {
	if gone.now.value != nil || gone.was.value == nil || !equal(gone.was.value, added.now.value) {
		return false
	}
	long, short := valuetree.Keys(gone.path), valuetree.Keys(added.path)
	if len(long) < len(short) {
		long, short = short, long
	}
	for i := range len(long) - 1 {
		if len(long) == len(short)+1 && slices.Equal(long[:i], short[:i]) && slices.Equal(long[i+1:], short[i:]) {
			return true
		}
	}
	return false
}

// respelt reports whether two edits take a value to a path with one key spelt a little differently.
func respelt(gone, added edit) bool {
	was, now := valuetree.Keys(gone.path), valuetree.Keys(added.path)
	if gone.now.value != nil || added.was.set || len(was) != len(now) {
		return false
	}
	differing := 0
	for i := range was {
		if was[i] == now[i] {
			continue
		}
		a, b := spelling.Fold(was[i]), spelling.Fold(now[i])
		allowed := 1
		if min(len(a), len(b)) >= 7 {
			allowed = 2
		}
		if differing++; max(len(a), len(b))-min(len(a), len(b)) > allowed || spelling.Edits(a, b) > allowed {
			return false
		}
	}
	return differing == 1
}
