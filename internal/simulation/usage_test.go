package simulation

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

const claimKind = "PersistentVolumeClaim"

var (
	// neighbours are workloads from outside the release that name some of its objects.
	neighbours = []deploy.Ref{
		deploytest.Ref("apps/v1", "Deployment", namespace, "neighbour"),
		deploytest.Ref("v1", "Pod", namespace, "neighbour"),
	}
	// ownedClaim is one that an operator makes for an object of the release.
	ownedClaim = deploytest.Ref("v1", claimKind, namespace, "owned")

	// readable are the parts that the release's Deployment can name, besides a claim.
	readable = []string{"a", "account", "b", "secret"}
	// mountable are those that a neighbour can name.
	mountable = []string{"a", "account", "b", "c", "data", "secret"}
)

// namedBy returns what the pods of a workload need, or nothing if it is gone or going.
func namedBy(workload *unstructured.Unstructured) (keys []bundle.Key) {
	if !present(workload) {
		return nil
	}
	pod := workload
	if template, ok := field(workload, "spec", "template").(map[string]any); ok {
		pod = &unstructured.Unstructured{Object: template}
	}
	add := func(kind, name string) {
		if name != "" {
			keys = append(keys, bundle.Key{Kind: kind, Namespace: namespace, Name: name})
		}
	}
	add("ServiceAccount", text(pod, "spec", "serviceAccountName"))
	volumes, _ := field(pod, "spec", "volumes").([]any)
	for _, fields := range volumes {
		volume := &unstructured.Unstructured{Object: fields.(map[string]any)}
		add("ConfigMap", text(volume, "configMap", "name"))
		add("Secret", text(volume, "secret", "secretName"))
		add(claimKind, text(volume, "persistentVolumeClaim", "claimName"))
	}
	return keys
}

func (m *model) namedByNeighbour() (keys []bundle.Key) {
	for _, ref := range neighbours {
		keys = append(keys, namedBy(m.live[ref.Key])...)
	}
	return keys
}

func (m *model) inUse(key bundle.Key) bool {
	return slices.Contains(m.namedByNeighbour(), key) || slices.Contains(namedBy(m.live[objects["web"].Key]), key)
}

// claimOwner returns the owner of the operator's claim, or zero.
func (m *model) claimOwner() bundle.Key {
	if claim := m.live[ownedClaim.Key]; present(claim) && len(claim.GetOwnerReferences()) > 0 {
		return objects[claim.GetOwnerReferences()[0].Name].Key
	}
	return bundle.Key{}
}

// missedNeighbour reports whether a neighbour may have come to name an object in
// the middle of a round of deletions, for which workloads are listed only once.
func (c *call) missedNeighbour(key bundle.Key) bool {
	deleting := slices.ContainsFunc(c.sent[:len(c.sent)-1], func(sent deploytest.Call) bool { return sent.Verb == deploytest.Delete })
	return c.overtaken && deleting && !slices.Contains((&model{live: c.found}).namedByNeighbour(), key)
}

// checkUnused fails the deletion of what a workload needs, or of the owner of a
// claim. Before is the cluster as the deletion found it.
func (w *world) checkUnused(c *call, key bundle.Key, before *model) {
	switch {
	case slices.Contains(w.namedByNeighbour(), key) && c.missedNeighbour(key):
	case slices.Contains(w.namedByNeighbour(), key):
		w.fail(neighboursNeedsStay, "%s was deleted", key)
	case c.inFlight: // the rest may have changed since it was decided
	case w.inUse(key) && !c.behindHelm:
		w.fail(ownNeedsStay, "%s was deleted", key)
	case before.claimOwner() == key && !w.mayDelete(key):
		w.fail(ownerStays, "%s was deleted", key)
	}
}

// noteRetained tells the model whether an object is retained for good, or only while it is in use.
func (w *world) noteRetained(e deploy.Event) {
	w.note(partOf(e.Object), func(f *facts) {
		f.letGo, f.awaitsPruning = true, e.Phase != safety.CleaningUp && strings.HasSuffix(e.Message, "still uses it")
	})
}

