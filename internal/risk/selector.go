package risk

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/safety"
)

// emptiedSelectors finds the Services that select some of the release's pods, and would select none.
func emptiedSelectors(c Change) (losses []Loss) {
	before, after := podsOf(c.Live), podsOf(c.Planned)
	for key, live := range c.Live.sorted() {
		planned := c.Planned[key]
		if object.IsCore(key, "Service") && planned != nil && child(planned.Object, "spec", "selector") != nil &&
			before.selectedBy(live) && !after.selectedBy(planned) {
			losses = append(losses, lossf(safety.RiskRoute, key, "selector", "selects none of the release's pods any more"))
		}
	}
	return losses
}

// A label is one that pods have, or that a Service selects, in a namespace.
type label struct{ namespace, name, value string }

func labelsAt(obj *unstructured.Unstructured, path ...string) (labels []label) {
	for name, value := range child(obj.Object, path...) {
		text, _ := value.(string)
		labels = append(labels, label{obj.GetNamespace(), name, text})
	}
	return labels
}

// pods has all the labels of each workload's pods, under each one of them. Comparing
// every Service with every workload would take seconds for a large release.
type pods map[label][][]label

func podsOf(objects Objects) pods {
	index := pods{}
	for key, obj := range objects {
		if workload.PodSpec(obj) == nil {
			continue
		}
		labels := labelsAt(obj, "spec", "template", "metadata", "labels")
		if key.Kind == "Pod" {
			labels = labelsAt(obj, "metadata", "labels")
		}
		for _, l := range labels {
			index[l] = append(index[l], labels)
		}
	}
	return index
}

func (p pods) selectedBy(service *unstructured.Unstructured) bool {
	selector := labelsAt(service, "spec", "selector")
	if len(selector) == 0 {
		return false
	}
	rarest := slices.MinFunc(selector, func(a, b label) int { return len(p[a]) - len(p[b]) })
	return slices.ContainsFunc(p[rarest], func(labels []label) bool {
		return !slices.ContainsFunc(selector, func(l label) bool { return !slices.Contains(labels, l) })
	})
}
