package risk

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// Replicas is the subject of a loss that a lower number of replicas causes.
const Replicas = "replicas"

// runsOnce reports whether an object is a Job, which charts routinely add and drop.
func runsOnce(key bundle.Key) bool { return object.IsJob(key) }

func replicas(obj *unstructured.Unstructured) (n int64, set bool) {
	return number(object.Field(obj.Object, "spec", "replicas"))
}

// containerOf returns the container of a name in a workload's pods, or nil.
func containerOf(obj *unstructured.Unstructured, name string) map[string]any {
	for _, container := range object.Items(workload.PodSpec(obj), "containers") {
		if container["name"] == name {
			return container
		}
	}
	return nil
}

// lostCapacity finds the workloads that are dropped, or go to zero.
func lostCapacity(c Change) (losses []Loss) {
	for key, live := range c.Live.sorted() {
		if from, set := replicas(live); workload.PodSpec(live) == nil || runsOnce(key) || set && from == 0 {
			continue
		}
		if c.deleted(key) {
			losses = append(losses, lossf(safety.RiskCapacity, key, "", "is dropped"))
		} else if planned := c.Planned[key]; planned != nil {
			if to, set := replicas(planned); set && to == 0 {
				losses = append(losses, lossf(safety.RiskCapacity, key, "", "goes to zero replicas"))
			}
		}
	}
	return losses
}

// NewReferences returns the objects from outside the release that pods come to need.
func (c Change) NewReferences() []bundle.Key {
	keys := map[bundle.Key]bool{}
	for key := range c.Planned {
		for _, needed := range c.newReferences(key) {
			keys[needed] = true
		}
	}
	return slices.SortedFunc(maps.Keys(keys), bundle.Key.Compare)
}

func (c Change) newReferences(key bundle.Key) (keys []bundle.Key) {
	live, planned := c.Live[key], c.Planned[key]
	if live == planned {
		return nil
	}
	for _, ref := range workload.References(planned) {
		known := c.Planned[ref.Key] != nil || c.Retained[ref.Key] || ref.Use == workload.Account && ref.Name == "default"
		if !ref.Optional && !known && (live == nil || !workload.Names(live, ref.Key)) && !c.Planned.provides(ref.Key) {
			keys = append(keys, ref.Key)
		}
	}
	return keys
}

// danglingReferences finds the pods that come to need an object that will not exist.
func danglingReferences(c Change) (losses []Loss) {
	for key := range c.Planned.sorted() {
		for _, needed := range c.newReferences(key) {
			if c.Absent[needed] {
				loss := lossf(safety.RiskReference, key, needed.Kind+" "+needed.Name, "comes to need %s %s, which does not exist", needed.Kind, needed.Name)
				loss.Value = needed.Name
				losses = append(losses, loss)
			}
		}
	}
	return losses
}
