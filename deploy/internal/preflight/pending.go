package preflight

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/observed"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
)

const rbac = "rbac.authorization.k8s.io"

// PendingWork is what an action has yet to do. It distinguishes a request that
// will succeed after that work from one that never will, so that preflight does
// not refuse a valid plan.
type PendingWork struct {
	revision *desired.Revision
	live     observed.Objects
	earlier  Earlier
	// coming has the objects and hooks that are yet to be created or changed.
	coming map[bundle.Key]bool
	// going has the live objects that are yet to be pruned.
	going []*unstructured.Unstructured
	// hooksFirst are yet to run before the objects are applied. podsFirst is set if
	// one of them is a Job or a Pod.
	hooksFirst []*desired.Hook
	podsFirst  bool
}

// PendingWork returns the work of rolling out a revision after the given hooks.
// Its objects and those of the inventory have been read.
func (s Snapshot) PendingWork(rev *desired.Revision, hooksFirst []*desired.Hook) *PendingWork {
	w := &PendingWork{revision: rev, live: s.Live, earlier: s.Earlier, coming: map[bundle.Key]bool{}, hooksFirst: hooksFirst}
	for _, o := range rev.Objects {
		if e := s.State.Entry(o.Key); s.Live[o.Key].Absent() || e == nil || e.Verdict.Desired != o.Digest {
			w.Expect(o.Key)
		}
	}
	for _, h := range hooksFirst {
		w.Expect(h.Key)
		w.podsFirst = w.podsFirst || h.RunsPods()
	}
	for _, e := range s.Leaving(rev) {
		if live := s.Live[e.Key].Object; live != nil {
			w.going = append(w.going, live)
		}
	}
	return w
}

// Expect adds an object that is yet to be created or changed.
func (w *PendingWork) Expect(key bundle.Key) { w.coming[key] = true }

func (w *PendingWork) creates(key bundle.Key) bool { return w.coming[key] && w.live[key].Object == nil }

// TooEarly says why the server cannot yet be asked about an object, or returns "".
func (w *PendingWork) TooEarly(o *desired.Object, apis observed.APIs) string {
	def := w.revision.Defined[o.GroupKind()]
	defined := slices.Contains(def.Versions, o.Version)
	unserved := !defined && !apis.Serves(o.Ref)
	switch {
	case unserved && slices.ContainsFunc(w.revision.Objects, func(other *desired.Object) bool { return other.Key == apiServiceOf(o) }):
		return "its API comes from this release"
	case unserved: // report the unserved kind now, even if the namespace is new
	case o.Namespace != "" && w.creates(bundle.Key{Kind: "Namespace", Name: o.Namespace}):
		return "its namespace comes from this plan"
	case defined && w.coming[def.CRD]:
		return "its CRD comes from this plan"
	}
	return w.earlier.tooEarly(o, unserved)
}

// ReadFailure returns the error of reading an object that is too early to check,
// unless this action may be what makes it readable. Without that read, an object
// that exists would be planned as new, with no diff and no check of its owner.
func (w *PendingWork) ReadFailure(o *desired.Object, err error) error {
	// A group that does not answer may be waiting for the CRD or the API server that this action brings.
	if err == nil || apierrors.IsServiceUnavailable(err) || apierror.RefusedOrUnserved(err) || w.DeferralReason(o, err) != "" {
		return nil
	}
	return err
}

// DeferralReason says why the server will accept an object later that it has just
// refused, or returns "".
func (w *PendingWork) DeferralReason(o *desired.Object, err error) string {
	switch earlier := w.earlier.deferralReason(o, err); {
	case earlier != "":
		return earlier
	case w.OwnWebhookFailed(err):
		return "the release's own webhook does not answer"
	case meta.IsNoMatchError(err), apierrors.IsNotFound(err) && o.Group != rbac, apierrors.IsMethodNotSupported(err):
		if slices.Contains(w.revision.Defined[o.GroupKind()].Versions, o.Version) && !apierror.NamespaceMissing(err) {
			return "its CRD is not yet served"
		}
	case apierrors.IsInvalid(err) && len(w.portHolders(o, err)) > 0:
		return "this plan frees its node port"
	case apierror.QuotaExceeded(err):
		if w.changesQuota() {
			return "this plan changes the quota"
		}
	case apierrors.IsForbidden(err), apierrors.IsNotFound(err):
		for _, key := range prerequisites(o) {
			if w.coming[key] && (key.Group == rbac || w.creates(key)) {
				return fmt.Sprintf("it needs %s, which comes from this plan", key)
			}
		}
	}
	return ""
}

