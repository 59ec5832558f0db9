package stack

import (
	"context"
	"reflect"

	"github.com/safehelm/safehelm/render/bundle"
)

// readOnce returns a source for one call, so that the input which is applied is
// the one that was checked, even if a file changes in between.
func readOnce(source bundle.Source) bundle.Source {
	if source == nil {
		return nil
	}
	var asked bundle.Request
	var input bundle.Input
	return bundle.SourceFunc(func(ctx context.Context, req bundle.Request) (bundle.Input, error) {
		if input.Digest != "" && reflect.DeepEqual(req, asked) {
			return input, nil
		}
		read, err := source.Prepare(ctx, req)
		if err == nil {
			asked, input = req, read
		}
		return read, err
	})
}

// renderedIn returns a source whose renders see another environment.
func renderedIn(source bundle.Source, change func(bundle.Environment) bundle.Environment) bundle.Source {
	if source == nil {
		return nil
	}
	return bundle.SourceFunc(func(ctx context.Context, req bundle.Request) (bundle.Input, error) {
		input, err := source.Prepare(ctx, req)
		if render := input.Render; render != nil {
			input.Render = func(ctx context.Context, env bundle.Environment) (*bundle.Bundle, error) {
				return render(ctx, change(env))
			}
		}
		return input, err
	})
}
