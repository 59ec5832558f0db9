package redact

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
)

const (
	// maxEncodings is how many layers are undone, as in the base64 of a URL with
	// an escaped password.
	maxEncodings = 2
	// minBase64 spares ordinary words from being decoded.
	minBase64 = 8
)

// A span is a callback that gets the start and end of each part of a text that holds a value.
type span func(start, end int)

// findEncoded finds the values that show once s, or a part of it, is decoded.
// Decoding the text, not encoding each value, covers every choice of characters
// to escape and every place within a longer base64 string.
func (v *Values) findEncoded(s string, layers int, found span) {
	if layers == 0 {
		return
	}
	if strings.ContainsAny(s, "%+") {
		v.findEscaped(s, false, layers, found)
		v.findEscaped(s, true, layers, found)
	}
	var end int
	for start := 0; start < len(s); start = end + 1 {
		for end = start; end < len(s) && isBase64(s[end]); {
			end++
		}
		if end-start >= minBase64 && v.inBase64(s[start:end], layers) {
			found(start, end)
		}
	}
}

// findEscaped undoes percent-encoding. In a query, "+" also stands for a space.
func (v *Values) findEscaped(s string, query bool, layers int, found span) {
	if query && !strings.Contains(s, "+") {
		return
	}
	decoded, offsets := make([]byte, 0, len(s)), make([]int32, 0, len(s)+1)
	for i := 0; i < len(s); i++ {
		c := [1]byte{s[i]}
		offsets = append(offsets, int32(i))
		if c[0] == '+' && query {
			c[0] = ' '
		} else if c[0] == '%' && i+2 < len(s) {
			if _, err := hex.Decode(c[:], []byte(s[i+1:i+3])); err == nil {
				i += 2
			}
		}
		decoded = append(decoded, c[0])
	}
	text, offsets := string(decoded), append(offsets, int32(len(s)))
	if text == s {
		return
	}
	inSource := func(start, end int) {
		if from, to := int(offsets[start]), int(offsets[end]); s[from:to] != text[start:end] {
			found(from, to)
		}
	}
	v.find(text, inSource)
	v.findEncoded(text, layers-1, inSource)
}

var fromURLAlphabet = strings.NewReplacer("-", "+", "_", "/")

// inBase64 tries each alignment, since other text may run into the encoded part.
func (v *Values) inBase64(run string, layers int) (holds bool) {
	run = fromURLAlphabet.Replace(run)
	for skip := 0; skip < 4 && !holds; skip++ {
		decoded, _ := base64.RawStdEncoding.DecodeString(run[skip:]) // a stray last character does not matter
		text := string(decoded)
		// Any word decodes to something, and a short value would turn up in it by chance.
		readable := skip == 0 && !strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r < ' ' && r != '\n' })
		v.find(text, func(start, end int) { holds = holds || readable || end-start >= shortValue })
		v.findEncoded(text, layers-1, func(start, end int) { holds = holds || readable || end-start >= shortValue })
	}
	return holds
}

func isBase64(c byte) bool {
	return isAlphanumeric(c) || c == '+' || c == '/' || c == '-' || c == '_'
}
