// Package generated deals with the values that a chart makes up anew in every
// render: random passwords, keys and certificates.
package generated

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/risk"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/bundle"
)

// Entry reports whether an entry of a Secret differs in every render.
func Entry(c bundle.Content, secret bundle.Key, name string) bool {
	return slices.ContainsFunc(c.Unstable, func(f bundle.Fields) bool {
		same := f.Key == secret || placed(f.Key, c.Namespace) == secret
		return same && slices.ContainsFunc(f.Paths, func(path string) bool {
			return valuetree.Within(valuetree.Pointer("data", name), path) || valuetree.Within(valuetree.Pointer("stringData", name), path)
		})
	})
}

func placed(key bundle.Key, namespace string) bundle.Key {
	if key.Namespace == "" {
		key.Namespace = namespace
	}
	return key
}

// Keep returns c with the live value in place of each generated one, in its Secret
// and wherever the render has copied it. The function live returns the cluster's
// copy of a rendered object, or nil.
func Keep(c bundle.Content, live func(bundle.Key) *unstructured.Unstructured) (bundle.Content, error) {
	c.Manifest, c.Hooks = slices.Clone(c.Manifest), slices.Clone(c.Hooks)
	var docs []*bundle.Document
	for i := range c.Manifest {
		docs = append(docs, &c.Manifest[i])
	}
	for i := range c.Hooks {
		docs = append(docs, &c.Hooks[i].Document)
	}
	kept := map[string]string{}
	decoded := make([][]*unstructured.Unstructured, len(docs))
	for i, doc := range docs {
		decoded[i], _ = doc.Objects() // the bundle was sealed, so they decode
		for _, obj := range decoded[i] {
			collect(kept, c, obj, live)
		}
	}
	if len(kept) == 0 {
		return c, nil
	}
	replacer := replacerOf(kept)
	for i, doc := range docs {
		if err := rewrite(doc, decoded[i], replacer); err != nil {
			return bundle.Content{}, err
		}
	}
	return c, nil
}

var bcryptHash = regexp.MustCompile(`\$2[aby]\$\d\d\$`)

// minLength keeps a short random value from being replaced where it occurs by chance.
const minLength = 6

// collect maps each generated value of an object to its live one.
func collect(kept map[string]string, c bundle.Content, obj *unstructured.Unstructured, live func(bundle.Key) *unstructured.Unstructured) {
	key := bundle.KeyOf(obj)
	i := slices.IndexFunc(c.Unstable, func(f bundle.Fields) bool { return f.Key == key })
	if i < 0 || live(key) == nil {
		return
	}
	// A generated CA certificate may appear only in a webhook's caBundle.
	for _, path := range c.Unstable[i].Paths {
		if strings.HasSuffix(path, "/caBundle") {
			now, _ := valuetree.Lookup(obj.Object, path)
			was, _ := valuetree.Lookup(live(key).Object, path)
			if now, was := decode(now), decode(was); now != "" && was != "" {
				kept[now] = was
			}
		}
	}
	before, hashes, own := risk.SecretData(live(key)), map[string]string{}, false
	for name, now := range risk.SecretData(obj) {
		switch was := before[name]; {
		case was == "", len(now) < minLength, !Entry(c, key, name):
		case bcryptHash.MatchString(now) && !isFile(now):
			hashes[now] = was
		case !isFile(now) && !strings.Contains(now, "://"):
			kept[now], own = was, true
		}
	}
	// A hash differs in every render even of a password that the user has changed.
	// It is kept only beside a generated value, which is then taken to be that password.
	if own {
		maps.Copy(kept, hashes)
	}
}

// isFile reports whether a value is a configuration file. A file is never kept
// whole, because its other lines must still follow the values.
func isFile(value string) bool {
	value = strings.TrimSpace(value)
	return !strings.HasPrefix(value, "-----BEGIN ") && (strings.Contains(value, "\n") || strings.HasPrefix(value, `{"`))
}

func decode(value any) string {
	text, _ := value.(string)
	decoded, _ := base64.StdEncoding.DecodeString(text)
	return string(decoded)
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// replacerOf replaces values as they are and in base64, the longest first.
func replacerOf(kept map[string]string) *strings.Replacer {
	var pairs []string
	for _, now := range slices.SortedFunc(maps.Keys(kept), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, encode(now), encode(kept[now]), now, kept[now])
	}
	return strings.NewReplacer(pairs...)
}

// rewrite replaces values in a document, which stays as rendered if it has none.
func rewrite(doc *bundle.Document, objects []*unstructured.Unstructured, replacer *strings.Replacer) error {
	changed := false
	var items []any
	for _, obj := range objects {
		replaced := replace(obj.Object, replacer.Replace).(map[string]any)
		if data, ok := obj.Object["data"]; ok && object.IsCore(bundle.KeyOf(obj), "Secret") {
			replaced["data"] = replace(data, func(text string) string {
				if plain := decode(text); replacer.Replace(plain) != plain {
					return encode(replacer.Replace(plain))
				}
				return text
			})
		}
		changed, items = changed || !valuetree.Equal(obj.Object, replaced), append(items, replaced)
	}
	if !changed {
		return nil
	}
	whole := map[string]any{"apiVersion": "v1", "kind": "List", "items": items}
	if len(items) == 1 {
		whole = items[0].(map[string]any)
	}
	rewritten, err := bundle.NewDocument(doc.Template, &unstructured.Unstructured{Object: whole})
	*doc = rewritten
	return err
}

// replace returns a copy of a tree with each string passed through f.
func replace(tree any, f func(string) string) any {
	switch tree := tree.(type) {
	case string:
		return f(tree)
	case []any:
		out := make([]any, len(tree))
		for i, item := range tree {
			out[i] = replace(item, f)
		}
		return out
	case map[string]any:
		out := make(map[string]any, len(tree))
		for key, value := range tree {
			out[key] = replace(value, f)
		}
		return out
	}
	return tree
}
