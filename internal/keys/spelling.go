package keys

import (
	"slices"
	"strings"
	"unicode"
)

// What it costs to assume each slip. Moving a key by one level costs about 1.
const (
	costCase     = 0.2 // installCrds, install_crds for installCRDs
	costTypo     = 0.7 // one edit
	costTwoTypos = 1.3
	costJoined   = 0.9 // imageTag for image.tag, and the reverse
	costStem     = 1.6 // replicas for replicaCount
)

// fold drops case and separators.
func fold(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == '.' || r == ' ' {
			return -1
		}
		return unicode.ToLower(r)
	}, key)
}

// spellingCost says how unlikely it is that someone who meant one key wrote the
// other, or false if they are not alike.
func spellingCost(written, meant string) (float64, bool) {
	if written == meant {
		return 0, true
	}
	a, b := fold(written), fold(meant)
	if a == b {
		return costCase, true
	}
	longest := max(len(a), len(b))
	if longest-min(len(a), len(b)) <= 2 {
		switch d := edits(a, b); {
		case d == 1 && longest >= 3:
			return costTypo, true
		case d == 2 && longest >= 7:
			return costTwoTypos, true
		}
	}
	if extra, ok := extraWords(stems(written), stems(meant)); ok {
		return costStem + 0.2*float64(extra-1), true
	}
	return 0, false
}

// edits counts insertions, deletions, substitutions and swaps of neighbours.
func edits(a, b string) int {
	rows := make([]int, 3*(len(b)+1))
	older, old, row := rows[:len(b)+1], rows[len(b)+1:2*(len(b)+1)], rows[2*(len(b)+1):]
	for j := range old {
		old[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			substitute := old[j-1]
			if a[i-1] != b[j-1] {
				substitute++
			}
			row[j] = min(substitute, old[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		older, old, row = old, row, older
	}
	return old[len(b)]
}

// stems splits a key into lower-case words without their plural endings.
func stems(key string) (words []string) {
	start := 0
	cut := func(end, next int) {
		if word := strings.TrimSuffix(strings.ToLower(key[start:end]), "s"); word != "" {
			words = append(words, word)
		}
		start = next
	}
	var previous rune
	for i, r := range key {
		switch {
		case r == '-' || r == '_' || r == '.':
			cut(i, i+1)
		case unicode.IsUpper(r) && !unicode.IsUpper(previous):
			cut(i, i)
		}
		previous = r
	}
	cut(len(key), len(key))
	return words
}

// sameStem reports whether two words differ only in their endings, as
// persistent and persistence do.
func sameStem(a, b string) bool {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return a == b || n >= 5 && max(len(a), len(b))-n <= 3
}

// extraWords counts the words one key has beyond the other, if it has all the
// other's and not many more.
func extraWords(a, b []string) (int, bool) {
	if len(a) > len(b) {
		a, b = b, a
	}
	for _, word := range a {
		if !slices.ContainsFunc(b, func(other string) bool { return sameStem(word, other) }) {
			return 0, false
		}
	}
	return len(b) - len(a), len(a) > 0 && len(b) <= 2*len(a)
}
