package deploytest

import (
	"maps"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/safehelm/safehelm/render/bundle"
)

// react does, before the write returns, what a cluster's controllers would do
// soon after it. The writer's copy is stale from then on, as it would be.
func (w *write) react(obj *stored) {
	switch sync := w.controllerManager().controllerOf(obj.key.GroupKind()); {
	case w.seededStatus:
		w.follow(obj, Pending)
	case sync != nil:
		// Only the object's own controller is this quick. The rest waits for the clock.
		if !w.byController && obj.key.GroupKind() != podKind && !obj.terminating() {
			sync(obj)
		}
	case w.old == nil || w.old.GetGeneration() != obj.GetGeneration() || obj.GetGeneration() == 0:
		w.run(obj)
	}
	w.collect(obj.key, "")
	w.finalize(obj.key)
	if w.old != nil {
		w.finalizeOwners(w.old)
	}
	if w.controllers && obj.key.Namespace != "" {
		for _, quota := range w.selected(quotaKind, obj.key.Namespace, nil) {
			w.controllerManager().syncQuota(quota)
		}
	}
}

// outcomeOf returns what the test has said of a workload.
func (s *server) outcomeOf(workload *stored) Outcome {
	outcome, set := s.outcomes[workload.key]
	if !set && s.policy != nil {
		s.unlocked(func() { outcome = s.policy(workload.DeepCopy()) })
	}
	return outcome
}

// reconsider applies outcomes that have changed to the objects.
func (s *server) reconsider(objects ...*stored) {
	for _, obj := range objects {
		if s.find(obj.key) != nil && s.controllerManager().controllerOf(obj.key.GroupKind()) == nil {
			s.run(s.find(obj.key))
		}
	}
	s.settled = 0
	s.controllerManager().settle()
}

// run gives obj the status of its outcome.
func (s *server) run(obj *stored) {
	status, workload := controller(obj.key.GroupKind())
	if status == nil || obj.terminating() {
		return
	}
	outcome := s.outcomes[obj.key]
	if workload {
		outcome = s.outcomeOf(obj)
	}
	if !finished(obj) {
		if fields := status(obj, outcome, timestamp(s.now)); fields != nil {
			obj = s.setStatus(obj, fields)
		}
	}
	s.follow(obj, outcome)
}

// follow does what follows from the status of obj.
func (s *server) follow(obj *stored, outcome Outcome) {
	switch obj.key.GroupKind() {
	case jobKind:
		s.runJob(obj, outcome)
	case crdKind:
		if hasCondition(obj, "Established") {
			s.establish(obj)
		}
	}
}

// setStatus writes the status subresource. No other write can own a field of
// it, so its entry is made without the cost of a field manager.
func (s *server) setStatus(obj *stored, status map[string]any) *stored {
	if reflect.DeepEqual(withoutTimes(obj.Object["status"]), withoutTimes(status)) {
		return obj
	}
	owned := map[string]struct{}{}
	for name := range status {
		owned["f:"+name] = struct{}{}
	}
	raw, _ := json.Marshal(map[string]any{"f:status": owned})
	next := obj.edit()
	next.Object["status"] = status
	if len(obj.entries) > 0 {
		entries := slices.DeleteFunc(slices.Clone(obj.entries), func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "status" })
		next.setEntries(append(entries, metav1.ManagedFieldsEntry{
			Manager: "kube-controller-manager", Operation: metav1.ManagedFieldsOperationUpdate, Subresource: "status", APIVersion: obj.GetAPIVersion(),
			Time: &metav1.Time{Time: s.now.Truncate(time.Second)}, FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(string(raw)),
		}))
	}
	s.put(next)
	return next
}

// withoutTimes lets a status that says nothing new be left as it is.
func withoutTimes(status any) any {
	fields, _ := status.(map[string]any)
	conditions, _ := fields["conditions"].([]any)
	if len(conditions) == 0 {
		return status
	}
	fields, conditions = maps.Clone(fields), slices.Clone(conditions)
	for i, item := range conditions {
		if c, ok := item.(map[string]any); ok {
			c = maps.Clone(c)
			delete(c, "lastTransitionTime")
			delete(c, "lastUpdateTime")
			delete(c, "lastProbeTime")
			conditions[i] = c
		}
	}
	fields["conditions"] = conditions
	return fields
}

