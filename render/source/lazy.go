package source

import (
	"context"
	"slices"

	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/values"
)

// Lazy is like [render.SourceWith], but loads the chart at ref each time the
// source is prepared. A failed load is then reported in the release's result like
// any other bad input, and an uninstall never loads the chart. Give it an
// [Options.Cache], or every reconcile downloads the chart.
func Lazy(ref string, opts Options, rendering render.Options, layers ...values.Layer) bundle.Source {
	layers = slices.Clone(layers)
	return bundle.SourceFunc(func(ctx context.Context, req bundle.Request) (bundle.Input, error) {
		c, err := Load(ctx, ref, opts)
		if err != nil {
			return bundle.Input{}, err
		}
		return render.SourceWith(c, rendering, layers...).Prepare(ctx, req)
	})
}
