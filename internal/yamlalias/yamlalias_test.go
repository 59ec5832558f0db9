package yamlalias

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSize(t *testing.T) {
	const text = valueSize + 3
	for yaml, want := range map[string]float64{
		"a: &x abc\nb: [*x, *x]":                       2 * text,
		"a: &x abc\nb: &y [*x]\nc: *y":                 text + valueSize + text,
		"a: &x abc\nb: *x\n---\na: [&y abc, *y]":       2 * text,
		"a: &x [*x]":                                   0,
		"a: |\n  b: &x abc\n  c: *x":                   0,
		"a: b && c *d":                                 0,
		strings.Repeat("# &no\n", 40) + "[&x abc, *x]": text,
	} {
		assert.Equal(t, want, Size(yaml), yaml)
	}
}
