package deploytest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/safehelm/safehelm/internal/podstatus"
	"github.com/safehelm/safehelm/render/bundle"
)

// A statefulSet is one pass of that controller.
type statefulSet struct {
	*appsv1.StatefulSet
	manager  controllerManager
	obj      *stored
	revision string
}

func (m controllerManager) syncStatefulSet(obj *stored) {
	set := statefulSet{as[appsv1.StatefulSet](obj), m, obj, obj.key.Name + "-" + templateHash(obj)}
	m.adopt(obj, podKind, set.Spec.Selector, obj.key.Name+"-")
	if pods := set.pods(); set.scale(pods) && set.Spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType {
		set.update(pods)
	}
	m.writeStatus(obj.key, set.status())
}

// pods returns them by ordinal.
func (set statefulSet) pods() map[int32]*corev1.Pod {
	pods := map[int32]*corev1.Pod{}
	for _, pod := range controlled[corev1.Pod](set.manager.server, set.obj, podKind) {
		if n, err := strconv.ParseInt(strings.TrimPrefix(pod.Name, set.Name+"-"), 10, 32); err == nil {
			pods[int32(n)] = pod
		}
	}
	return pods
}

// scale creates and deletes pods, and reports whether an update may go on.
// In order, nothing gets past a pod that is not ready, even the template that
// would mend it.
func (set statefulSet) scale(pods map[int32]*corev1.Pod) bool {
	ordered := set.Spec.PodManagementPolicy == appsv1.OrderedReadyPodManagement
	for n := range *set.Spec.Replicas {
		err := set.ensureClaims(n)
		if pods[n] == nil && err == nil {
			err = set.manager.ensure(set.newPod(n))
		}
		if err != nil {
			set.manager.warn(set.obj, "FailedCreate", fmt.Sprintf("create Pod %s-%d in StatefulSet %[1]s failed error: %[3]v", set.Name, n, err))
		}
		if ordered && (pods[n] == nil || !podstatus.Ready(pods[n])) {
			return false
		}
	}
	for _, n := range slices.Sorted(maps.Keys(pods)) {
		if n < *set.Spec.Replicas {
			continue
		}
		set.manager.remove(refOf(pods[n]).Key, "")
		if set.Spec.PersistentVolumeClaimRetentionPolicy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
			for _, template := range set.Spec.VolumeClaimTemplates {
				set.manager.remove(set.claimKey(template.Name, n), "")
			}
		}
	}
	return true
}

// update replaces the last pod of another revision, once those after it are ready.
func (set statefulSet) update(pods map[int32]*corev1.Pod) {
	var partition int32
	if rolling := set.Spec.UpdateStrategy.RollingUpdate; rolling != nil && rolling.Partition != nil {
		partition = *rolling.Partition
	}
	for n := *set.Spec.Replicas - 1; n >= partition && pods[n] != nil; n-- {
		if pods[n].Labels[appsv1.StatefulSetRevisionLabel] != set.revision {
			set.manager.remove(refOf(pods[n]).Key, "")
			return
		}
		if !podstatus.Ready(pods[n]) {
			return
		}
	}
}

func (set statefulSet) newPod(n int32) *corev1.Pod {
	pod := newPod(set.obj, &set.Spec.Template)
	pod.Name, pod.GenerateName = fmt.Sprint(set.Name, "-", n), ""
	setKey(&pod.Labels, appsv1.StatefulSetRevisionLabel, set.revision)
	setKey(&pod.Labels, appsv1.StatefulSetPodNameLabel, pod.Name)
	setKey(&pod.Labels, appsv1.PodIndexLabel, fmt.Sprint(n))
	for _, template := range set.Spec.VolumeClaimTemplates {
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == template.Name })
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: template.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: set.claimKey(template.Name, n).Name},
		}})
	}
	return pod
}

func (set statefulSet) claimKey(template string, n int32) bundle.Key {
	return bundle.Key{Kind: claimKind.Kind, Namespace: set.Namespace, Name: fmt.Sprint(template, "-", set.Name, "-", n)}
}

// ensureClaims creates the claims of a pod, which the StatefulSet owns for as
// long as they are to be deleted with it.
func (set statefulSet) ensureClaims(n int32) error {
	owns := set.Spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	for _, template := range set.Spec.VolumeClaimTemplates {
		key, claim := set.claimKey(template.Name, n), template.DeepCopy()
		claim.Namespace, claim.Name = key.Namespace, key.Name
		for name, value := range set.Spec.Selector.MatchLabels {
			setKey(&claim.Labels, name, value)
		}
		if err := set.manager.ensure(claim); err != nil {
			return err
		}
		switch owned := metav1.IsControlledBy(set.manager.find(key), set); {
		case owns && !owned:
			set.manager.amend(key, func(next *stored, _ map[string]any) { next.SetOwnerReferences(controlledBy(set.obj)) })
		case owned && !owns:
			set.manager.disown(key, func(owner metav1.OwnerReference) bool { return owner.UID == set.UID })
		}
	}
	return nil
}

func (set statefulSet) status() *appsv1.StatefulSetStatus {
	status := &appsv1.StatefulSetStatus{
		ObservedGeneration: set.Generation, CurrentRevision: cmp.Or(set.Status.CurrentRevision, set.revision), UpdateRevision: set.revision,
	}
	revisions := map[string]int32{}
	for _, pod := range set.pods() {
		revisions[pod.Labels[appsv1.StatefulSetRevisionLabel]]++
		if status.Replicas++; podstatus.Ready(pod) {
			status.ReadyReplicas++
		}
	}
	status.AvailableReplicas, status.UpdatedReplicas = status.ReadyReplicas, revisions[set.revision]
	if want := *set.Spec.Replicas; status.Replicas == want && status.UpdatedReplicas == want && status.ReadyReplicas == want &&
		set.Spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType {
		status.CurrentRevision = set.revision
	}
	status.CurrentReplicas = revisions[status.CurrentRevision]
	return status
}
