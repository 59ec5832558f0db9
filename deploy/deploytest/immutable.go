package deploytest

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (p *problems) immutable(value, old any, path *field.Path) {
	p.add(apivalidation.ValidateImmutableField(value, old, path)...)
}

func (p *problems) forbidChange(value, old any, path *field.Path, message string) {
	if !equality.Semantic.DeepEqual(value, old) {
		p.add(field.Forbidden(path, message))
	}
}

// change checks the fields that an update may not touch.
func (p *problems) change(obj, live object) {
	spec := field.NewPath("spec")
	switch o := obj.(type) {
	case *appsv1.Deployment, *appsv1.DaemonSet, *appsv1.ReplicaSet:
		_, selector := templateOf(obj)
		_, old := templateOf(live)
		p.immutable(selector, old, spec.Child("selector"))
	case *appsv1.StatefulSet:
		fixed := func(s appsv1.StatefulSetSpec) []any {
			return []any{s.Selector, s.ServiceName, s.VolumeClaimTemplates, s.PodManagementPolicy}
		}
		p.forbidChange(fixed(o.Spec), fixed(live.(*appsv1.StatefulSet).Spec), spec,
			"updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', "+
				"'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden")
	case *batchv1.Job:
		old := live.(*batchv1.Job)
		p.immutable(o.Spec.Completions, old.Spec.Completions, spec.Child("completions"))
		p.immutable(o.Spec.Selector, old.Spec.Selector, spec.Child("selector"))
		p.immutable(o.Spec.Template, old.Spec.Template, spec.Child("template"))
	case *corev1.Pod:
		p.forbidChange(fixedPodSpec(o), fixedPodSpec(live.(*corev1.Pod)), spec,
			"pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,"+
				"`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),"+
				"`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)")
	case *corev1.PersistentVolumeClaim:
		p.claimChange(o, live.(*corev1.PersistentVolumeClaim), spec)
	case *corev1.ConfigMap:
		old := live.(*corev1.ConfigMap)
		p.sealed(old.Immutable, o.Immutable, old.Immutable, "immutable")
		p.sealed(old.Immutable, o.Data, old.Data, "data")
		p.sealed(old.Immutable, o.BinaryData, old.BinaryData, "binaryData")
	case *corev1.Secret:
		old := live.(*corev1.Secret)
		p.immutable(o.Type, old.Type, field.NewPath("type"))
		p.sealed(old.Immutable, o.Immutable, old.Immutable, "immutable")
		p.sealed(old.Immutable, o.Data, old.Data, "data")
	case *rbacv1.RoleBinding:
		p.roleChange(o.RoleRef, live.(*rbacv1.RoleBinding).RoleRef)
	case *rbacv1.ClusterRoleBinding:
		p.roleChange(o.RoleRef, live.(*rbacv1.ClusterRoleBinding).RoleRef)
	case *storagev1.StorageClass:
		old := live.(*storagev1.StorageClass)
		p.forbidChange(o.Parameters, old.Parameters, field.NewPath("parameters"), "updates to parameters are forbidden.")
		p.forbidChange(o.Provisioner, old.Provisioner, field.NewPath("provisioner"), "updates to provisioner are forbidden.")
	case *schedulingv1.PriorityClass:
		p.forbidChange(o.Value, live.(*schedulingv1.PriorityClass).Value, field.NewPath("value"), "may not be changed in an update.")
	case *apiextensionsv1.CustomResourceDefinition:
		old := live.(*apiextensionsv1.CustomResourceDefinition)
		p.immutable(o.Spec.Scope, old.Spec.Scope, spec.Child("scope"))
		p.immutable(o.Spec.Names.Kind, old.Spec.Names.Kind, spec.Child("names", "kind"))
	}
}

func (p *problems) sealed(immutable *bool, value, old any, name string) {
	if immutable != nil && *immutable {
		p.forbidChange(value, old, field.NewPath(name), "field is immutable when `immutable` is set")
	}
}

func (p *problems) roleChange(role, old rbacv1.RoleRef) {
	if role != old {
		p.add(field.Invalid(field.NewPath("roleRef"), role, "cannot change roleRef"))
	}
}

func fixedPodSpec(pod *corev1.Pod) *corev1.PodSpec {
	spec := pod.Spec.DeepCopy()
	spec.ActiveDeadlineSeconds, spec.Tolerations = nil, nil
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			containers[i].Image = ""
		}
	}
	return spec
}

// claimChange lets a bound claim grow, as if its storage class allowed that.
func (p *problems) claimChange(claim, old *corev1.PersistentVolumeClaim, spec *field.Path) {
	allowed := old.Spec.DeepCopy()
	fill(&allowed.VolumeName, claim.Spec.VolumeName)
	if allowed.StorageClassName == nil {
		allowed.StorageClassName = claim.Spec.StorageClassName
	}
	if old.Status.Phase == corev1.ClaimBound {
		allowed.Resources.Requests, allowed.VolumeAttributesClassName = claim.Spec.Resources.Requests, claim.Spec.VolumeAttributesClassName
	}
	p.forbidChange(&claim.Spec, allowed, spec,
		"spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims")
	size := claim.Spec.Resources.Requests.Storage()
	if size.Cmp(*old.Spec.Resources.Requests.Storage()) < 0 && size.Cmp(*old.Status.Capacity.Storage()) <= 0 {
		p.add(field.Forbidden(spec.Child("resources", "requests", "storage"), "field can not be less than status.capacity"))
	}
}
