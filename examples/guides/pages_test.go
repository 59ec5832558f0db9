package guides_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const root = "../.."

// A code block names its source in the comment above it. "file" is the whole
// file, "code" is some of its lines, and "output" is lines that an example prints.
var codeBlock = regexp.MustCompile("(?ms)^(?:<!-- (file|code|output): (\\S+) -->\n)?```(\\w*)\n(.*?)^```$")

func TestGuidesShowOnlyTestedCode(t *testing.T) {
	guides, err := filepath.Glob(root + "/docs/guides/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, guides)
	for _, page := range append(guides, root+"/README.md") {
		blocks := codeBlock.FindAllStringSubmatch(read(t, page), -1)
		require.NotEmpty(t, blocks, page)
		for _, block := range blocks {
			kind, source, language, shown := block[1], filepath.Join(root, block[2]), block[3], block[4]
			switch kind {
			case "file":
				assert.Equal(t, read(t, source), shown, "%s differs from %s", page, source)
			case "code":
				assert.Contains(t, unindent(read(t, source)), unindent(shown), "%s differs from %s", page, source)
			case "output":
				assert.Contains(t, printed(read(t, source)), "\n"+shown, "%s differs from the output in %s", page, source)
			default:
				// The CLI's tests check its commands, and the root package compiles the README's program.
				assert.True(t, language == "sh" || language == "go" && filepath.Base(page) == "README.md", "%s names no source for:\n%s", page, shown)
			}
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func unindent(code string) string {
	return regexp.MustCompile(`(?m)^\t+`).ReplaceAllString("\n"+code, "")
}

// printed returns the expected output of a file's examples, which go test holds them to.
func printed(code string) string {
	text := "\n"
	for _, output := range regexp.MustCompile(`// Output:\n((?:\t//.*\n)+)`).FindAllStringSubmatch(code, -1) {
		text += strings.ReplaceAll(output[1], "\t// ", "")
	}
	return text
}

var (
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// GitHub leaves these out of a heading's anchor.
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	for _, pattern := range []string{"/*.md", "/docs/*.md", "/docs/guides/*.md"} {
		pages, err := filepath.Glob(root + pattern)
		require.NoError(t, err)
		require.NotEmpty(t, pages)
		for _, page := range pages {
			for _, l := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(read(t, page), ""), -1) {
				target, anchor := page, l[2]
				if l[1] != "" {
					target = filepath.Join(filepath.Dir(page), l[1])
				}
				if _, err := os.Stat(target); assert.NoError(t, err, page) && anchor != "" {
					assert.Contains(t, anchors(read(t, target)), anchor, "%s links to %s", page, target)
				}
			}
		}
	}
}

func anchors(page string) (all []string) {
	for _, h := range heading.FindAllStringSubmatch(page, -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
	}
	return all
}
