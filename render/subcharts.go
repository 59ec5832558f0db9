package render

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/charttree"
)

// warnOfSubcharts reports what is in the charts/ of c by mistake, such as the
// leftover of an older dependency. Helm renders it without a word.
func warnOfSubcharts(c *charttree.Chart, warn *warnings) {
	byName := map[string][]*charttree.Chart{}
	for _, sub := range c.Dependencies() {
		byName[sub.Name()] = append(byName[sub.Name()], sub)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		subs, used := byName[name], map[int]bool{}
		var versions []string
		for _, sub := range subs {
			versions = append(versions, sub.Metadata.Version)
		}
		for _, dep := range c.Metadata.Dependencies {
			switch i := slices.IndexFunc(subs, dep.SatisfiedBy); {
			case i >= 0:
				used[i] = true
			case dep.Name == name && dep.Version+dep.Alias != "":
				warn.addf("%s: Chart.yaml asks for the subchart %s at version %q, but charts/ holds %s, which is rendered instead and under its own name; run `helm dependency update`",
					c.ChartFullPath(), name, dep.Version, strings.Join(versions, " and "))
			}
		}
		if len(subs) > max(len(used), 1) {
			warn.addf("%s: charts/ holds the subchart %s more than once (%s), and their files can be mixed; remove the leftover",
				c.ChartFullPath(), name, strings.Join(versions, " and "))
		}
	}
}

// notesOf returns the top chart's notes, followed by those of the subcharts if
// they are wanted. Helm's order for them is random.
func notesOf(files map[string]string, chart string, subcharts bool) string {
	own := path.Join(chart, "templates", "NOTES.txt")
	if !subcharts {
		return files[own]
	}
	notes := []string{files[own]}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if name != own && strings.HasSuffix(name, "NOTES.txt") {
			notes = append(notes, files[name])
		}
	}
	return strings.Join(slices.DeleteFunc(notes, func(text string) bool { return text == "" }), "\n")
}
