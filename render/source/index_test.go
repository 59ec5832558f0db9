package source

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestIndexAsPeopleSaveIt(t *testing.T) {
	const clean = `apiVersion: v1
entries:
  db:
  - description: |
      entries:
      web:
    urls: &shared
    - db.tgz
    version: 9.0.0
  web:
  - urls:
    - web.tgz

# a comment
    name: web
    version: 1.10
  - null
  - version: 2.0.0
  zoo:
  - urls: [zoo.tgz]
    version: 3.0.0
generated: "2020-01-01T00:00:00Z"
`
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"clean":      clean,
		"Windows":    "\ufeff" + replace("\n", "\r\n"),
		"document":   "---\n" + clean,
		"quoted":     replace("\n  web:", "\n  \"web\":"),
		"escaped":    replace("\n  web:", "\n  \"w\\x65b\":"),
		"commented":  replace("\n  web:", "\n  web: # ours"),
		"wide":       replace("\n  ", "\n    "),
		"narrow":     replace("\n  ", "\n "),
		"indented":   replace("\n  -", "\n    -", "\n    ", "\n      "),
		"anchor":     replace("db.tgz", "web.tgz", "- urls:\n    - web.tgz", "- urls: *shared"),
		"JSON":       `{"apiVersion": "v1", "entries": {"web": [{"name": "web", "version": "1.10", "urls": ["web.tgz"], "description": "\ud83d\ude00"}]}}`,
		"JSON, mark": "\ufeff" + `{"apiVersion": "v1", "entries": {"web": [{"name": "web", "version": "1.10", "urls": ["web.tgz"]}]}}`,
	} {
		found, err := parseIndex([]byte(text), "web")
		require.NoError(t, err, name)
		assert.Equal(t, chartVersions{{version: "1.10", url: "web.tgz"}}, found, name)
	}
	assert.NotContains(t, string(excerpt([]byte(clean), "web")), "zoo")

	for _, text := range []string{"", "entries: {}", "[]", "apiVersion: v1\nentries: 3", "{"} {
		_, err := parseIndex([]byte(text), "web")
		assert.Error(t, err, text)
	}
}
