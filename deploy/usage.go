package deploy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/internal/kindorder"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A usageReader finds what depends on objects that are about to be deleted. It
// lists each kind once, when it first needs it, so use a new one for each round of
// deletions.
type usageReader struct {
	view *view
	gate safety.Gate
	// orphans says that deletions use the Orphan propagation policy.
	orphans bool
	// going has the objects that will have been deleted by the time of the deletion.
	// replaced has those that will have been rewritten, and coming has their new
	// content.
	going, replaced map[types.UID]bool
	coming          []*unstructured.Unstructured
	// own are the release's live objects, which count even if their kind may not be listed.
	own []*unstructured.Unstructured

	// protected has the result of protectedIn, by namespace.
	protected map[string][]*unstructured.Unstructured
	// users has the workloads that name each object, for the namespaces in indexed.
	users   map[bundle.Key][]*unstructured.Unstructured
	indexed map[string]bool
	owners  map[types.UID]*unstructured.Unstructured

	// forbidden are the kinds that the account may not list. unconverted has the
	// error of each whose conversion webhook is down.
	forbidden   map[string]bool
	unconverted map[schema.GroupKind]error
}

func newUsageReader(v *view, gate safety.Gate) *usageReader {
	return &usageReader{
		view: v, gate: gate, going: map[types.UID]bool{}, replaced: map[types.UID]bool{},
		protected: map[string][]*unstructured.Unstructured{}, users: map[bundle.Key][]*unstructured.Unstructured{},
		indexed: map[string]bool{}, owners: map[types.UID]*unstructured.Unstructured{},
		forbidden: map[string]bool{}, unconverted: map[schema.GroupKind]error{},
	}
}

// readOwn reads the release's own objects, if any of leaving is of a kind that pods can use.
func (u *usageReader) readOwn(ctx context.Context, s *state.State, leaving []*state.Entry) error {
	if !slices.ContainsFunc(state.Keys(leaving), deletion.Usable) {
		return nil
	}
	if err := u.view.read(ctx, state.Refs(s.All())); err != nil {
		return err
	}
	for _, e := range s.All() {
		switch read := u.view.live[e.Key]; {
		case read.Object != nil:
			u.own = append(u.own, read.Object)
		case read.Err != nil && !apierror.Refused(read.Err) && slices.Contains(deletion.WorkloadKinds(), e.GroupKind()):
			return fmt.Errorf("reading %s to see what it uses: %w", e.Key, read.Err)
		}
	}
	return nil
}

// of returns what depends on an object. If the gate allows its deletion, later
// calls treat it as deleted. It makes no request for an object that the gate would
// keep anyway.
func (u *usageReader) of(ctx context.Context, d safety.Deletion) (deletion.Use, error) {
	use, err := u.knownOf(ctx, d)
	if op, _ := u.gate.Judge(use.Describe(d)); err == nil && op == safety.OpDelete && !object.Terminating(d.Live) {
		if err = u.conversionError(); err != nil {
			delete(u.going, d.Live.GetUID())
		}
	}
	return use, err
}

// knownOf is [usageReader.of] for a plan. It skips a kind whose conversion webhook
// is down, since the plan may repair that webhook.
func (u *usageReader) knownOf(ctx context.Context, d safety.Deletion) (use deletion.Use, err error) {
	if op, _ := u.gate.Judge(d); op != safety.OpDelete || object.Terminating(d.Live) {
		return use, nil
	}
	if use.Owns, err = u.knownDependent(ctx, d.Live); err != nil {
		return use, err
	}
	if op, _ := u.gate.Judge(use.Describe(d)); op == safety.OpDelete {
		use.By, err = u.user(ctx, d.Object)
		u.going[d.Live.GetUID()] = use.By == nil && err == nil
	}
	return use, err
}

// ofHook returns what depends on a hook's object. Hooks are deleted in every
// rollout, so to save lists only a custom resource is checked for what it owns,
// and only a namespaced object for its users.
func (u *usageReader) ofHook(ctx context.Context, live *unstructured.Unstructured) (use deletion.Use, err error) {
	if key := bundle.KeyOf(live); !kindorder.Listed(key.Kind) {
		use.Owns, err = u.protectedDependent(ctx, live)
	} else if key.Namespace != "" {
		use.By, err = u.user(ctx, key)
	}
	return use, err
}

// lostByRecreating returns a protected object that would not outlive the recreation of live, or zero.
func lostByRecreating(ctx context.Context, v *view, gate safety.Gate, live *unstructured.Unstructured) (bundle.Key, error) {
	if !gate.Policy.Recreates(bundle.KeyOf(live)) {
		return bundle.Key{}, nil
	}
	return newUsageReader(v, gate).protectedDependent(ctx, live)
}

// user returns a workload that stays and names an object, or nil.
func (u *usageReader) user(ctx context.Context, key bundle.Key) (*unstructured.Unstructured, error) {
	if !deletion.Usable(key) {
		return nil, nil
	}
	if !u.indexed[key.Namespace] {
		live, err := u.list(ctx, deletion.WorkloadKinds(), Query{Namespace: key.Namespace})
		if err != nil {
			return nil, err
		}
		live = slices.DeleteFunc(slices.Concat(live, u.own), func(obj *unstructured.Unstructured) bool { return u.replaced[obj.GetUID()] })
		maps.Copy(u.users, deletion.Users(key.Namespace, slices.Concat(live, u.coming)))
		u.indexed[key.Namespace] = true
	}
	for _, user := range u.users[key] {
		// An account's pull secrets matter only while some workload runs under it.
		if account := bundle.KeyOf(user); object.IsCore(account, "ServiceAccount") {
			if pods, err := u.user(ctx, account); err != nil {
				return nil, err
			} else if pods == nil {
				continue
			}
		}
		if stays, err := u.ownership(ctx).Stays(user); stays || err != nil {
			return user, err
		}
	}
	return nil, nil
}

