package values

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"

	"github.com/safehelm/safehelm/internal/valuetree"
)

// Map returns a layer of Go data, which it copies at once. Maps and slices of
// any type are accepted. Go's integers become int64, as with [Set]; structs and
// types with their own JSON encoding, json.Number too, are read as by [Struct].
func Map(name string, m map[string]any) Layer {
	tree, err := new(normalizer).value(m, 0, 0)
	return goLayer(name, tree, err)
}

// Struct returns a layer of whatever v encodes to as JSON, which must be an
// object or null. It is encoded at once, and numbers become float64, as in a
// file. Mark optional fields omitempty or omitzero: a nil pointer that encodes
// as null removes the chart's default.
func Struct(name string, v any) Layer {
	tree, err := throughJSON(v)
	if err == nil {
		err = valuetree.CheckLimits(tree)
	}
	return goLayer(name, tree, err)
}

func goLayer(name string, tree any, err error) Layer {
	return fixed(name, func() (*part, error) {
		if err != nil {
			return nil, attribute(name, "", err)
		}
		m, ok := tree.(map[string]any)
		if !ok && tree != nil {
			return nil, invalid(name, "values must be a map, not %s", valuetree.Kind(tree))
		}
		return &part{name: name, trees: []map[string]any{m}}, nil
	})
}

// throughJSON leaves out the encoder's messages, which may quote the data.
func throughJSON(v any) (tree any, err error) {
	refusal := &valuetree.Remark{Message: fmt.Sprintf("a %T cannot be encoded as JSON", v)}
	defer func() {
		if recover() != nil {
			tree, err = nil, refusal
		}
	}()
	data, err := json.Marshal(v)
	if unsupported, ok := errors.AsType[*json.UnsupportedTypeError](err); ok {
		refusal.Message = fmt.Sprintf("a %s cannot be encoded as JSON", unsupported.Type)
	}
	if len(data) > valuetree.MaxSize {
		return nil, valuetree.TooLarge()
	}
	if err != nil || json.Unmarshal(data, &tree) != nil {
		return nil, refusal
	}
	return tree, nil
}

// A normalizer copies Go data into the few types that Helm's merge understands.
type normalizer struct {
	valuetree.Budget
	keys []string
}

func (n *normalizer) value(data any, keySize, depth int) (any, error) {
	v := reflect.ValueOf(data)
	if v.Kind() == reflect.String {
		keySize += v.Len()
	}
	if err := n.Spend(keySize, depth); err != nil {
		return nil, err
	}
	switch data.(type) {
	case nil, string, bool, int64:
		return data, nil
	case json.Marshaler, encoding.TextMarshaler, json.Number, []byte:
		return n.encoded(data, depth)
	}
	switch kind := v.Kind(); {
	case kind == reflect.String:
		return v.String(), nil
	case kind == reflect.Bool:
		return v.Bool(), nil
	case v.CanInt():
		return v.Int(), nil
	case v.CanUint() && v.Uint() <= math.MaxInt64:
		return int64(v.Uint()), nil
	case v.CanUint():
		return nil, n.fault(depth, "is too large for an int64; give it as a string")
	case v.CanFloat() && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return nil, n.fault(depth, "is not a finite number")
	case kind == reflect.Float64:
		return v.Float(), nil
	case kind == reflect.Pointer && !v.IsNil() && v.Elem().Kind() < reflect.Interface:
		return n.value(v.Elem().Interface(), 0, depth)
	case kind == reflect.Map:
		return n.table(v, depth)
	case kind == reflect.Slice, kind == reflect.Array:
		return n.list(v, depth)
	}
	return n.encoded(data, depth)
}

func (n *normalizer) table(v reflect.Value, depth int) (any, error) {
	out := make(map[string]any, v.Len())
	for rawKey, item := range v.Seq2() {
		if rawKey.Kind() == reflect.Interface {
			rawKey = rawKey.Elem()
		}
		if rawKey.Kind() != reflect.String {
			return nil, n.fault(depth, "has a key that is not a string")
		}
		key := rawKey.String()
		n.keys = append(n.keys[:depth], key)
		var err error
		if out[key], err = n.value(item.Interface(), len(key), depth+1); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (n *normalizer) list(v reflect.Value, depth int) (any, error) {
	out := make([]any, v.Len())
	for i := range out {
		n.keys = append(n.keys[:depth], strconv.Itoa(i))
		var err error
		if out[i], err = n.value(v.Index(i).Interface(), 0, depth+1); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (n *normalizer) encoded(data any, depth int) (any, error) {
	tree, err := throughJSON(data)
	if err != nil {
		return nil, n.fault(depth, err.Error())
	}
	return n.value(tree, 0, depth)
}

func (n *normalizer) fault(depth int, message string) error {
	return &valuetree.Remark{Path: valuetree.Pointer(n.keys[:depth]...), Message: message}
}