// noteProtection excuses from pruning what the gate may now retain for good.
func (m *model) noteProtection() {
	for part, f := range m.parts {
		key := objects[part].Key
		if f.awaitsPruning && ((m.protected(key) || m.claimOwner() == key) && !m.mayDelete(key) || m.uninstalling) {
			m.note(part, func(f *facts) { f.awaitsPruning = false })
		}
	}
}

// forgetInventory excuses from pruning all that the release has lost track of.
func (m *model) forgetInventory() {
	for part := range m.parts {
		m.note(part, func(f *facts) { f.awaitsPruning = false })
	}
}

// checkPruned fails if an object that was retained for its users has outlasted them.
func (w *world) checkPruned() {
	for _, part := range objectParts {
		key, f := objects[part].Key, w.parts[part]
		if obj := w.live[key]; f.awaitsPruning && !f.stray && present(obj) && ours(obj) && annotation(obj, keepAnnotation) != "keep" && !w.inUse(key) {
			w.fail(unusedIsPruned, "%s is still there", key)
		}
	}
}

// moveIn replaces the neighbour with a workload that names other parts.
func (w *world) moveIn(ref deploy.Ref, parts []string) {
	w.moveOut()
	w.logf("an outsider creates %s, which names %v", ref.Key, parts)
	w.outside(func() { check(w.cluster.Seed(newNeighbour(ref, parts))) })
}

func (w *world) moveOut() {
	for _, ref := range neighbours {
		if w.live[ref.Key] != nil {
			w.logf("an outsider deletes %s", ref.Key)
			w.outside(func() { check(w.cluster.Remove(ref)) })
		}
	}
}

func newNeighbour(ref deploy.Ref, parts []string) *unstructured.Unstructured {
	type fields = map[string]any
	spec, volumes := fields{"containers": []any{fields{"name": "app", "image": hangs}}}, []any{}
	for _, part := range parts {
		switch part {
		case "account":
			spec["serviceAccountName"] = part
		case "secret":
			volumes = append(volumes, fields{"name": part, "secret": fields{"secretName": part}})
		case "data":
			volumes = append(volumes, fields{"name": part, "persistentVolumeClaim": fields{"claimName": part}})
		default:
			volumes = append(volumes, fields{"name": part, "configMap": fields{"name": part}})
		}
	}
	spec["volumes"] = volumes
	obj, labels := newObject(ref), fields{"app": ref.Name}
	if obj.Object["spec"] = spec; ref.Kind != "Pod" {
		obj.Object["spec"] = fields{"selector": fields{"matchLabels": labels}, "template": fields{"metadata": fields{"labels": labels}, "spec": spec}}
	}
	return obj
}

// provision has an operator make a claim that a part's object owns.
func (w *world) provision(part string) {
	owner := w.live[objects[part].Key]
	if !present(owner) || w.live[ownedClaim.Key] != nil {
		return
	}
	w.logf("an operator creates a claim that %s owns", objects[part].Key)
	claim := newObject(ownedClaim)
	claim.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID()}})
	claim.Object["spec"] = map[string]any{"accessModes": []any{"ReadWriteOnce"}, "resources": map[string]any{"requests": map[string]any{"storage": "1Gi"}}}
	w.outside(func() { check(w.cluster.Seed(claim)) })
	w.noteProtection()
}

// changeDependents changes what depends on the release. It does so only between
// calls, since no deletion can be made on condition of another object.
func (s *simulation) changeDependents() {
	switch s.IntN(5) {
	case 0, 1:
		s.moveIn(pick(s.dice, neighbours...), s.some(2, mountable))
	case 2:
		s.moveOut()
	default:
		s.provision(pick(s.dice, "widget", "widget", "web", "service", "a"))
	}
}