// runJob keeps one Pod for the Job, and starts the count to its expiry.
func (s *server) runJob(job *stored, outcome Outcome) {
	switch {
	case hasCondition(job, "Complete"):
		outcome = Ready
	case hasCondition(job, "Failed"):
		outcome = Failed
	case hasCondition(job, "Suspended"):
		return
	}
	pod := s.podOf(job)
	if !finished(pod) {
		s.setStatus(pod, podStatus(pod, outcome, timestamp(s.now)))
	}
	s.scheduleExpiry(job)
}

func (s *server) scheduleExpiry(job *stored) {
	delete(s.expiries, job.key)
	if ttl, ok := at(job.Object, "spec", "ttlSecondsAfterFinished").(int64); ok && finished(job) {
		conditions := at(job.Object, "status", "conditions").([]any)
		text, _ := at(conditions[len(conditions)-1], "lastTransitionTime").(string)
		ended, _ := time.Parse(time.RFC3339, text)
		s.expiries[job.key] = ended.Add(time.Duration(ttl) * time.Second)
		s.expire()
	}
}

func (s *server) podOf(job *stored) *stored {
	for _, key := range s.dependents[job.GetUID()] {
		if key.GroupKind() == podKind {
			return s.find(key)
		}
	}
	key := bundle.Key{Kind: podKind.Kind, Namespace: job.key.Namespace, Name: job.key.Name + "-"}
	key.Name = s.newName(key, false)
	pod := &stored{key: key, Unstructured: &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Pod", "spec": at(job.Object, "spec", "template", "spec"),
		"metadata": map[string]any{
			"name": key.Name, "namespace": key.Namespace, "uid": string(s.newUID(key, false)), "generation": int64(1),
			"creationTimestamp": timestamp(s.now), "labels": at(job.Object, "spec", "template", "metadata", "labels"),
		},
	}}}
	pod.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(job, job.GroupVersionKind())})
	s.put(pod)
	return pod
}

// jobOf returns the Job that made a Pod.
func jobOf(pod *stored) (bundle.Key, bool) {
	owner := metav1.GetControllerOf(pod)
	if owner == nil || owner.Kind != jobKind.Kind {
		return bundle.Key{}, false
	}
	return bundle.Key{Group: jobKind.Group, Kind: jobKind.Kind, Namespace: pod.key.Namespace, Name: owner.Name}, true
}

func (s *server) expire() {
	for _, key := range slices.SortedFunc(maps.Keys(s.expiries), bundle.Key.Compare) {
		if expiry, ok := s.expiries[key]; ok && !expiry.After(s.now) {
			s.remove(key, metav1.DeletePropagationForeground)
		}
	}
}

func definedKind(crd *stored) schema.GroupKind {
	group, _ := at(crd.Object, "spec", "group").(string)
	name, _ := at(crd.Object, "spec", "names", "kind").(string)
	return schema.GroupKind{Group: group, Kind: name}
}

// definitionOf returns the CRD of a custom kind, or nil.
func (s *server) definitionOf(k *kind) *stored {
	if k == nil || k.custom == nil {
		return nil
	}
	return s.find(bundle.Key{Group: crdKind.Group, Kind: crdKind.Kind, Name: k.plural + "." + k.Group})
}

// establish serves a CRD's kind, unless something else has that name.
func (s *server) establish(crd *stored) {
	k, err := customKind(crd.Object["spec"])
	if err != nil {
		return // the write was refused for this
	}
	if served := s.catalog.kinds[k.GroupKind]; served == nil || served != k && served.custom != nil && served.plural == k.plural {
		s.catalog = s.catalog.with(func(c *catalog) { c.kinds[k.GroupKind] = k })
	}
}

func (s *server) withdraw(gk schema.GroupKind) {
	if k := s.catalog.kinds[gk]; k != nil && k.custom != nil {
		s.catalog = s.catalog.with(func(c *catalog) { delete(c.kinds, gk) })
	}
}