// protectedDependent returns an object that the gate protects and that garbage
// collection would take with owner, or zero.
func (u *usageReader) protectedDependent(ctx context.Context, owner *unstructured.Unstructured) (bundle.Key, error) {
	key, err := u.knownDependent(ctx, owner)
	if err == nil && key == (bundle.Key{}) {
		err = u.conversionError()
	}
	return key, err
}

// conversionError returns an error if a protected kind could not be listed because
// its conversion webhook is down. Nothing may be deleted until it can be.
func (u *usageReader) conversionError() error {
	if len(u.unconverted) == 0 {
		return nil
	}
	kind := slices.MinFunc(slices.Collect(maps.Keys(u.unconverted)), compareKinds)
	return errkind.Errorf(apierror.ErrRefused, "no %s can be listed to see what owns it: %v", kind.Kind, u.unconverted[kind])
}

// warnings says what a plan that deletes something could not find out.
func (u *usageReader) warnings() (lines []string) {
	if len(u.forbidden) > 0 {
		lines = append(lines, "what it deletes may be in use, since the account may not list these kinds: "+strings.Join(slices.Sorted(maps.Keys(u.forbidden)), ", "))
	}
	if err := u.conversionError(); err != nil {
		lines = append(lines, fmt.Sprintf("nothing is deleted for as long as %v", err))
	}
	return lines
}

func compareKinds(a, b schema.GroupKind) int { return cmp.Compare(a.String(), b.String()) }

// knownDependent is [usageReader.protectedDependent] among the objects that can be listed.
func (u *usageReader) knownDependent(ctx context.Context, owner *unstructured.Unstructured) (bundle.Key, error) {
	if u.orphans {
		return bundle.Key{}, nil
	}
	candidates, err := u.protectedIn(ctx, owner.GetNamespace())
	if err != nil {
		return bundle.Key{}, err
	}
	for _, candidate := range candidates {
		if collected, err := u.ownership(ctx).CollectedWith(candidate, owner.GetUID()); collected || err != nil {
			return bundle.KeyOf(candidate), err
		}
	}
	return bundle.Key{}, nil
}

// list returns the objects of some kinds, and notes the kinds that cannot be
// listed. One whose CRD has just been deleted has none.
func (u *usageReader) list(ctx context.Context, kinds []schema.GroupKind, query Query) (all []*unstructured.Unstructured, _ error) {
	for _, kind := range kinds {
		var objects []*unstructured.Unstructured
		served, err := u.view.apis().Address(object.Ref{Key: bundle.Key{Group: kind.Group, Kind: kind.Kind}})
		if err == nil {
			query.Kind = served.GroupVersionKind()
			objects, err = u.view.reader.List(ctx, query)
		}
		switch {
		case apierrors.IsForbidden(err):
			u.forbidden[kind.Kind] = true
		case apierror.ConversionFailed(err, kind):
			u.unconverted[kind] = err
		case err != nil && !meta.IsNoMatchError(err):
			return nil, fmt.Errorf("listing each %s to see what is in use: %w", kind.Kind, err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

// protectedIn returns the protected objects that have an owner, and that one in
// a namespace could own. Without a namespace, that is all of them.
func (u *usageReader) protectedIn(ctx context.Context, namespace string) ([]*unstructured.Unstructured, error) {
	if owned, ok := u.protected[namespace]; ok {
		return owned, nil
	}
	var kinds []schema.GroupKind
	for kind, info := range u.view.served.Kinds {
		if deletion.Protected(kind, u.gate.Policy) && (namespace == "" || info.Namespaced) {
			kinds = append(kinds, kind)
		}
	}
	slices.SortFunc(kinds, compareKinds)
	all, err := u.list(ctx, kinds, Query{Namespace: namespace, MetadataOnly: true})
	if err != nil {
		return nil, err
	}
	u.protected[namespace] = slices.DeleteFunc(all, func(obj *unstructured.Unstructured) bool { return len(obj.GetOwnerReferences()) == 0 })
	return u.protected[namespace], nil
}

func (u *usageReader) ownership(ctx context.Context) deletion.Ownership {
	return deletion.Ownership{Going: u.going, Owner: func(namespace string, ref metav1.OwnerReference) (*unstructured.Unstructured, error) {
		if owner, known := u.owners[ref.UID]; known {
			return owner, nil
		}
		owner, err := u.readOwner(ctx, namespace, ref)
		if err == nil {
			u.owners[ref.UID] = owner
		}
		return owner, err
	}}
}

// readOwner returns nil for an owner that is gone. If the account may not read the
// owner, or its kind is unknown, it is assumed to exist and to have no owner
// itself.
func (u *usageReader) readOwner(ctx context.Context, namespace string, ref metav1.OwnerReference) (*unstructured.Unstructured, error) {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	address, err := u.view.apis().Address(object.Ref{Key: bundle.Key{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: ref.Name}, Version: kind.Version})
	if err != nil {
		return new(unstructured.Unstructured), nil //nolint:nilerr // the garbage collector cannot tell either
	}
	switch owner, err := u.view.get(ctx, address); {
	case apierror.Refused(err):
		return new(unstructured.Unstructured), nil
	case owner == nil || owner.GetUID() != ref.UID:
		return nil, err
	default:
		return owner, nil
	}
}
