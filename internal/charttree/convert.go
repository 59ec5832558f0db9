package charttree

import (
	"fmt"
	"maps"
	"reflect"

	"github.com/safehelm/safehelm/internal/valuetree"
)

// MaxDepth limits subcharts within subcharts.
const MaxDepth = 32

// ErrTooDeep is the error for a tree past [MaxDepth].
var ErrTooDeep = fmt.Errorf("its subcharts nest more than %d deep", MaxDepth)

// Convert copies the fields that From and To have in common by name, such as
// from Helm's Metadata to this package's. Only bytes are shared. Unlike a trip
// through JSON it keeps nil apart from empty, which templates can tell.
func Convert[To, From any](from From) To {
	var to To
	convert(reflect.ValueOf(&to).Elem(), reflect.ValueOf(from))
	return to
}

func convert(to, from reflect.Value) {
	if !from.IsValid() || from.IsZero() {
		return
	}
	switch value := from.Interface().(type) {
	case []byte:
		to.SetBytes(value)
		return
	case []any:
		to.Set(reflect.ValueOf(valuetree.Copy(value)))
		return
	case map[string]string:
		to.Set(reflect.ValueOf(maps.Clone(value)))
		return
	}
	switch from.Kind() {
	case reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		convert(to.Elem(), from.Elem())
	case reflect.Slice:
		to.Set(reflect.MakeSlice(to.Type(), from.Len(), from.Len()))
		for i := range from.Len() {
			convert(to.Index(i), from.Index(i))
		}
	case reflect.Struct:
		for field, value := range to.Fields() {
			convert(value, from.FieldByName(field.Name))
		}
	default:
		to.Set(from)
	}
}

// Linked is the interface that the chart types of Helm 3 and Helm 4 share.
type Linked[C any] interface {
	*C
	Dependencies() []*C
	AddDependency(...*C)
	SetDependencies(...*C)
}

// Import builds a tree from one of Helm's. Node converts one chart without its subcharts.
func Import[C any, P Linked[C]](c P, node func(P) *Chart) (*Chart, error) {
	var visit func(c P, depth int) (*Chart, error)
	visit = func(c P, depth int) (*Chart, error) {
		switch {
		case c == nil:
			return &Chart{}, nil
		case depth > MaxDepth:
			return nil, ErrTooDeep
		}
		out := node(c)
		for _, sub := range c.Dependencies() {
			sub, err := visit(sub, depth+1)
			if err != nil {
				return nil, err
			}
			out.AddDependency(sub)
		}
		return out, nil
	}
	return visit(c, 0)
}

// Export builds one of Helm's trees from c. Node converts one chart without its
// subcharts. Each chart keeps its [Chart.Parent], which names its templates.
func Export[C any, P Linked[C]](c *Chart, node func(*Chart) P) P {
	made := map[*Chart]P{}
	get := func(c *Chart) P {
		if made[c] == nil {
			made[c] = node(c)
		}
		return made[c]
	}
	for c := range c.All {
		subs := make([]*C, len(c.dependencies))
		for i, sub := range c.dependencies {
			subs[i] = get(sub)
		}
		get(c).SetDependencies(subs...)
	}
	// Helm sets a parent only by adding a subchart, so the subchart is added and then removed.
	var adopt func(c *Chart)
	adopt = func(c *Chart) {
		if c.parent != nil {
			adopt(c.parent)
			parent := get(c.parent)
			before := *parent
			parent.SetDependencies(get(c))
			*parent = before
		}
	}
	for c := range c.All {
		adopt(c)
	}
	return get(c)
}

// ValuesFileOf returns values.yaml from among a chart's files, or nil.
func ValuesFileOf(files []*File) *File {
	for _, f := range files {
		if f != nil && f.Name == ValuesName {
			return f
		}
	}
	return nil
}
