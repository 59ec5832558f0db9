// Package quota adds up what a plan asks of a namespace's ResourceQuotas. A dry
// run judges each write as if it were the only one, so writes that pass one by
// one can still be refused halfway.
package quota

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
)

// Usage is an amount of each resource, by the name that a quota has for it.
type Usage map[string]resource.Quantity

// A Demand is what a plan adds to the usage of one namespace.
type Demand struct {
	// Objects is charged for the plan's own writes, and Pods for the pods that
	// its Deployments and StatefulSets have once they are rolled out.
	Objects, Pods Usage
}

// NewDemand returns an empty Demand.
func NewDemand() Demand { return Demand{Usage{}, Usage{}} }

// Write adds a write that turns before, which may be nil, into after.
func (d Demand) Write(before, after *unstructured.Unstructured) {
	if before != nil {
		d.add(before, -1)
	}
	d.add(after, 1)
}

func (d Demand) add(obj *unstructured.Unstructured, factor int64) {
	d.Objects.add(usageOf(obj), factor)
	if key := bundle.KeyOf(obj); object.IsApps(key, "Deployment") || object.IsApps(key, "StatefulSet") {
		replicas, set := object.Field(obj.Object, "spec", "replicas").(int64)
		if !set {
			replicas = 1
		}
		d.Pods.add(usageOfPod(obj), factor*replicas)
	}
}

// Create adds an object that counts only towards object counts.
func (d Demand) Create(kind schema.GroupKind) { d.Objects.add(countOf(kind), 1) }

// Grows reports whether any quota could refuse the demand.
func (d Demand) Grows() bool {
	positive := func(amount resource.Quantity) bool { return amount.Sign() > 0 }
	return slices.ContainsFunc(slices.Collect(maps.Values(d.Objects)), positive) || slices.ContainsFunc(slices.Collect(maps.Values(d.Pods)), positive)
}

// Exceeds describes each limit of a live quota that has no room for u. Planned
// is the quota as the plan leaves it. One with scopes covers only some pods, and
// is not judged.
func (u Usage) Exceeds(live, planned *unstructured.Unstructured) (lines []string) {
	if object.Field(planned.Object, "spec", "scopes") != nil || object.Field(planned.Object, "spec", "scopeSelector") != nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(u)) {
		more := u[name]
		limit, limited := quantity(planned.Object, "spec", "hard", name)
		used, _ := quantity(live.Object, "status", "used", name)
		total := used.DeepCopy()
		if total.Add(more); limited && more.Sign() > 0 && total.Cmp(limit) > 0 {
			lines = append(lines, fmt.Sprintf("%s more of %s, with %s of %s used", &more, name, &used, &limit))
		}
	}
	return lines
}

func (u Usage) add(more Usage, factor int64) {
	for name, amount := range more {
		sum, scaled := u[name].DeepCopy(), amount.DeepCopy()
		scaled.Mul(factor)
		sum.Add(scaled)
		u[name] = sum
	}
}

func units(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

// countOf has to guess the kind's resource. An irregular plural matches no quota.
func countOf(kind schema.GroupKind) Usage {
	plural, _ := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
	u := Usage{"count/" + plural.GroupResource().String(): units(1)}
	if kind.Group == "" {
		u[plural.Resource] = units(1)
	}
	return u
}

func usageOf(obj *unstructured.Unstructured) Usage {
	key := bundle.KeyOf(obj)
	u := countOf(key.GroupKind())
	switch {
	case object.IsCore(key, "Pod"):
		return usageOfPod(obj)
	case object.IsCore(key, "PersistentVolumeClaim"):
		u["requests.storage"], _ = quantity(obj.Object, "spec", "resources", "requests", "storage")
		if class := object.Text(obj.Object, "spec", "storageClassName"); class != "" {
			for _, name := range []string{"requests.storage", "persistentvolumeclaims"} {
				u[class+".storageclass.storage.k8s.io/"+name] = u[name]
			}
		}
	case object.IsCore(key, "Service"):
		kind := object.Text(obj.Object, "spec", "type")
		if kind == "LoadBalancer" {
			u["services.loadbalancers"] = units(1)
		}
		if kind == "NodePort" || kind == "LoadBalancer" && object.Field(obj.Object, "spec", "allocateLoadBalancerNodePorts") != false {
			u["services.nodeports"] = units(len(object.Items(obj.Object, "spec", "ports")))
		}
	}
	return u
}

// usageOfPod is the least that a Pod, or one pod of a workload, is charged.
func usageOfPod(obj *unstructured.Unstructured) Usage {
	u := countOf(schema.GroupKind{Kind: "Pod"})
	for _, container := range object.Items(workload.PodSpec(obj), "containers") {
		for _, side := range []string{"requests", "limits"} {
			amounts, _ := object.Field(container, "resources", side).(map[string]any)
			for name := range amounts {
				amount, _ := quantity(amounts, name)
				u.add(Usage{side + "." + name: amount}, 1)
				if side == "requests" && !strings.Contains(name, "/") {
					u.add(Usage{name: amount}, 1)
				}
			}
		}
	}
	return u
}

func quantity(fields map[string]any, path ...string) (_ resource.Quantity, ok bool) {
	amount, err := resource.ParseQuantity(fmt.Sprint(object.Field(fields, path...)))
	return amount, err == nil
}
