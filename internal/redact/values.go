package redact

import (
	"iter"
	"slices"
	"strings"
)

const (
	// A value shorter than this is masked only where it stands as a word, or
	// the value "e" would leave no message to read.
	shortValue = 6
	// A value longer than this is searched for by itself, in the few texts
	// that are long enough to hold it.
	longValue = 256
)

// Values holds every spelling of the values of some Secrets, indexed so that
// a search costs little more for a thousand of them than for one.
type Values struct {
	all map[string]struct{}
	// lengths has the lengths of the values that start with each prefix.
	lengths map[string][]int
	long    []string
}

// Exactly returns the given texts as values, in no other spelling.
func Exactly(texts iter.Seq[string]) *Values {
	v := new(Values)
	for text := range texts {
		v.insert(text)
	}
	return v
}

// Empty reports whether there is nothing to hide.
func (v *Values) Empty() bool { return len(v.all) == 0 }

func (v *Values) insert(value string) {
	if _, known := v.all[value]; known {
		return
	}
	if v.all == nil {
		v.all, v.lengths = map[string]struct{}{}, map[string][]int{}
	}
	v.all[value] = struct{}{}
	prefix := value[:min(len(value), shortValue)]
	switch {
	case len(value) > longValue:
		v.long = append(v.long, value)
	case !slices.Contains(v.lengths[prefix], len(value)):
		v.lengths[prefix] = append(v.lengths[prefix], len(value))
	}
}

// Replace returns s with a [Mask] for each stretch that values cover.
func (v *Values) Replace(s string) string {
	return v.mask(s, func(found span) {
		v.find(s, found)
		v.findEncoded(s, maxEncodings, found)
	})
}

// ReplaceEncoded is [Values.Replace] for only the copies that are URL-encoded or in base64.
func (v *Values) ReplaceEncoded(s string) string {
	return v.mask(s, func(found span) { v.findEncoded(s, maxEncodings, found) })
}

func (v *Values) mask(s string, search func(found span)) string {
	if v.Empty() {
		return s
	}
	// Mark first and replace after, so that values which overlap leave no ends.
	var hidden []bool
	search(func(start, end int) {
		if hidden == nil {
			hidden = make([]bool, len(s))
		}
		for i := start; i < end; i++ {
			hidden[i] = true
		}
	})
	if hidden == nil {
		return s
	}
	var b strings.Builder
	for i := range len(s) {
		if !hidden[i] {
			b.WriteByte(s[i])
		} else if i == 0 || !hidden[i-1] {
			b.WriteString(Mask)
		}
	}
	return b.String()
}

func (v *Values) find(s string, found span) {
	check := func(start, end int) {
		if _, ok := v.all[s[start:end]]; ok {
			found(start, end)
		}
	}
	for start := range len(s) {
		for end := start + 1; end < start+shortValue && end <= len(s) && !inWord(s, start); end++ {
			if !inWord(s, end) {
				check(start, end)
			}
		}
		for _, length := range v.lengths[s[start:min(start+shortValue, len(s))]] {
			if length >= shortValue && start+length <= len(s) {
				check(start, start+length)
			}
		}
	}
	if len(s) <= longValue {
		return
	}
	for _, value := range v.long {
		for end := 0; ; {
			i := strings.Index(s[end:], value)
			if i < 0 {
				break
			}
			end += i + len(value)
			found(end-len(value), end)
		}
	}
}

// inWord reports whether there is a letter or digit on both sides of offset i.
func inWord(s string, i int) bool {
	return i > 0 && i < len(s) && isAlphanumeric(s[i-1]) && isAlphanumeric(s[i])
}

func isAlphanumeric(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }
