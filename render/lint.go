package render

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/safehelm/safehelm/internal/valuetree"
)

func warnOfRepeatedKeys(template, text string, warn *warnings) {
	var root yaml.Node
	if yaml.Unmarshal([]byte(text), &root) != nil {
		return
	}
	var walk func(node *yaml.Node, path string)
	walk = func(node *yaml.Node, path string) {
		if node.Kind != yaml.MappingNode {
			for i, item := range node.Content {
				walk(item, valuetree.Child(path, strconv.Itoa(i)))
			}
			return
		}
		lines := map[string]int{}
		for pair := range slices.Chunk(node.Content, 2) {
			key, at := pair[0], valuetree.Child(path, pair[0].Value)
			if first, ok := lines[key.Value]; ok && key.Tag != "!!merge" {
				warn.addf("%s: %s is set twice, on lines %d and %d of a rendered document; the last wins", template, at, first, key.Line)
			}
			lines[key.Value] = key.Line
			walk(pair[1], at)
		}
	}
	for _, doc := range root.Content {
		walk(doc, "")
	}
}

// warnOfExponents reports the whole numbers among values that a template has
// printed as Go prints a large float. It never quotes one: it may be a secret.
func (r *run) warnOfExponents(docs []*document, warn *warnings) {
	paths := map[string][]string{}
	valuetree.Walk(r.resolved.Values, "", func(path string, leaf any) {
		if n, ok := leaf.(float64); ok && math.Abs(n) >= 1e6 && n == math.Trunc(n) {
			printed := fmt.Sprint(math.Abs(n))
			paths[printed] = append(paths[printed], path)
		}
	})
	for _, printed := range slices.Sorted(maps.Keys(paths)) {
		encoded := base64.StdEncoding.EncodeToString([]byte(printed))
		whole := regexp.MustCompile(`(^|[^\d.])` + regexp.QuoteMeta(printed))
		for _, doc := range docs {
			if strings.Contains(doc.YAML, printed) && whole.MatchString(doc.YAML) || strings.Contains(doc.YAML, encoded) {
				warn.addf("%s prints the number at %s with an exponent, as 1000000 becomes 1e+06; quote the value to keep its digits",
					doc.Template, r.locate(paths[printed]))
			}
		}
	}
}

// locate lists paths, each with its layer and line if the user set it.
func (r *run) locate(paths []string) string {
	paths = slices.Clone(paths[:min(len(paths), 5)])
	for i, path := range paths {
		if origin, ok := r.values.Origin(path); ok {
			paths[i] = fmt.Sprintf("%s (%s)", path, origin)
		}
	}
	return strings.Join(paths, " or ")
}
