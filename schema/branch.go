package schema

import (
	"slices"

	"github.com/safehelm/safehelm/internal/valuetree"
)

// closestBranch returns the faults of the anyOf or oneOf branch that the value at path
// was most likely meant to match.
func closestBranch(branches [][]fault, path string) []fault {
	distances := make([][]int, len(branches))
	best := 0
	for i, branch := range branches {
		if distances[i] = distance(branch, path); slices.Compare(distances[i], distances[best]) < 0 {
			best = i
		}
	}
	// Branches for another type are ignored, unless all of them are for another type.
	var peers [][]fault
	for i, branch := range branches {
		if distances[i][0] == distances[best][0] {
			peers = append(peers, branch)
		}
	}
	if len(peers) == 1 {
		return branches[best]
	}
	return mergeExpected(branches[best], peers)
}

// distance ranks a failed branch, lowest first. It compares, in order: whether the
// value has the wrong type, how many selector keys such as "type" have the wrong
// value, how many keys are refused or missing, and the number of faults.
func distance(branch []fault, path string) []int {
	var wrongKind, selector, shape int
	for _, f := range branch {
		direct := f.path != path && valuetree.Parent(f.path) == path
		switch {
		case f.path == path && (f.class == wrongType || f.class == wrongChoice):
			wrongKind = 1
		case direct && f.class == wrongChoice:
			selector++
		case direct && (f.class == refusedKey || f.class == missingKey):
			shape++
		}
	}
	return []int{wrongKind, selector, shape, len(branch)}
}

// mergeExpected extends each fault that all peers share with what each peer would accept.
func mergeExpected(faults []fault, peers [][]fault) []fault {
	choices := make([]map[string]fault, len(peers))
	for i, branch := range peers {
		choices[i] = map[string]fault{}
		for _, f := range branch {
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
