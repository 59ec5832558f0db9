package drift

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/redact"
)

// absent marks a missing value, as distinct from null.
type absent struct{}

func present(v any) bool {
	_, missing := v.(absent)
	return !missing
}

// get returns a member of v, which is absent if v is no map.
func get(v any, name string) any {
	m, _ := v.(map[string]any)
	if member, ok := m[name]; ok {
		return member
	}
	return absent{}
}

// at returns an item of list, which is absent at index -1.
func at(list []any, i int) any {
	if i < 0 {
		return absent{}
	}
	return list[i]
}

// dig returns the value at a path of members, or nil.
func dig(v any, names ...string) any {
	for _, name := range names {
		m, _ := v.(map[string]any)
		v = m[name]
	}
	return v
}

func text(v any, names ...string) string {
	s, _ := dig(v, names...).(string)
	return s
}

// names returns the keys of two maps, sorted.
func names(a, b map[string]any) []string {
	all := slices.AppendSeq(make([]string, 0, len(a)+len(b)), maps.Keys(a))
	all = slices.AppendSeq(all, maps.Keys(b))
	slices.Sort(all)
	return slices.Compact(all)
}

// canonical gives a value the type that decoding JSON would: objects built in
// Go hold ints and typed maps, and ones read from YAML hold whole floats.
func canonical(v any) any {
	switch v := v.(type) {
	case nil, absent, string, bool, int64, map[string]any, []any:
		return v
	case float64:
		if v == math.Trunc(v) && math.Abs(v) < 1<<63 {
			return int64(v)
		}
		return v
	}
	var wrapper unstructured.Unstructured
	data, err := json.Marshal(map[string]any{"kind": "Value", "value": v})
	if err != nil || wrapper.UnmarshalJSON(data) != nil {
		return fmt.Sprintf("(%T)", v)
	}
	return wrapper.Object["value"]
}

// clone returns a canonical copy of v.
func clone(v any) any {
	switch v := canonical(v).(type) {
	case map[string]any:
		out := make(map[string]any, len(v))
		for name, member := range v {
			out[name] = clone(member)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = clone(item)
		}
		return out
	default:
		return v
	}
}

func equal(a, b any) bool {
	a, b = canonical(a), canonical(b)
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	}
	return a == b
}

// zero reports whether v is absent, null, false, 0, or an empty string, list or map.
func zero(v any) bool {
	switch v := v.(type) {
	case nil:
		return true
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return reflect.ValueOf(v).IsZero()
}

// stored returns the content of obj as the server keeps it: with a Secret's
// stringData moved into data. It may share memory with obj.
func stored(obj *unstructured.Unstructured) map[string]any {
	plain, ok := canonical(obj.Object["stringData"]).(map[string]any)
	if !ok || !redact.IsSecret(obj.Object) {
		return obj.Object
	}
	data, ok := clone(obj.Object["data"]).(map[string]any)
	if !ok && obj.Object["data"] != nil {
		return obj.Object // malformed: the server will report it
	} else if !ok {
		data = map[string]any{}
	}
	for key, value := range plain {
		s, ok := value.(string)
		if !ok && value != nil {
			return obj.Object
		}
		data[key] = base64.StdEncoding.EncodeToString([]byte(s))
	}
	content := maps.Clone(obj.Object)
	content["data"] = data
	delete(content, "stringData")
	return content
}

// serverOwned reports whether a member of metadata is written only by the server.
func serverOwned(name string) bool {
	switch name {
	case "managedFields", "resourceVersion", "generation", "uid", "creationTimestamp", "selfLink",
		"deletionTimestamp", "deletionGracePeriodSeconds":
		return true
	}
	return false
}

// content returns what can drift in obj: all but status and the server's part
// of metadata. It may share memory with obj.
func content(obj *unstructured.Unstructured) map[string]any {
	c := maps.Clone(stored(obj))
	delete(c, "status")
	if metadata, ok := canonical(c["metadata"]).(map[string]any); ok {
		metadata = maps.Clone(metadata)
		maps.DeleteFunc(metadata, func(name string, _ any) bool { return serverOwned(name) })
		c["metadata"] = metadata
	}
	return c
}
