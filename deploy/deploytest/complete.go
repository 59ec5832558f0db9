package deploytest

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// complete sets the fields that the server chooses. No manager owns them.
func (w *write) complete(obj object) field.ErrorList {
	switch o := obj.(type) {
	case *corev1.Service:
		return allocator{w}.completeService(o)
	case *corev1.Namespace:
		setKey(&o.Labels, corev1.LabelMetadataName, o.Name)
		o.Spec.Finalizers = []corev1.FinalizerName{corev1.FinalizerKubernetes}
		fill(&o.Status.Phase, corev1.NamespaceActive)
	case *corev1.PersistentVolumeClaim:
		fill(&o.Status.Phase, corev1.ClaimPending)
		if w.old == nil && !slices.Contains(o.Finalizers, claimFinalizer) {
			o.Finalizers = append(o.Finalizers, claimFinalizer)
		}
	case *corev1.Pod:
		completePod(o)
	case *appsv1.DaemonSet:
		generation := 1
		if old, ok := w.live.(*appsv1.DaemonSet); ok {
			if generation, _ = strconv.Atoi(old.Annotations[appsv1.DeprecatedTemplateGeneration]); !equality.Semantic.DeepEqual(old.Spec.Template, o.Spec.Template) {
				generation++
			}
		}
		setKey(&o.Annotations, appsv1.DeprecatedTemplateGeneration, strconv.Itoa(generation))
	case *batchv1.Job:
		if w.old == nil && !*o.Spec.ManualSelector {
			for _, prefix := range []string{"", "batch.kubernetes.io/"} {
				setKey(&o.Spec.Template.Labels, prefix+"job-name", o.Name)
				setKey(&o.Spec.Template.Labels, prefix+"controller-uid", string(o.UID))
			}
			o.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{batchv1.ControllerUidLabel: string(o.UID)}}
			if len(o.Labels) == 0 {
				o.Labels = o.Spec.Template.Labels
			}
		}
	case *apiextensionsv1.CustomResourceDefinition:
		for _, version := range o.Spec.Versions {
			if version.Storage && !slices.Contains(o.Status.StoredVersions, version.Name) {
				o.Status.StoredVersions = append(slices.Clip(o.Status.StoredVersions), version.Name)
			}
		}
	}
	return nil
}

// completePod does what the server's own admission does to a Pod.
func completePod(pod *corev1.Pod) {
	fill(&pod.Status.Phase, corev1.PodPending)
	fillPointer(&pod.Spec.Priority, 0)
	fillPointer(&pod.Spec.PreemptionPolicy, corev1.PreemptLowerPriority)
	for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		if !slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
			return (t.Key == taint || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
		}) {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
				Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
			})
		}
	}
}
