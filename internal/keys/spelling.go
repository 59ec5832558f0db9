package keys

import (
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/spelling"
)

// What it costs to assume each slip. Moving a key by one level costs about 1.
const (
	costCase     = 0.2 // installCrds, install_crds for installCRDs
	costTypo     = 0.7 // one edit
	costTwoTypos = 1.3
	costJoined   = 0.9 // imageTag for image.tag, and the reverse
	costStem     = 1.6 // replicas for replicaCount
)

// spellingCost says how unlikely it is that someone who meant one key wrote the
// other, or false if they are not alike.
func spellingCost(written, meant string) (float64, bool) {
	if written == meant {
		return 0, true
	}
	a, b := spelling.Fold(written), spelling.Fold(meant)
	if a == b {
		return costCase, true
	}
	longest := max(len(a), len(b))
	if longest-min(len(a), len(b)) <= 2 {
		switch d := spelling.Edits(a, b); {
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

// stems splits a key into lower-case words without their plural endings.
func stems(key string) (stems []string) {
	for _, word := range spelling.Words(key) {
		if word != "s" {
			stems = append(stems, strings.TrimSuffix(word, "s"))
		}
	}
	return stems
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
