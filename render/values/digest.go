package values

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/safehelm/safehelm/internal/envelope"
)

// digestOf hashes a tagged, length-prefixed encoding of tree. The encoding is
// frozen: stored input digests include it, and a change would upgrade every release.
func digestOf(tree map[string]any) string {
	return envelope.Digest(encode(append(make([]byte, 0, 1024), "safehelm-values 1\n"...), tree))
}

func encode(buf []byte, value any) []byte {
	tagged := func(tag byte, n uint64) []byte { return binary.BigEndian.AppendUint64(append(buf, tag), n) }
	switch v := value.(type) {
	case bool:
		if v {
			return append(buf, 't')
		}
		return append(buf, 'f')
	case int64:
		return tagged('i', uint64(v))
	case float64:
		return tagged('d', math.Float64bits(v))
	case string:
		return append(tagged('s', uint64(len(v))), v...)
	case []any:
		buf = tagged('l', uint64(len(v)))
		for _, item := range v {
			buf = encode(buf, item)
		}
		return buf
	case map[string]any:
		buf = tagged('m', uint64(len(v)))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			buf = encode(append(tagged('s', uint64(len(key))), key...), v[key])
		}
		return buf
	}
	return append(buf, 'n')
}
