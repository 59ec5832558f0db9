package keys

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/spelling"
)

// The cost of assuming each kind of mistake. Moving a key by one level costs about 1.
const (
	costCase     = 0.2 // installCrds, install_crds for installCRDs
	costTypo     = 0.7 // one edit
	costTwoTypos = 1.3
	costJoined   = 0.9 // imageTag for image.tag, and the reverse
	costSuffix   = 0.9 // replicas for replicaCount, storageClassName for storageClass
	costStem     = 1.6 // env for extraEnv
	costLastWord = 2.2 // configMapName for configMapRef
)

// keyForms holds a key and the forms in which it is compared.
type keyForms struct {
	key, folded string
	stems       []string
	// letters has a bit for each byte of folded. Several bytes share one.
	letters uint64
}

func formsOf(key string) keyForms {
	s := keyForms{key: key, folded: spelling.Fold(key), stems: stems(key)}
	for _, c := range []byte(s.folded) {
		s.letters |= 1 << (c % 64)
	}
	return s
}

// spellingCost returns the cost of assuming that written is a misspelling of meant,
// or false if they are not alike.
func spellingCost(written, meant keyForms) (float64, bool) {
	if written.key == meant.key {
		return 0, true
	}
	a, b := written.folded, meant.folded
	if a == b {
		return costCase, true
	}
	longest := max(len(a), len(b))
	// One edit can add a letter and take another away.
	if longest-min(len(a), len(b)) <= 2 && bits.OnesCount64(written.letters^meant.letters) <= 4 {
		switch d := spelling.Edits(a, b); {
		case d == 1 && longest >= 3:
			return costTypo, true
		case d == 2 && longest >= 7:
			return costTwoTypos, true
		}
	}
	x, y := written.stems, meant.stems
	if slices.Equal(withoutSuffix(x), withoutSuffix(y)) {
		return costSuffix, true
	}
	if extra, ok := extraWords(x, y); ok {
		return costStem + 0.2*float64(extra-1), true
	}
	n := len(x) - 1
	return costLastWord, n > 1 && len(y) == len(x) && slices.Equal(x[:n], y[:n])
}

// withoutSuffix drops a last word that some charts add to a key and others do not.
func withoutSuffix(words []string) []string {
	if n := len(words); n > 1 && (words[n-1] == "count" || words[n-1] == "name") {
		return words[:n-1]
	}
	return words
}

// isTypo is a stricter test than [spellingCost], for maps where any key may be
// right. Real keys are told apart by plurals (httpPort, httpsPort), numbers, the
// first letter of a word (rpc_port, grpc_port) and capitals throughout
// (no_proxy, NO_PROXY), so none of these is a typo.
func isTypo(written, meant string) bool {
	const minLength = 6
	a, b := spelling.Fold(written), spelling.Fold(meant)
	if a == b {
		return written != strings.ToUpper(written) && meant != strings.ToUpper(meant)
	}
	if len(b) < minLength || len(a) > len(b)+1 || len(b) > len(a)+1 || spelling.Edits(a, b) != 1 {
		return false
	}
	return slices.EqualFunc(stems(written), stems(meant), func(x, y string) bool {
		return x == y || x[0] == y[0] && max(len(x), len(y)) > 2 && !strings.ContainsAny(x+y, "0123456789")
	}) && !slices.Equal(stems(written), stems(meant))
}

func plural(key string) string {
	if stem, ok := strings.CutSuffix(key, "y"); ok && !strings.HasSuffix(stem, "e") {
		return stem + "ies"
	}
	return key + "s"
}

// hasWord reports whether key has one of the words, or its plural.
func hasWord(key string, words ...string) bool {
	return slices.ContainsFunc(stems(key), func(word string) bool { return slices.Contains(words, word) })
}

// endsInWord reports whether the last word of key is one of the words, or its plural.
func endsInWord(key string, words ...string) bool {
	own := stems(key)
	return len(own) > 0 && slices.Contains(words, own[len(own)-1])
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
// persistent and persistence do, or one is short for the other, as repo is.
func sameStem(a, b string) bool {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return a == b || n >= 4 && n == min(len(a), len(b)) || n >= 5 && max(len(a), len(b))-n <= 3
}

// extraWords returns how many more words the longer key has. It reports false unless
// that key has all the words of the shorter one, and at most twice as many.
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
