package probe

import (
	"reflect"
	"strings"
)

// What things take in memory, roughly, in bytes.
const (
	itemSize    = 16  // an entry of a list or a map
	valueSize   = 64  // a value that is encoded, copied or split off
	actionSize  = 512 // a parsed action
	decodedSize = 8   // a byte of YAML or JSON, decoded
)

// What work counts for against maxRead, in bytes.
const (
	comparisonSize = 2       // of one item of a list with another
	engineCallSize = 8 << 10 // a function that the engine has to call
)

// shallowSize is what a function allocated for v, if v only refers to its items.
func shallowSize(v reflect.Value) int {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Slice, reflect.Map:
		return v.Len() * itemSize
	default:
		return 0
	}
}

// deepSize is what it takes to print or copy values. A part that they refer to
// twice counts twice. It stops soon after the limit, so a map may hold itself.
func deepSize(values ...reflect.Value) float64 {
	var size sizer
	for _, v := range values {
		if v.Kind() == reflect.String {
			size += sizer(v.Len())
		} else if v.IsValid() {
			size.add(v.Interface(), 0)
		}
	}
	return float64(size)
}

type sizer int

// add counts each level of depth too, because YAML indents for it.
func (s *sizer) add(value any, depth int) {
	if *s += sizer(valueSize + 2*depth); *s > maxValueSize {
		return
	}
	switch v := value.(type) {
	case nil, bool, float64, int, int64:
	case []byte: // one of the chart's files, which every template's context has
	case string:
		*s += sizer(len(v))
	case []any:
		for _, item := range v {
			s.add(item, depth+1)
		}
	case map[string]any:
		for name, field := range v {
			*s += sizer(len(name))
			s.add(field, depth+1)
		}
	default:
		if other := reflect.ValueOf(value); other.Kind() == reflect.Map || other.Kind() == reflect.Slice {
			for _, item := range other.Seq2() {
				s.add(item.Interface(), depth+1)
			}
		}
	}
}

// valuesIn estimates how many values a YAML text has, without parsing it. A map counts
// as two more. One may open at a brace, after a key that ends its line, or in a list.
func valuesIn(text string) int {
	n := func(part string) int { return strings.Count(text, part) }
	return n("\n") + n(",") - n(",\n") + 2*(n("{")+n(":\n")+n("- "))
}