// MustWait reports whether a real write that failed will succeed later in the action.
func (w *PendingWork) MustWait(o *desired.Object, apis observed.APIs, err error) bool {
	unserved := meta.IsNoMatchError(err) || apierrors.IsServiceUnavailable(err)
	return errors.Is(err, apply.ErrWait) || w.DeferralReason(o, err) != "" || unserved && w.TooEarly(o, apis) != ""
}

// Obstacles returns the objects whose pruning would fix an error: a Service that
// holds a node port, or a dropped webhook that does not answer.
func (w *PendingWork) Obstacles(o *desired.Object, err error) []*unstructured.Unstructured {
	webhooks := slices.DeleteFunc(slices.Clone(w.going), func(live *unstructured.Unstructured) bool { return !configures(live, err) })
	return append(w.portHolders(o, err), webhooks...)
}

// OwnWebhookFailed reports whether an error comes from one of the release's own
// webhooks, which this action may repair.
func (w *PendingWork) OwnWebhookFailed(err error) bool {
	for kind := range w.revision.Defined {
		if apierror.ConversionFailed(err, kind) {
			return true
		}
	}
	return slices.ContainsFunc(w.going, func(live *unstructured.Unstructured) bool { return configures(live, err) }) ||
		slices.ContainsFunc(w.revision.Objects, func(o *desired.Object) bool {
			return configures(o.Body, err) || configures(w.live[o.Key].Object, err)
		})
}

// configures reports whether obj, which may be nil, has the webhook that failed.
func configures(obj *unstructured.Unstructured, err error) bool {
	return obj != nil && slices.ContainsFunc(object.Items(obj.Object, "webhooks"), func(webhook map[string]any) bool {
		return apierror.WebhookFailed(err, object.Text(webhook, "name"))
	})
}

// PrunesBefore reports whether an object of a hook's kind is pruned before the hook
// runs, which may free quota for it.
func (w *PendingWork) PrunesBefore(h *desired.Hook) bool {
	return !slices.Contains(w.hooksFirst, h) &&
		slices.ContainsFunc(w.going, func(live *unstructured.Unstructured) bool { return bundle.KeyOf(live).GroupKind() == h.GroupKind() })
}

func (w *PendingWork) changesQuota() bool {
	for key := range w.coming {
		if object.IsCore(key, "ResourceQuota") && !w.creates(key) {
			return true
		}
	}
	return false
}

// prerequisites returns the objects that must exist for admission to accept an object.
func prerequisites(o *desired.Object) []bundle.Key {
	text := func(path ...string) string { return object.Text(o.Body.Object, path...) }
	switch {
	case o.Group == rbac && strings.HasSuffix(o.Kind, "Binding"):
		role := bundle.Key{Group: rbac, Kind: text("roleRef", "kind"), Name: text("roleRef", "name")}
		if role.Kind == "Role" {
			role.Namespace = o.Namespace
		}
		return []bundle.Key{role}
	case object.IsCore(o.Key, "Pod"):
		return []bundle.Key{
			{Kind: "ServiceAccount", Namespace: o.Namespace, Name: text("spec", "serviceAccountName")},
			{Kind: "ServiceAccount", Namespace: o.Namespace, Name: text("spec", "serviceAccount")},
			{Group: "scheduling.k8s.io", Kind: "PriorityClass", Name: text("spec", "priorityClassName")},
			{Group: "node.k8s.io", Kind: "RuntimeClass", Name: text("spec", "runtimeClassName")},
		}
	}
	return nil
}

// portHolders returns the Services that hold a node port which o was refused,
// and are about to give it up.
func (w *PendingWork) portHolders(o *desired.Object, err error) []*unstructured.Unstructured {
	if !object.IsCore(o.Key, "Service") || !apierror.OnlyAllocated(err) {
		return nil
	}
	wanted := nodePorts(o.Body)
	uses := func(service *unstructured.Unstructured) bool {
		return service != nil && service.GetKind() == "Service" &&
			slices.ContainsFunc(nodePorts(service), func(port string) bool { return slices.Contains(wanted, port) })
	}
	holders := slices.DeleteFunc(slices.Clone(w.going), func(live *unstructured.Unstructured) bool { return !uses(live) })
	for _, other := range w.revision.Objects {
		if live := w.live[other.Key].Object; other.Key != o.Key && w.coming[other.Key] && uses(live) && !uses(other.Body) {
			holders = append(holders, live)
		}
	}
	return holders
}

func nodePorts(service *unstructured.Unstructured) (ports []string) {
	for _, port := range object.Items(service.Object, "spec", "ports") {
		if number := port["nodePort"]; number != nil {
			ports = append(ports, fmt.Sprint(number))
		}
	}
	return ports
}
