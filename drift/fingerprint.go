package drift

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/redact"
)

// fingerprintVersion starts every fingerprint, and changes with the encoding.
const fingerprintVersion = "1"

// Fingerprint returns a short text that stays the same for as long as nothing
// that can drift changes in a live object, so a verdict can be stored under
// it. It ignores status and the server's part of metadata, and is the same in
// every process. For nil it is empty.
//
// A hash would let a weak password be guessed offline, so a Secret that has a UID
// and a resourceVersion is fingerprinted by those two fields, and not by its
// content.
func Fingerprint(live *unstructured.Unstructured) string {
	if live == nil {
		return ""
	}
	e := encoder{data: make([]byte, 0, 2048), names: make([]string, 0, 48)}
	uid, version := text(live.Object, "metadata", "uid"), text(live.Object, "metadata", "resourceVersion")
	if redact.IsSecret(live.Object) && uid != "" && version != "" {
		e.value([]any{uid, version})
	} else {
		e.members(live.Object, func(name string) bool { return name == "status" || name == "metadata" })
		metadata, _ := live.Object["metadata"].(map[string]any)
		e.members(metadata, serverOwned)
	}
	sum := sha256.Sum256(e.data)
	return fingerprintVersion + base64.RawURLEncoding.EncodeToString(sum[:15])
}

// An encoder writes JSON data so that different values never give the same bytes.
type encoder struct {
	data  []byte
	names []string // a stack of the keys of the maps being written
}

func (e *encoder) header(tag byte, n uint64) { e.data = binary.AppendUvarint(append(e.data, tag), n) }

func (e *encoder) text(s string) {
	e.header('s', uint64(len(s)))
	e.data = append(e.data, s...)
}

func (e *encoder) value(v any) {
	switch v := canonical(v).(type) {
	case string:
		e.text(v)
	case map[string]any:
		e.members(v, nil)
	case []any:
		e.header('l', uint64(len(v)))
		for _, item := range v {
			e.value(item)
		}
	case int64:
		e.header('i', uint64(v))
	case float64:
		e.header('f', math.Float64bits(v))
	case bool:
		if v {
			e.header('b', 1)
		} else {
			e.header('b', 0)
		}
	default:
		e.header('n', 0)
	}
}

func (e *encoder) members(m map[string]any, skip func(string) bool) {
	start := len(e.names)
	for name := range m {
		if skip == nil || !skip(name) {
			e.names = append(e.names, name)
		}
	}
	end := len(e.names)
	slices.Sort(e.names[start:])
	e.header('m', uint64(end-start))
	for i := start; i < end; i++ {
		e.text(e.names[i])
		e.value(m[e.names[i]])
	}
	e.names = e.names[:start]
}
