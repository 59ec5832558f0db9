package printable

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLine(t *testing.T) {
	assert.Equal(t, "naïve 名前", Line("naïve 名前"))
	assert.Equal(t, `a\x1b[2Jb\nc\u202e`, Line("a\x1b[2Jb\nc\u202e"))
	assert.Equal(t, "a\uFFFD", Line("a\x9b"))
}

func TestTextKeepsLayout(t *testing.T) {
	assert.Equal(t, "a\tb\nc\\rd\\a", Text("a\tb\r\nc\rd\a"))
}

func TestClipNeverSplitsARune(t *testing.T) {
	assert.Equal(t, "short", Clip("short", 5))
	assert.Equal(t, "é…", Clip("éééé", 6))
}

func TestGroup(t *testing.T) {
	lines := []string{"a: same", "plain", "b: same", "c: rare", "d: same", "e: rare", "f: same", "plain"}
	assert.Equal(t, []string{"a and 3 more: same", "plain", "c: rare", "e: rare", "plain"}, Group(lines))
}
