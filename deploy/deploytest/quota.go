package deploytest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/safehelm/safehelm/render/bundle"
)

// admitBuiltin is the server's own ServiceAccount and ResourceQuota admission.
func (w *write) admitBuiltin(next *stored) error {
	if !w.controllers || w.verb == "" && !w.byController || !w.kind.is(namespaced) {
		return nil
	}
	if err := cmp.Or(w.checkAccount(next), w.checkQuotas(next)); err != nil {
		// Without its generated suffix, a controller that tries again gets the same words, and settles.
		return apierrors.NewForbidden(w.kind.resource(), cmp.Or(next.GetGenerateName(), next.key.Name), err)
	}
	return nil
}

func (w *write) checkAccount(pod *stored) error {
	if w.old != nil || pod.key.GroupKind() != podKind {
		return nil
	}
	name, _ := at(pod.Object, "spec", "serviceAccountName").(string)
	account := bundle.Key{Kind: "ServiceAccount", Namespace: pod.key.Namespace, Name: cmp.Or(name, "default")}
	if w.find(account) == nil {
		return fmt.Errorf("error looking up service account %s/%s: serviceaccount %[2]q not found", account.Namespace, account.Name)
	}
	return nil
}

func (w *write) checkQuotas(next *stored) error {
	for _, obj := range w.selected(quotaKind, next.key.Namespace, nil) {
		quota := as[corev1.ResourceQuota](obj)
		if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
			continue
		}
		if w.old == nil && next.key.GroupKind() == podKind {
			if lacking := unspecified(as[corev1.Pod](next), quota.Spec.Hard); len(lacking) > 0 {
				return fmt.Errorf("failed quota: %s: must specify %s", quota.Name, strings.Join(lacking, "; "))
			}
		}
		wanted, had, used := w.usage(next), w.usage(w.old), w.used(quota)
		var requests, uses, limits []string
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			request, use, limit := wanted[name], used[name], quota.Spec.Hard[name]
			request.Sub(had[name])
			total := use.DeepCopy()
			if total.Add(request); request.Sign() > 0 && total.Cmp(limit) > 0 {
				requests = append(requests, fmt.Sprintf("%s=%s", name, &request))
				uses = append(uses, fmt.Sprintf("%s=%s", name, &use))
				limits = append(limits, fmt.Sprintf("%s=%s", name, &limit))
			}
		}
		if len(requests) > 0 {
			return fmt.Errorf("exceeded quota: %s, requested: %s, used: %s, limited: %s",
				quota.Name, strings.Join(requests, ","), strings.Join(uses, ","), strings.Join(limits, ","))
		}
	}
	return nil
}

// unspecified lists the containers that do not say how much they need of what a quota limits.
func unspecified(pod *corev1.Pod, hard corev1.ResourceList) (lacking []string) {
	for _, name := range []corev1.ResourceName{"cpu", "limits.cpu", "limits.memory", "memory", "requests.cpu", "requests.memory"} {
		var containers []string
		for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
			if _, set := computeOf(c)[name]; !set {
				containers = append(containers, c.Name)
			}
		}
		if _, limited := hard[name]; limited && len(containers) > 0 {
			slices.Sort(containers)
			lacking = append(lacking, fmt.Sprintf("%s for: %s", name, strings.Join(containers, ",")))
		}
	}
	return lacking
}

func (m controllerManager) syncQuota(obj *stored) {
	quota := as[corev1.ResourceQuota](obj)
	m.writeStatus(obj.key, &corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: m.used(quota)})
}

func (s *server) used(quota *corev1.ResourceQuota) corev1.ResourceList {
	total, used := corev1.ResourceList{}, corev1.ResourceList{}
	for _, obj := range s.all(quota.Namespace) {
		add(total, s.usage(obj))
	}
	for name := range quota.Spec.Hard {
		used[name] = total[name]
	}
	return used
}

// usage returns what obj, which may be nil, counts for in a quota.
func (s *server) usage(obj *stored) corev1.ResourceList {
	if obj == nil || s.catalog.kinds[obj.key.GroupKind()] == nil {
		return nil
	}
	one, name := resource.MustParse("1"), corev1.ResourceName(s.catalog.kinds[obj.key.GroupKind()].resource().String())
	usage := corev1.ResourceList{"count/" + name: one}
	if obj.key.Group != "" || finished(obj) {
		return usage
	}
	usage[name] = one
	switch obj.key.GroupKind() {
	case podKind:
		add(usage, computeOfPod(as[corev1.Pod](obj)))
	case claimKind:
		usage[corev1.ResourceRequestsStorage] = *as[corev1.PersistentVolumeClaim](obj).Spec.Resources.Requests.Storage()
	case serviceKind:
		spec := as[corev1.Service](obj).Spec
		if spec.Type == corev1.ServiceTypeLoadBalancer {
			usage[corev1.ResourceServicesLoadBalancers] = one
		}
		for _, port := range spec.Ports {
			if port.NodePort != 0 {
				add(usage, corev1.ResourceList{corev1.ResourceServicesNodePorts: one})
			}
		}
	}
	return usage
}

// computeOfPod is the sum of the containers and sidecars, or the largest init container.
func computeOfPod(pod *corev1.Pod) corev1.ResourceList {
	total := corev1.ResourceList{}
	for _, c := range pod.Spec.Containers {
		add(total, computeOf(c))
	}
	for _, c := range pod.Spec.InitContainers {
		if c.RestartPolicy != nil {
			add(total, computeOf(c))
		}
	}
	for _, c := range pod.Spec.InitContainers {
		for name, amount := range computeOf(c) {
			if amount.Cmp(total[name]) > 0 {
				total[name] = amount
			}
		}
	}
	return total
}

func computeOf(c corev1.Container) corev1.ResourceList {
	compute := corev1.ResourceList{}
	for name, amount := range c.Resources.Requests {
		compute[name], compute["requests."+name] = amount, amount
	}
	for name, amount := range c.Resources.Limits {
		compute["limits."+name] = amount
	}
	return compute
}

func add(total, more corev1.ResourceList) {
	for name, amount := range more {
		sum := total[name].DeepCopy()
		sum.Add(amount)
		total[name] = sum
	}
}
