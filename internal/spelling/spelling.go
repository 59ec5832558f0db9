// Package spelling compares and splits the names of keys.
package spelling

import (
	"strings"
	"unicode"
)

// Fold drops case and separators.
func Fold(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == '.' || r == ' ' {
			return -1
		}
		return unicode.ToLower(r)
	}, key)
}

// Edits counts insertions, deletions, substitutions and swaps of neighbours.
func Edits(a, b string) int {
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

// Words splits a key into lower-case words.
func Words(key string) (words []string) {
	start := 0
	cut := func(end, next int) {
		if word := strings.ToLower(key[start:end]); word != "" {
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
