package source

import (
	"context"
	"slices"

	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/values"
)

// Lazy is [render.SourceWith] for the chart at ref, which it loads each time
// that it is prepared, and not before. A failure to load is thus reported like
// any other bad input, and calls that need no chart, such as an uninstall, load
// none. Give it an [Options.Cache], or every reconcile downloads the chart.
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
