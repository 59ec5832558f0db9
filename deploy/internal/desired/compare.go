package desired

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/bundle"
)

// A Difference is an object that differs between a render and a stored revision.
type Difference struct {
	// Rendered or Stored is nil if that side lacks the object.
	Rendered, Stored *unstructured.Unstructured
}

// Differences compares the objects and hooks of a render with those of a stored
// revision, apart from the unstable fields, which differ in every render.
func Differences(rendered, stored Documents, unstable []bundle.Fields) (found []Difference, _ error) {
	paths := map[bundle.Key][]string{}
	for _, fields := range unstable {
		paths[fields.Key] = append(paths[fields.Key], fields.Paths...)
	}
	ours, err := stableBodies(rendered, paths)
	if err != nil {
		return nil, err
	}
	theirs, err := stableBodies(stored, paths)
	if err != nil {
		return nil, err
	}
	// An object with a random name, such as a test Pod, is matched by kind alone.
	unnamed := map[string]int{}
	for key := range ours {
		if slices.Contains(paths[key], "") {
			unnamed[key.Kind]++
			delete(ours, key)
		}
	}
	for key, bodies := range theirs {
		if _, ok := ours[key]; !ok && unnamed[key.Kind] > 0 {
			unnamed[key.Kind]--
		} else if len(bodies) > len(ours[key]) {
			found = append(found, Difference{Stored: bodies[0]})
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(ours), bundle.Key.Compare) {
		for i, body := range ours[key] {
			if i >= len(theirs[key]) {
				found = append(found, Difference{Rendered: body})
			} else if !sameJSON(body, theirs[key][i]) {
				found = append(found, Difference{body, theirs[key][i]})
			}
		}
	}
	return found, nil
}

// stableBodies has a list for each key, since hooks may share one.
func stableBodies(docs Documents, unstable map[bundle.Key][]string) (map[bundle.Key][]*unstructured.Unstructured, error) {
	objects, err := parse(docs.WithHooks())
	if err != nil {
		return nil, err
	}
	bodies := map[bundle.Key][]*unstructured.Unstructured{}
	for _, o := range objects {
		for _, pointer := range unstable[o.Key] {
			blank(o.Body.Object, pointer)
		}
		dropEmpty(o.Body.Object)
		bodies[o.Key] = append(bodies[o.Key], o.Body)
	}
	return bodies, nil
}

func sameJSON(a, b *unstructured.Unstructured) bool {
	first, _ := json.Marshal(a.Object) // both were decoded from JSON
	second, _ := json.Marshal(b.Object)
	return bytes.Equal(first, second)
}

// dropEmpty removes null fields, and empty labels and annotations. They have no
// effect, and the Kustomize in Flux and Sveltos drops them.
func dropEmpty(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropEmpty(item)
		}
	case map[string]any:
		maps.DeleteFunc(value, func(key string, member any) bool {
			dropEmpty(member)
			table, isTable := member.(map[string]any)
			return member == nil || isTable && len(table) == 0 && (key == "annotations" || key == "labels")
		})
	}
}

// blank sets the value at a JSON Pointer to null, if its parent exists.
func blank(root any, pointer string) {
	keys := valuetree.Keys(pointer)
	if len(keys) == 0 {
		return
	}
	last := keys[len(keys)-1]
	switch parent, _ := valuetree.Lookup(root, valuetree.Parent(pointer)); parent := parent.(type) {
	case map[string]any:
		parent[last] = nil
	case []any:
		if i, err := strconv.Atoi(last); err == nil && i >= 0 && i < len(parent) {
			parent[i] = nil
		}
	}
}

// Unstable has the fields of each object that differ in every render.
type Unstable struct {
	namespace string
	paths     map[bundle.Key][]string
}

// UnstableIn returns the unstable fields of a render.
func UnstableIn(c bundle.Content) Unstable {
	u := Unstable{c.Namespace, map[bundle.Key][]string{}}
	for _, fields := range c.Unstable {
		u.paths[fields.Key] = fields.Paths
	}
	return u
}

// Of returns JSON Pointers into the object as it was rendered.
func (u Unstable) Of(key bundle.Key) []string {
	if found, ok := u.paths[key]; ok || key.Namespace != u.namespace {
		return found
	}
	key.Namespace = "" // the template may have left it out
	return u.paths[key]
}

// Generated returns JSON Pointers to the random values in a Secret as the server stores it.
func (u Unstable) Generated(key bundle.Key) (paths []string) {
	if !object.IsCore(key, "Secret") {
		return nil
	}
	for _, pointer := range u.Of(key) {
		if name, ok := strings.CutPrefix(pointer, "/stringData/"); ok {
			pointer = "/data/" + name
		}
		if strings.HasPrefix(pointer, "/data") {
			paths = append(paths, pointer)
		}
	}
	return paths
}

// Digest returns a digest of an object's body that ignores its unstable fields.
func (u Unstable) Digest(o *Object) string {
	body, pointers := o.Body, slices.Concat(u.Of(o.Key), u.Generated(o.Key))
	if len(pointers) == 0 && o.Digest != "" {
		return o.Digest
	}
	body = body.DeepCopy()
	for _, pointer := range pointers {
		blank(body.Object, pointer)
	}
	return digestOf(body)
}
