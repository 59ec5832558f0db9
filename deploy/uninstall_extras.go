package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/safety"
)

// An uninstall leaves two things that are in no manifest, unless it is asked to
// delete them: the claims of StatefulSets, and the objects of hooks.

// addClaims adds the claims of the release's StatefulSets to the inventory, and
// returns a gate that allows their deletion. Once a StatefulSet is deleted, only
// the inventory knows which claims it had.
func (p *pruner) addClaims(ctx context.Context, gate safety.Gate) (safety.Gate, error) {
	s := p.journal.state
	sets := slices.DeleteFunc(s.All(), func(e *state.Entry) bool { return !object.IsApps(e.Key, "StatefulSet") })
	if err := p.view.read(ctx, state.Refs(sets)); err != nil {
		return gate, err
	}
	var found []state.Entry
	for _, e := range sets {
		set := p.view.live[e.Key]
		if set.Err != nil {
			return gate, fmt.Errorf("reading %s: %w", e.Key, set.Err)
		} else if !deletion.HasClaims(set.Object) {
			continue
		}
		with, goes := deletion.WithClaims(gate, e, set.Object)
		if !goes {
			continue
		}
		claims, err := listSelected(ctx, p.view.reader, "PersistentVolumeClaim", set.Object)
		if err != nil {
			return gate, fmt.Errorf("listing the claims of %s: %w", e.Key, err)
		}
		claims = slices.DeleteFunc(claims, func(claim *unstructured.Unstructured) bool { return !deletion.IsClaimOf(set.Object, claim) })
		// A StatefulSet that deletes its own claims would also delete one with the keep policy.
		if op, _ := gate.Judge(deletion.Of(e.Key, set.Object, e)); op != safety.OpDelete && slices.ContainsFunc(claims, helmmeta.Keep) {
			continue
		}
		for _, claim := range claims {
			found = append(found, state.Entry{Ref: object.RefOf(claim), UID: claim.GetUID()})
		}
		gate = with
	}
	// The claims are stored with the uninstall's first write.
	p.journal.hint(func(s *state.State) { s.AddClaims(found) })
	for _, e := range s.All() {
		if e.OfStatefulSet {
			gate.Policy.Delete = append(slices.Clip(gate.Policy.Delete), e.Key)
		}
	}
	return gate, nil
}

// hookEntries returns an entry for each live object of the latest revision's
// hooks. The entries are not added to the inventory.
func hookEntries(ctx context.Context, m *manifests, s *state.State) (entries []*state.Entry, _ error) {
	rev, err := m.current(ctx, s)
	if err != nil {
		return nil, err
	}
	var refs []object.Ref
	for _, h := range rev.Hooks {
		for _, event := range h.Events {
			if id := state.HookID(h, event); h.Name != "" || s.Op.Hooks[id].Phase != "" {
				refs = append(refs, s.Op.HookAddresses(h, id)...)
			}
		}
	}
	if err := m.view.read(ctx, refs); err != nil {
		return nil, err
	}
	for _, ref := range refs {
		switch read := m.view.live[ref.Key]; {
		case s.Entry(ref.Key) != nil, slices.ContainsFunc(entries, func(e *state.Entry) bool { return e.Key == ref.Key }):
		case read.Err != nil:
			entries = append(entries, &state.Entry{Ref: ref})
		case read.Object != nil && deletion.MayBeHookOf(m.release, read.Object):
			entries = append(entries, &state.Entry{Ref: ref, UID: read.Object.GetUID()})
		}
	}
	return entries, nil
}

// toUninstall returns the inventory and, with withHooks, the hook objects that exist now.
func (p *planner) toUninstall(ctx context.Context, s *state.State, withHooks bool) ([]*state.Entry, error) {
	if !withHooks {
		return s.All(), nil
	}
	hooks, err := hookEntries(ctx, p.manifests, s)
	return append(s.All(), hooks...), err
}

// deleteHooks deletes the objects that hooks have left. It runs after the
// post-delete hooks, which may need those objects.
func (d *driver) deleteHooks(ctx context.Context) error {
	s := d.journal.state
	if !s.Op.DeleteHooks {
		return nil
	}
	d.pruner.view.invalidate()
	entries, err := hookEntries(ctx, d.manifests, s)
	if err != nil {
		return err
	}
	result, err := d.pruner.deleteEntries(ctx, entries, nil)
	for _, reason := range result.reasons {
		d.report.warnf("hook %s", reason)
	}
	return cmp.Or(err, result.transient)
}
