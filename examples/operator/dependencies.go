package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/examples/operator/api"
	"github.com/safehelm/safehelm/render/bundle"
)

// afterDependencies returns a source that renders only once a resource's
// dependencies work. Only new input is rendered, so a release that is deployed
// stays ready, and is looked after, whatever becomes of them.
func afterDependencies(resources client.Reader, cr *api.ChartRelease, src bundle.Source) bundle.Source {
	return bundle.SourceFunc(func(ctx context.Context, req bundle.Request) (bundle.Input, error) {
		input, err := src.Prepare(ctx, req)
		render := input.Render
		if len(cr.Spec.DependsOn) > 0 {
			input.Fingerprint = nil // the result no longer depends on the input alone
		}
		input.Render = func(ctx context.Context, env bundle.Environment) (*bundle.Bundle, error) {
			if err := checkDependencies(ctx, resources, cr, nil); err != nil {
				return nil, err
			}
			return render(ctx, env)
		}
		return input, err
	})
}

// checkDependencies fails unless all that cr depends on works. It follows a
// dependency that does not work, to tell a cycle from a wait; path leads to cr.
func checkDependencies(ctx context.Context, resources client.Reader, cr *api.ChartRelease, path []string) error {
	path = append(path, cr.Name)
	for _, name := range cr.Spec.DependsOn {
		if slices.Contains(path, name) {
			return fmt.Errorf("%w: dependsOn has a cycle: %q", bundle.ErrInvalid, append(path, name))
		}
		needed := new(api.ChartRelease)
		if err := resources.Get(ctx, client.ObjectKey{Namespace: cr.Namespace, Name: name}, needed); err != nil {
			return fmt.Errorf("it depends on %q: %w", name, err)
		} else if works(needed) {
			continue
		}
		if err := checkDependencies(ctx, resources, needed, path); errors.Is(err, bundle.ErrInvalid) {
			return err
		}
		return fmt.Errorf("it waits for %q to be ready and healthy", name)
	}
	return nil
}

func works(cr *api.ChartRelease) bool {
	return cr.Status.ObservedGeneration == cr.Generation && cr.DeletionTimestamp == nil &&
		meta.IsStatusConditionTrue(cr.Status.Conditions, deploy.ConditionReady) &&
		meta.IsStatusConditionTrue(cr.Status.Conditions, deploy.ConditionHealthy)
}
