package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/cause"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/internal/generated"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/risk"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A riskFinder reads what the pure rules need to find and explain a plan's risks.
type riskFinder struct {
	history *history
	view    *view
	rules   map[schema.GroupKind]safety.RiskRule
}

// assess adds the risks of a change to its plan, and its mistakes to the stakes.
func (f *riskFinder) assess(ctx context.Context, s *state.State, dr draft, change risk.Change, plan *safety.Plan, stakes *safety.Stakes) (err error) {
	change.Rules = f.rules
	// With nothing running, a missing object takes nothing away.
	if len(change.Live) > 0 {
		if change.Absent, err = f.absent(ctx, change.NewReferences()); err != nil {
			return err
		}
	}
	if change.Resources, err = f.resources(ctx, change.NarrowedCRDs(), plan); err != nil {
		return err
	}
	in := cause.Input{Content: dr.content, Change: change}
	if in.Earlier, err = f.earlier(ctx, s); err != nil {
		return err
	}
	var unread []bundle.Key
	for _, c := range plan.Changes {
		if c.Op == safety.OpUnknown {
			unread = append(unread, c.Object)
		}
	}
	in.AssumeRecorded(unread)
	if dr.tracer != nil {
		in.Origin, in.Render = dr.tracer.Origin, rerender(ctx, dr.tracer, dr.env)
	}
	if stakes.Reverts = in.Reverts(); dr.op.Action != safety.Rollback {
		ofChart, others := in.Mistakes()
		stakes.ChartMistakes, stakes.Mistakes = append(stakes.ChartMistakes, ofChart...), append(stakes.Mistakes, others...)
	}
	plan.Risks, err = in.Explain(risk.Find(in.Change))
	return sourceError(err)
}

// absent returns those of some core objects that are known not to exist.
func (f *riskFinder) absent(ctx context.Context, keys []bundle.Key) (map[bundle.Key]bool, error) {
	refs := make([]object.Ref, len(keys))
	for i, key := range keys {
		refs[i] = object.CoreRef(key.Kind, key.Namespace, key.Name)
	}
	err := f.view.read(ctx, refs)
	absent := map[bundle.Key]bool{}
	for _, key := range keys {
		absent[key] = f.view.live[key].Absent() && !f.view.earlier.Creates(key)
	}
	return absent, err
}

// resources lists those of some CRDs, and warns where that is not possible.
func (f *riskFinder) resources(ctx context.Context, crds map[bundle.Key]schema.GroupVersionKind, plan *safety.Plan) (map[bundle.Key][]*unstructured.Unstructured, error) {
	found := map[bundle.Key][]*unstructured.Unstructured{}
	for _, key := range slices.SortedFunc(maps.Keys(crds), bundle.Key.Compare) {
		switch resources, err := f.view.reader.List(ctx, Query{Kind: crds[key]}); {
		case len(resources) > 0:
			found[key] = resources
		// A conversion webhook that is down fails the list, and this upgrade may be its repair.
		case apierrors.IsForbidden(err), apierrors.IsInternalError(err), apierrors.IsNotFound(err), meta.IsNoMatchError(err):
			plan.Warnings = append(plan.Warnings, fmt.Sprintf("%s loses a field or a version, and whether its resources use it is not known: %v", key, err))
		case err != nil:
			return nil, fmt.Errorf("listing the resources of %s: %w", key, err)
		}
	}
	return found, nil
}

// earlier returns the last good revision and then, if it is another, the latest.
func (f *riskFinder) earlier(ctx context.Context, s *state.State) (revisions []cause.Revision, _ error) {
	for _, number := range slices.Compact([]int{s.Good, f.history.revisions.Latest().Number}) {
		if !f.history.revisions.Has(number) {
			continue
		}
		record, err := f.history.record(ctx, number)
		if errors.Is(err, ErrUnreadable) {
			continue // it must not stand in the way of a new one
		} else if err != nil {
			return nil, err
		}
		revision := cause.Revision{Number: number, Chart: record.Chart, Values: record.Values, Documents: documentsOf(record).WithHooks()}
		if revision.Chart.Digest = s.Op.Chart; number == s.Good {
			revision.Chart.Digest = s.GoodChart
		}
		revisions = append(revisions, revision)
	}
	return revisions, nil
}

// rerender returns a function that renders other values. Its calls share their lookups.
func rerender(ctx context.Context, tracer bundle.Tracer, env bundle.Environment) func(map[string]any) (bundle.Manifest, error) {
	answers, lookup := map[string][]*unstructured.Unstructured{}, env.Lookup
	env.Lookup = func(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (found []*unstructured.Unstructured, err error) {
		query := fmt.Sprintf("%q %q %q", kind, namespace, name)
		found, known := answers[query]
		if !known {
			if found, err = lookup(ctx, kind, namespace, name); err == nil {
				answers[query] = found
			}
		}
		return found, err
	}
	return func(values map[string]any) (bundle.Manifest, error) {
		docs, err := tracer.RenderWith(ctx, env, values)
		if apierrors.IsForbidden(err) {
			err = errkind.Mark(bundle.ErrInvalid, err) // no retry would let these values render
		}
		return docs, err
	}
}

// keepGenerated returns content with the live values in place of those that the chart has generated.
func keepGenerated(ctx context.Context, v *view, content bundle.Content) (bundle.Content, error) {
	live := map[bundle.Key]*unstructured.Unstructured{}
	for _, fields := range content.Unstable {
		ref := object.Ref{Key: fields.Key}
		if ref.Namespace = ""; v.apis().Kind(ref.GroupKind()).Namespaced {
			ref.Namespace = cmp.Or(fields.Key.Namespace, content.Namespace)
		}
		ref, err := v.apis().Address(ref)
		if err != nil || ref.Name == "" {
			continue
		}
		obj, err := v.readOne(ctx, ref)
		if err != nil {
			return bundle.Content{}, err
		}
		if obj != nil && slices.Contains([]string{"", content.Namespace + "/" + content.Name}, helmmeta.Owner(obj)) {
			live[fields.Key] = obj
		}
	}
	return generated.Keep(content, func(key bundle.Key) *unstructured.Unstructured { return live[key] })
}
