package render

import (
	"context"
	"slices"

	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/values"
)

// tracer is the [bundle.Tracer] of an input.
type tracer struct{ input *input }

func (t tracer) Origin(pointer string) (source string, line int) {
	origin, _ := t.input.values.Origin(pointer)
	return origin.Layer, origin.Line
}

// RenderWith skips the schema, because values that are
// partly one revision's and partly another's need not fit it.
func (t tracer) RenderWith(ctx context.Context, env bundle.Environment, user map[string]any) (_ bundle.Manifest, err error) {
	defer recoverTo(&err)
	other := *t.input
	if other.values, err = values.Merge(ctx, values.Map("values", user)); err != nil {
		return nil, invalid.Mark(err)
	}
	r, err := other.start(ctx, env, other.values.Map())
	if err != nil {
		return nil, err
	}
	files, _, err := r.executeTwice(ctx)
	if err != nil {
		return nil, err
	}
	docs, err := r.assemble(ctx, files, &warnings{})
	if err != nil {
		return nil, err
	}
	all := slices.Clone(r.crds)
	for _, doc := range docs {
		all = append(all, doc.Document)
	}
	return all, nil
}
