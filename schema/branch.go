package schema

import (
	"slices"

	"github.com/safehelm/safehelm/internal/valuetree"
)

// closest returns the faults of the alternative that the value at path was
// most likely meant to be.
func closest(branches [][]fault, path string) []fault {
	distances := make([][]int, len(branches))
	best := 0
	for i, branch := range branches {
		if distances[i] = distance(branch, path); slices.Compare(distances[i], distances[best]) < 0 {
			best = i
		}
	}
	// Alternatives of another type have nothing to add, unless all of them are.
	var rivals [][]fault
	for i, branch := range branches {
		if distances[i][0] == distances[best][0] {
			rivals = append(rivals, branch)
		}
	}
	if len(rivals) == 1 {
		return branches[best]
	}
	return widen(branches[best], rivals)
}

// distance ranks a failed alternative: worst if the value is of another sort
// altogether, then if a key that picks the alternative, like "type", names
// another, and otherwise by how much is wrong with its keys, then with the rest.
func distance(branch []fault, path string) []int {
	var sort, selector, shape int
	for _, f := range branch {
		direct := f.path != path && valuetree.Parent(f.path) == path
		switch {
		case f.path == path && (f.class == wrongType || f.class == wrongChoice):
			sort = 1
		case direct && f.class == wrongChoice:
			selector++
		case direct && (f.class == refusedKey || f.class == missingKey):
			shape++
		}
	}
	return []int{sort, selector, shape, len(branch)}
}

// widen makes each fault that every rival shares list all that would do.
func widen(faults []fault, rivals [][]fault) []fault {
	choices := make([]map[string]fault, len(rivals))
	for i, rival := range rivals {
		choices[i] = map[string]fault{}
		for _, f := range rival {
			if f.class == wrongType || f.class == wrongChoice {
				choices[i][f.path] = f
			}
		}
	}
	out := slices.Clone(faults)
	for i, f := range out {
		var want []string
		shared, text := f.class == wrongType || f.class == wrongChoice, f.text
		for _, byPath := range choices {
			other, ok := byPath[f.path]
			if shared = shared && ok; other.class != f.class {
				text = ""
			}
			want = append(want, slices.DeleteFunc(slices.Clone(other.want), func(w string) bool { return slices.Contains(want, w) })...)
		}
		if shared {
			out[i].want, out[i].text = want, text
		}
	}
	return out
}
