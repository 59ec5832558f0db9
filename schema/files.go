package schema

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/charttree"
)

const (
	schemaFile = "values.schema.json"
	// fileRoot is the base URL of the chart's directory. Helm uses the same URL, but
	// resolves it against the host's file system.
	fileRoot = "file:///"
)

// chartFiles finds schema documents in a chart and its subcharts.
type chartFiles struct {
	byName map[string][]byte
	// ids is read only if some $ref is not a path.
	ids []identified
}

type identified struct {
	id   *url.URL
	name string
}

func newChartFiles(c *charttree.Chart) *chartFiles {
	files := &chartFiles{byName: map[string][]byte{}}
	files.add(c, "")
	return files
}

func (f *chartFiles) add(c *charttree.Chart, dir string) {
	for _, file := range c.Files {
		f.byName[dir+file.Name] = file.Data
	}
	if len(c.Schema) > 0 {
		f.byName[dir+schemaFile] = c.Schema
	}
	for _, sub := range c.Dependencies() {
		f.add(sub, dir+"charts/"+sub.Name()+"/")
	}
}

// find returns the name of the file that u refers to. It tries the path, then each
// file's $id, then a path relative to a file that has an $id.
func (f *chartFiles) find(u *url.URL) (string, bool) {
	if u.Scheme == "file" {
		if name := strings.TrimPrefix(path.Clean(u.Path), "/"); f.byName[name] != nil {
			return name, true
		}
	}
	if f.ids == nil {
		f.readIDs()
	}
	for _, file := range f.ids {
		if file.id.String() == u.String() {
			return file.name, true
		}
	}
	for _, file := range f.ids {
		if file.id.Scheme != u.Scheme || file.id.Host != u.Host || u.Opaque != "" {
			continue
		}
		relative, err := filepath.Rel(path.Dir(cmp.Or(file.id.Path, "/")), u.Path)
		if name := path.Join(path.Dir(file.name), filepath.ToSlash(relative)); err == nil && name != file.name && f.byName[name] != nil {
			return name, true
		}
	}
	return "", false
}

func (f *chartFiles) readIDs() {
	f.ids = []identified{}
	for _, name := range slices.Sorted(maps.Keys(f.byName)) {
		var doc struct {
			ID     string `json:"$id"`
			Draft4 string `json:"id"`
		}
		if path.Ext(name) != ".json" || json.Unmarshal(f.byName[name], &doc) != nil {
			continue
		}
		if id, err := url.Parse(cmp.Or(doc.ID, doc.Draft4)); err == nil && (id.IsAbs() || id.Path != "") {
			id.Fragment = ""
			base := url.URL{Scheme: "file", Path: "/" + name}
			f.ids = append(f.ids, identified{base.ResolveReference(id), name})
		}
	}
}

// references returns, in order, the other documents that the one at location
// refers to. It returns none if a nested $id moves the base of some.
func references(location string, data []byte) []string {
	base, err := url.Parse(location)
	doc, _ := decodeJSON(data)
	root, ok := doc.(map[string]any)
	if err != nil || !ok {
		return nil
	}
	resolve := func(ref any) *url.URL {
		text, _ := ref.(string)
		text, _, _ = strings.Cut(text, "#")
		if u, err := base.Parse(text); err == nil && text != "" {
			return u
		}
		return base
	}
	base = resolve(root["$id"])
	delete(root, "$id")
	targets, nested := map[string]bool{}, false
	eachSchema(root, func(s map[string]any) {
		nested = nested || resolve(s["$id"]) != base
		targets[resolve(s["$ref"]).String()] = true
	})
	if nested {
		return nil
	}
	delete(targets, base.String())
	// The compiler has the drafts built in.
	maps.DeleteFunc(targets, func(target string, _ bool) bool { return strings.Contains(target, "://json-schema.org/") })
	return slices.Sorted(maps.Keys(targets))
}
