package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/observed"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// Earlier is the pending work of the releases that go before the one being
// planned. The zero value is no work. It is never modified.
type Earlier struct {
	objects map[bundle.Key]earlierObject
	defined desired.Definitions
	// startsPods names a release whose workloads or hooks may add APIs of their own.
	startsPods string
	// deleted has the live objects that a plan deletes.
	deleted map[types.UID]bool
}

type earlierObject struct {
	release string
	// op is empty for an object that is already as desired. body is nil for one that
	// will be deleted.
	op    safety.Op
	body  *unstructured.Unstructured
	owned bool
}

func (o earlierObject) written() bool { return o.op != "" && o.body != nil }

// Planned returns the work of a plan that has not begun.
func Planned(plan *safety.Plan, rev *desired.Revision, namespaces []*desired.Object, live observed.Objects) Earlier {
	ops, deleted := map[bundle.Key]safety.Op{}, map[bundle.Key]bool{}
	for _, c := range plan.Changes {
		if c.Op != safety.OpNone {
			ops[c.Object] = c.Op
		}
		if c.Op == safety.OpDelete {
			deleted[c.Object] = true
		}
	}
	e := earlierOf(plan.Namespace+"/"+plan.Name, rev, namespaces, ops)
	e.deleted = live.UIDs(deleted)
	return e
}

// UnderWay returns the work that is left of the current operation, whose revision is rev.
func UnderWay(release desired.Release, s *state.State, rev *desired.Revision) Earlier {
	ops := map[bundle.Key]safety.Op{}
	for _, e := range s.With(state.Dropped) {
		ops[e.Key] = safety.OpDelete
	}
	for _, o := range rev.CRDs {
		ops[o.Key] = safety.OpUpdate
	}
	for _, o := range rev.Objects {
		if e := s.Entry(o.Key); e == nil || e.UID == "" {
			ops[o.Key] = safety.OpCreate
		} else if e.Verdict.Desired != o.Digest {
			ops[o.Key] = safety.OpUpdate
		}
	}
	return earlierOf(release.Namespace+"/"+release.Name, rev, nil, ops)
}

func earlierOf(release string, rev *desired.Revision, namespaces []*desired.Object, ops map[bundle.Key]safety.Op) Earlier {
	e, owned := Earlier{objects: map[bundle.Key]earlierObject{}, defined: rev.Defined}, desired.Keys(rev.Objects)
	for key, op := range ops {
		if op == safety.OpDelete {
			e.objects[key] = earlierObject{release: release, op: op}
		}
	}
	for _, h := range rev.Hooks {
		if h.RunsPods() && !slices.Equal(h.Events, []bundle.HookEvent{bundle.Test}) {
			e.startsPods = release
		}
	}
	for _, o := range slices.Concat(namespaces, rev.CRDs, rev.Objects) {
		e.objects[o.Key] = earlierObject{release, ops[o.Key], o.Body, owned[o.Key]}
		if workload.PodSpec(o.Body) != nil {
			e.startsPods = release
		}
	}
	return e
}

// Then returns the work of e followed by that of next.
func (e Earlier) Then(next Earlier) Earlier {
	both := Earlier{map[bundle.Key]earlierObject{}, desired.Definitions{}, cmp.Or(next.startsPods, e.startsPods), map[types.UID]bool{}}
	for _, each := range []Earlier{e, next} {
		for key, o := range each.objects {
			if _, known := both.objects[key]; !known || o.op != "" {
				both.objects[key] = o
			}
		}
		maps.Copy(both.defined, each.defined)
		maps.Copy(both.deleted, each.deleted)
	}
	return both
}

// Defined returns the kinds that the earlier releases define.
func (e Earlier) Defined() desired.Definitions { return e.defined }

// Deleted returns the live objects that they delete, in no order.
func (e Earlier) Deleted() []types.UID { return slices.Collect(maps.Keys(e.deleted)) }

// Bodies returns their objects, in no order.
func (e Earlier) Bodies() (bodies []*unstructured.Unstructured) {
	for _, o := range e.objects {
		if o.body != nil {
			bodies = append(bodies, o.body)
		}
	}
	return bodies
}

// Creates reports whether an earlier release will create the object.
func (e Earlier) Creates(key bundle.Key) bool { return e.objects[key].op == safety.OpCreate }

