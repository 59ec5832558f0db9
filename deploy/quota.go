package deploy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy/internal/preflight"
	"github.com/safehelm/safehelm/deploy/internal/quota"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// An ObjectStore is a [Store] that keeps each record, and the state, in an
// object of the cluster. A plan counts these against the namespace's quotas.
type ObjectStore interface {
	// Kind returns the kind of the objects that hold records and state.
	Kind() schema.GroupKind
}

// planQuota checks a plan's writes together against the quotas. Pruning comes
// after them, so it frees quota only for the post hooks. Pods that will not fit are
// only a warning, since every write would succeed.
func (p *planner) planQuota(ctx context.Context, snap preflight.Snapshot, prop *proposal, results []*preflight.Result, work *preflight.PendingWork) error {
	hooks := prop.revision.HooksOf(prop.next.Op.Action, prop.next.Steps())
	demands := snap.Demands(results, slices.DeleteFunc(hooks, work.PrunesBefore))
	if demand, writes := demands[p.release.StorageNamespace]; writes {
		p.addStorage(demand)
	}
	for _, namespace := range slices.Sorted(maps.Keys(demands)) {
		quotas, err := p.view.reader.List(ctx, Query{Kind: schema.GroupVersionKind{Version: "v1", Kind: "ResourceQuota"}, Namespace: namespace})
		if err != nil && !apierror.RefusedOrUnserved(err) {
			return fmt.Errorf("listing quotas: %w", err)
		}
		for _, live := range quotas {
			key, planned, plan := bundle.KeyOf(live), live, prop.plan
			if i := slices.IndexFunc(results, func(r *preflight.Result) bool { return r.Key == key && r.Op != "" }); i >= 0 {
				planned = cmp.Or(results[i].Answer, results[i].Body)
			}
			if lines := demands[namespace].Objects.Exceeds(live, planned); len(lines) > 0 {
				plan.Problems = append(plan.Problems, safety.Problem{Object: key, Reason: safety.ProblemQuota, Message: "the plan exceeds this quota: it needs " + printable.List(lines)})
			}
			if lines := demands[namespace].Pods.Exceeds(live, planned); len(lines) > 0 {
				plan.Warnings = append(plan.Warnings, fmt.Sprintf("%s has no room for all the pods: they need %s", key, printable.List(lines)))
			}
		}
	}
	return nil
}

// addStorage adds the new record, and the state of a release that is new.
func (p *planner) addStorage(demand quota.Demand) {
	if store, ok := p.history.store.(ObjectStore); ok {
		if demand.Create(store.Kind()); len(p.history.revisions) == 0 {
			demand.Create(store.Kind())
		}
	}
}
