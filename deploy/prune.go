package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/internal/kindorder"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

func compareKinds(a, b bundle.Key) int { return kindorder.Compare(a.Kind, b.Kind) }

// prune removes what the revision has dropped. An object that cannot be
// removed is reported and tried again later, and does not fail the revision.
func (r *run) prune(ctx context.Context) (observation, error) {
	return done, r.pruneEntries(ctx, r.state.entries(dropped, overdue))
}

func (r *run) pruneEntries(ctx context.Context, entries []*entry) error {
	if len(entries) == 0 {
		return nil
	}
	held, err := r.heldUIDs(ctx, entries)
	if err != nil {
		return err
	}
	if op := &r.state.Op; !op.Pruned && !op.Phase.AtRest() {
		// It decides whether a failure may be cleaned up, so it is stored first.
		if op.Pruned = true; r.steps().OnFailure != "" {
			if err := r.save(ctx); err != nil {
				return err
			}
		}
	}
	s, err := r.sweep(ctx, entries, held)
	for i, e := range s.stuck {
		if r.warnf("%s", s.reasons[i]); e.Standing != overdue && s.err == nil {
			e.Standing, r.dirty = overdue, true
		}
	}
	if gone := slices.Concat(s.finished, s.deleted); len(gone) > 0 {
		r.state.forget(gone)
		r.dirty = true
	}
	if err != nil {
		return err
	}
	return s.err
}

// namedBy reports whether a policy's key may mean the entry. The gate has the last word.
func (e *entry) namedBy(key bundle.Key) bool { return key.Kind == e.Kind && key.Name == e.Name }

// retainedAmong returns the retained entries that keys may mean.
func (s *state) retainedAmong(keys []bundle.Key) []*entry {
	return slices.DeleteFunc(s.entries(retained), func(e *entry) bool { return !slices.ContainsFunc(keys, e.namedBy) })
}

// released returns the retained entries that the policy now lets go. That takes
// a plan, like any other deletion.
func (r *run) released(ctx context.Context) ([]*entry, error) {
	named := r.state.retainedAmong(r.policy().Delete)
	if len(named) == 0 {
		return nil, nil
	}
	if err := r.read(ctx, refsIn(named)); err != nil {
		return nil, err
	}
	defer r.underNewPolicy()()
	named = slices.DeleteFunc(named, func(e *entry) bool {
		op, _ := r.judge(e, nil)
		return op != safety.OpDelete && !r.live[e.Key].absent()
	})
	if r.peeking && len(named) > 0 {
		return nil, errNotQuiet
	}
	return named, nil
}

// unretain makes released entries due for pruning, if a plan of just that passes.
func (r *run) unretain(ctx context.Context, released []*entry, approval string) error {
	defer r.underNewPolicy()()
	if err := r.reviewDeletions(ctx, r.idlePlan(), released, approval); err != nil {
		return err
	}
	for _, e := range released {
		e.Standing, r.dirty = overdue, true
		for _, key := range r.policy().Delete {
			if e.namedBy(key) {
				r.state.Op.Delete = append(slices.Clip(r.state.Op.Delete), key)
			}
		}
	}
	return nil
}

// heldUIDs returns the UIDs by which the revision may still hold one of entries:
// under another API group, or as a hook that was updated in place.
func (r *run) heldUIDs(ctx context.Context, entries []*entry) (map[types.UID]bool, error) {
	names := map[[2]string]bool{}
	for _, e := range entries {
		names[[2]string{e.Namespace, e.Name}] = true
	}
	groups := map[string]bool{}
	for _, e := range entries {
		groups[e.Group] = true
	}
	twins := slices.DeleteFunc(r.state.entries(current), func(e *entry) bool {
		return !names[[2]string{e.Namespace, e.Name}] || len(groups) == 1 && groups[e.Group]
	})
	if err := r.read(ctx, refsIn(slices.Concat(twins, entries))); err != nil {
		return nil, err
	}
	held := map[types.UID]bool{}
	for _, e := range entries {
		if live := r.live[e.Key].object; live != nil && r.state.Op.began(live, "") {
			held[live.GetUID()] = true
		}
	}
	for _, e := range twins {
		if held[e.UID] = true; r.live[e.Key].object != nil {
			held[r.live[e.Key].object.GetUID()] = true
		}
	}
	return held, nil
}

