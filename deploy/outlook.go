package deploy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/render/bundle"
)

// An outlook is the work that an action still has before it. It tells a
// request that will succeed once that work is done from one that never will.
type outlook struct {
	target *target
	live   map[bundle.Key]sighting
	// coming has the objects and hooks that are yet to be created or changed.
	coming map[bundle.Key]bool
	// going has the live objects that are yet to be pruned.
	going []*unstructured.Unstructured
	// hooksFirst is set while hooks are yet to run before the objects are
	// applied, and jobsFirst if one of them is a Job or a Pod.
	hooksFirst, jobsFirst bool
}

// outlook needs the target's objects and the dropped ones to have been read.
func (r *run) outlook(t *target, hooksFirst []*hook) *outlook {
	o := &outlook{target: t, live: r.live, coming: map[bundle.Key]bool{}, hooksFirst: len(hooksFirst) > 0}
	inventory, wanted := r.state.index(), keysOf(t.objects)
	for _, obj := range t.objects {
		if e := inventory[obj.Key]; r.live[obj.Key].absent() || e == nil || e.Verdict.Desired != obj.digest {
			o.coming[obj.Key] = true
		}
	}
	for _, h := range hooksFirst {
		o.coming[h.Key], o.jobsFirst = true, o.jobsFirst || h.runs()
	}
	for _, e := range r.state.entries(current, dropped, overdue) {
		if live := r.live[e.Key].object; live != nil && !wanted[e.Key] {
			o.going = append(o.going, live)
		}
	}
	return o
}

func (o *outlook) creates(key bundle.Key) bool { return o.coming[key] && o.live[key].object == nil }

// blocker says why it is too early to ask the server about an object, or "".
func (o *outlook) blocker(obj *object, discovery *Discovery) string {
	def, defined := o.target.defined[obj.GroupKind()]
	aggregator := bundle.Key{Group: "apiregistration.k8s.io", Kind: "APIService", Name: obj.Version + "." + obj.Group}
	switch {
	case obj.Namespace != "" && o.creates(coreRef("Namespace", "", obj.Namespace).Key):
		return "its namespace comes from this plan"
	case defined && o.coming[def.by] && slices.Contains(def.Versions, obj.Version):
		return "its CRD comes from this plan"
	case !discovery.serves(obj.Ref) && slices.ContainsFunc(o.target.objects, func(other *object) bool { return other.Key == aggregator }):
		return "its API comes from this release"
	}
	return ""
}

// excuse says why a refusal will pass, or "".
func (o *outlook) excuse(obj *object, err error) string {
	switch message := err.Error(); {
	case o.ownWebhook(message):
		return "the release's own webhook does not answer"
	case meta.IsNoMatchError(err), apierrors.IsNotFound(err) && obj.Group != rbac, apierrors.IsMethodNotSupported(err):
		if def, ok := o.target.defined[obj.GroupKind()]; ok && slices.Contains(def.Versions, obj.Version) && !namespaceMissing(err) {
			return "its CRD is not yet served"
		}
	case apierrors.IsInvalid(err) && len(o.portHolders(obj, err)) > 0:
		return "this plan frees its node port"
	case apierrors.IsForbidden(err) && strings.Contains(message, "exceeded quota"):
		if o.changes("ResourceQuota") {
			return "this plan changes the quota"
		}
	case apierrors.IsForbidden(err), apierrors.IsNotFound(err):
		for _, key := range prerequisites(obj) {
			if o.coming[key] && (key.Group == rbac || o.creates(key)) {
				return fmt.Sprintf("it needs %s, which comes from this plan", key)
			}
		}
	}
	return ""
}

func (o *outlook) changes(kind string) bool {
	for key := range o.coming {
		if key.Kind == kind && !o.creates(key) {
			return true
		}
	}
	return false
}

const rbac = "rbac.authorization.k8s.io"

// prerequisites returns the objects that admission looks up on obj's behalf.
func prerequisites(obj *object) []bundle.Key {
	switch {
	case obj.Group == rbac && strings.HasSuffix(obj.Kind, "Binding"):
		role := bundle.Key{Group: rbac, Kind: text(obj.body, "roleRef", "kind"), Name: text(obj.body, "roleRef", "name")}
		if role.Kind == "Role" {
			role.Namespace = obj.Namespace
		}
		return []bundle.Key{role}
	case isCore(obj.Key, "Pod"):
		return []bundle.Key{
			{Kind: "ServiceAccount", Namespace: obj.Namespace, Name: text(obj.body, "spec", "serviceAccountName")},
			{Kind: "ServiceAccount", Namespace: obj.Namespace, Name: text(obj.body, "spec", "serviceAccount")},
			{Group: "scheduling.k8s.io", Kind: "PriorityClass", Name: text(obj.body, "spec", "priorityClassName")},
			{Group: "node.k8s.io", Kind: "RuntimeClass", Name: text(obj.body, "spec", "runtimeClassName")},
		}
	}
	return nil
}

func namespaceMissing(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && status.Status().Details != nil && status.Status().Details.Kind == "namespaces"
}

// The server gives a webhook's failure or denial no reason of its own, so its
// wording is all there is to go by. The tests pin it against a real server.

func denied(err error) bool {
	return err != nil && strings.Contains(err.Error(), "admission webhook") && strings.Contains(err.Error(), "denied the request")
}

func (o *outlook) ownWebhook(message string) bool {
	for kind := range o.target.defined {
		if strings.Contains(message, "conversion webhook for "+kind.Group+"/") && strings.Contains(message, "Kind="+kind.Kind+" ") {
			return true
		}
	}
	if !strings.Contains(message, "failed calling webhook") {
		return false
	}
	return len(o.failingWebhooks(message)) > 0 || slices.ContainsFunc(o.target.objects, func(obj *object) bool {
		return hasWebhook(obj.body, message) || hasWebhook(o.live[obj.Key].object, message)
	})
}

// failingWebhooks returns the dropped configurations that a failure names.
func (o *outlook) failingWebhooks(message string) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(o.going), func(live *unstructured.Unstructured) bool { return !hasWebhook(live, message) })
}

func hasWebhook(obj *unstructured.Unstructured, message string) bool {
	return obj != nil && slices.ContainsFunc(items(obj.Object, "webhooks"), func(webhook map[string]any) bool {
		return strings.Contains(message, fmt.Sprintf("failed calling webhook %q", textIn(webhook, "name")))
	})
}

// portHolders returns the Services that hold a node port which obj was refused,
// and are about to give it up.
func (o *outlook) portHolders(obj *object, err error) []*unstructured.Unstructured {
	if !isCore(obj.Key, "Service") || !onlyTaken(err) {
		return nil
	}
	wanted := nodePorts(obj.body)
	holds := func(service *unstructured.Unstructured) bool {
		return service != nil && service.GetKind() == "Service" && overlap(nodePorts(service), wanted)
	}
	holders := slices.DeleteFunc(slices.Clone(o.going), func(live *unstructured.Unstructured) bool { return !holds(live) })
	for _, other := range o.target.objects {
		if live := o.live[other.Key].object; other != obj && o.coming[other.Key] && holds(live) && !holds(other.body) {
			holders = append(holders, live)
		}
	}
	return holders
}

func nodePorts(service *unstructured.Unstructured) []string {
	var ports []string
	for _, port := range items(service.Object, "spec", "ports") {
		if number := port["nodePort"]; number != nil {
			ports = append(ports, fmt.Sprint(number))
		}
	}
	return ports
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}
