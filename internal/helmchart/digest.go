package helmchart

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/safehelm/safehelm/internal/charttree"
)

// digestOf hashes the chart as loaded, not as packed: `helm package` rewrites
// Chart.yaml, unpacks subcharts and reorders files, and none of that should
// upgrade a release. The encoding is frozen, since input digests include it.
func digestOf(c *charttree.Chart) (string, error) {
	h := sha256.New()
	field := func(kind, name string, data []byte) {
		fmt.Fprintf(h, "%s %d:%s %d:", kind, len(name), name, len(data))
		h.Write(data)
	}

	metadata, err := sortedJSON(c.Metadata)
	if err != nil {
		return "", err
	}
	field("metadata", "", metadata)
	if len(c.Values) > 0 {
		values, err := json.Marshal(c.Values)
		if err != nil {
			return "", err
		}
		field("values", "", values)
	}
	field("schema", "", c.Schema)
	for _, f := range byName(c.Templates) {
		field("template", f.Name, f.Data)
	}
	for _, f := range byName(c.Files) {
		field("file", f.Name, f.Data)
	}
	for _, sub := range c.Dependencies() {
		digest, err := digestOf(sub)
		if err != nil {
			return "", err
		}
		field("subchart", "", []byte(digest))
	}
	return fmt.Sprintf("sha256:%x", h.Sum(nil)), nil
}

// sortedJSON keeps the order of struct fields out of the digest.
func sortedJSON(v any) ([]byte, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	if err := json.Unmarshal(data, &fields); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

func byName(files []*charttree.File) []*charttree.File {
	return slices.SortedStableFunc(slices.Values(files), func(a, b *charttree.File) int { return cmp.Compare(a.Name, b.Name) })
}