func (e Earlier) deletes(key bundle.Key) bool { return e.objects[key].op == safety.OpDelete }

// Lookup adjusts the result of a template's lookup to what it will be after the earlier work.
func (e Earlier) Lookup(live []*unstructured.Unstructured, kind schema.GroupKind, namespace, name string) []*unstructured.Unstructured {
	if len(e.objects) == 0 {
		return live
	}
	found := map[bundle.Key]*unstructured.Unstructured{}
	for _, obj := range live {
		found[bundle.KeyOf(obj)] = obj
	}
	for key, o := range e.objects {
		switch asked := key.GroupKind() == kind && (name == "" || key.Name == name) && (namespace == "" || key.Namespace == "" || key.Namespace == namespace); {
		case !asked, o.op == "":
		case o.body == nil:
			delete(found, key)
		case found[key] == nil:
			found[key] = o.body.DeepCopy()
		default:
			found[key] = found[key].DeepCopy()
			valuetree.Overlay(found[key].Object, o.body.DeepCopy().Object)
		}
	}
	var answer []*unstructured.Unstructured
	for _, key := range slices.SortedFunc(maps.Keys(found), bundle.Key.Compare) {
		answer = append(answer, found[key])
	}
	return answer
}

// tooEarly is [PendingWork.TooEarly] for the work of the earlier releases.
// Unserved says that neither the cluster nor the object's own release serves its kind.
func (e Earlier) tooEarly(o *desired.Object, unserved bool) string {
	def, defined := e.defined[o.GroupKind()]
	crd, namespace := e.objects[def.CRD], bundle.Key{Kind: "Namespace", Name: o.Namespace}
	switch {
	case e.deletes(o.Key):
		return fmt.Sprintf("release %s deletes it first", e.objects[o.Key].release)
	case slices.Contains(def.Versions, o.Version) && (crd.written() || unserved):
		return "its CRD comes from release " + crd.release
	case unserved && e.objects[apiServiceOf(o)].body != nil:
		return "its API comes from release " + e.objects[apiServiceOf(o)].release
	case unserved && !defined && e.startsPods != "":
		return fmt.Sprintf("its kind is not served, unless the pods of release %s add it", e.startsPods)
	case !unserved && e.Creates(namespace):
		return "its namespace comes from release " + e.objects[namespace].release
	}
	return ""
}

// retires names the release whose CRD stops serving an object's version, or returns "".
func (e Earlier) retires(o *desired.Object) string {
	if def, defined := e.defined[o.GroupKind()]; defined && e.objects[def.CRD].written() && !slices.Contains(def.Versions, o.Version) {
		return e.objects[def.CRD].release
	}
	return ""
}

// deferralReason is [PendingWork.DeferralReason] for the work of the earlier releases.
func (e Earlier) deferralReason(o *desired.Object, err error) string {
	lacking := apierrors.IsForbidden(err) || apierrors.IsNotFound(err)
	for _, key := range slices.SortedFunc(maps.Keys(e.objects), bundle.Key.Compare) {
		if other := e.objects[key]; configures(other.body, err) {
			return fmt.Sprintf("the webhook of release %s does not answer yet", other.release)
		}
	}
	for _, key := range prerequisites(o) {
		if other := e.objects[key]; lacking && other.written() {
			return fmt.Sprintf("it needs %s, which comes from release %s", key, other.release)
		}
	}
	return ""
}

// Collisions returns a problem for each object that both e and another release
// would create. If the other release goes first, that includes a namespace that it
// creates without owning it.
func (e Earlier) Collisions(other Earlier, goesFirst bool) (problems []safety.Problem) {
	for _, key := range slices.SortedFunc(maps.Keys(e.objects), bundle.Key.Compare) {
		if rival := other.objects[key]; e.objects[key].owned && e.Creates(key) && other.Creates(key) && (rival.owned || goesFirst) {
			problems = append(problems, safety.Problem{Object: key, Reason: safety.ProblemOwnership, Message: fmt.Sprintf("release %s creates it too", rival.release)})
		}
	}
	return problems
}

func apiServiceOf(o *desired.Object) bundle.Key {
	return bundle.Key{Group: "apiregistration.k8s.io", Kind: "APIService", Name: o.Version + "." + o.Group}
}