// pruneEarly removes dropped objects that stand in the way of the current ones.
func (r *run) pruneEarly(ctx context.Context, objects []*unstructured.Unstructured) error {
	keys := map[bundle.Key]bool{}
	for _, obj := range objects {
		keys[bundle.KeyOf(obj)] = true
	}
	return r.pruneEntries(ctx, slices.DeleteFunc(r.state.entries(dropped, overdue), func(e *entry) bool { return !keys[e.Key] }))
}

// makeRoom removes the dropped workloads that hold a host port or a volume
// which one of the unready ones needs, and would otherwise wait for for ever.
func (r *run) makeRoom(ctx context.Context, unready []*unstructured.Unstructured) error {
	var needs []string
	for _, obj := range unready {
		needs = append(needs, exclusives(obj)...)
	}
	leaving := r.state.entries(dropped)
	if len(needs) == 0 || len(leaving) == 0 {
		return nil
	}
	if err := r.read(ctx, refsIn(leaving)); err != nil {
		return err
	}
	var inTheWay []*unstructured.Unstructured
	for _, e := range leaving {
		live := r.live[e.Key].object
		if live == nil {
			continue
		}
		for _, held := range exclusives(live) {
			if !slices.Contains(needs, held) {
				continue
			}
			if shared, err := r.shareable(ctx, live.GetNamespace(), held); err != nil {
				return err
			} else if !shared {
				inTheWay = append(inTheWay, live)
			}
		}
	}
	return r.pruneEarly(ctx, inTheWay)
}

const claimPrefix = "claim "

// exclusives names the host ports and claims of a workload's pods.
func exclusives(workload *unstructured.Unstructured) []string {
	spec := podSpec(workload)
	var names []string
	for _, container := range slices.Concat(items(spec, "containers"), items(spec, "initContainers")) {
		for _, port := range items(container, "ports") {
			number := port["hostPort"]
			if number == nil && spec["hostNetwork"] == true {
				number = port["containerPort"]
			}
			if number != nil {
				names = append(names, fmt.Sprintf("port %v/%v", number, port["protocol"]))
			}
		}
	}
	for _, volume := range items(spec, "volumes") {
		if claim := textIn(volume, "persistentVolumeClaim", "claimName"); claim != "" {
			names = append(names, claimPrefix+workload.GetNamespace()+"/"+claim)
		}
	}
	return names
}

// shareable reports whether one of [exclusives] can serve two nodes at once after all.
func (r *run) shareable(ctx context.Context, namespace, exclusive string) (bool, error) {
	name, isClaim := strings.CutPrefix(exclusive, claimPrefix+namespace+"/")
	if !isClaim {
		return false, nil
	}
	claim, err := r.readOne(ctx, coreRef("PersistentVolumeClaim", namespace, name))
	if refused(err) || err == nil && claim == nil {
		return true, nil // when in doubt, the old workload keeps running
	} else if err != nil {
		return false, err
	}
	modes, _, _ := unstructured.NestedStringSlice(claim.Object, "spec", "accessModes")
	return overlap(modes, []string{"ReadWriteMany", "ReadOnlyMany"}), nil
}

// cleanUp deletes what a failed revision created, and nothing else.
func (r *run) cleanUp(ctx context.Context) (observation, error) {
	created := slices.DeleteFunc(r.state.entries(current), func(e *entry) bool {
		return e.Created != r.state.Op.Revision || !e.Provisional
	})
	s, err := r.sweep(ctx, created, nil)
	// They stay in the inventory, since a retry creates them again.
	for _, e := range created {
		e.Standing, e.Applied, e.Verdict = current, 0, verdict{}
	}
	switch {
	case err != nil:
		return observation{}, err
	case s.err == nil && len(s.stuck) > 0:
		return failed("%s", some(s.reasons)), nil
	}
	return done, s.err
}
