package kubelet

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/safehelm/safehelm/internal/podstatus"
)

// Provisioner is that of the storage classes whose claims are bound. So are
// claims that name no class. All others stay pending.
const Provisioner = "kubelet.example/disk"

// Sync makes the one write that a pod needs next, and reports whether it needed
// none. The kubelet calls it for every pod, and a test need do so only to hurry it.
func (k *Kubelet) Sync(ctx context.Context, pod *corev1.Pod) (settled bool, err error) {
	switch {
	case pod.DeletionTimestamp != nil && *pod.DeletionGracePeriodSeconds > 0:
		return false, k.remove(ctx, pod)
	case pod.DeletionTimestamp != nil, podstatus.Finished(pod):
		return true, nil
	}
	facts, err := k.observe(ctx, pod)
	if err != nil {
		return false, err
	}
	if pod.Spec.NodeName == "" && facts.Unschedulable == "" {
		return false, k.bind(ctx, pod)
	}
	next := pod.DeepCopy()
	next.Status = podstatus.Of(pod, facts, metav1.Now().Rfc3339Copy())
	if equality.Semantic.DeepEqual(next.Status, pod.Status) {
		return true, nil
	}
	return false, k.setStatus(ctx, next, facts)
}

// observe looks up what a pod needs, until it has started.
func (k *Kubelet) observe(ctx context.Context, pod *corev1.Pod) (facts podstatus.Facts, err error) {
	facts.Behavior = k.rule(pod.Namespace)
	if pod.Status.Phase != corev1.PodPending {
		return facts, nil
	}
	if pod.Spec.NodeName == "" && !labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(labels.Set(nodeLabels)) {
		facts.Unschedulable = "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector."
		return facts, nil
	}
	facts.Check(pod, func(resource, name string) (exists, usable bool) {
		obj, getErr := k.client.Get().Namespace(pod.Namespace).Resource(resource).Name(name).Do(ctx).Get()
		if getErr != nil && !apierrors.IsNotFound(getErr) {
			err = getErr
		}
		claim, isClaim := obj.(*corev1.PersistentVolumeClaim)
		return getErr == nil, !isClaim || claim.Status.Phase == corev1.ClaimBound
	})
	return facts, err
}

func (k *Kubelet) bind(ctx context.Context, pod *corev1.Pod) error {
	return k.client.Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("binding").Body(&corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID}, Target: corev1.ObjectReference{Kind: "Node", Name: nodeName},
	}).Do(ctx).Error()
}

func (k *Kubelet) remove(ctx context.Context, pod *corev1.Pod) error {
	return k.client.Delete().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).Body(&metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID},
	}).Do(ctx).Error()
}

func (k *Kubelet) setStatus(ctx context.Context, pod *corev1.Pod, facts podstatus.Facts) error {
	err := k.client.Put().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("status").Body(pod).Do(ctx).Error()
	reason, message := facts.Warning(&pod.Status)
	if err != nil || reason == "" {
		return err
	}
	return k.client.Post().Namespace(pod.Namespace).Resource("events").Body(&corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: pod.Name + "."},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Type:           corev1.EventTypeWarning, Reason: reason, Message: message,
		Count: 1, FirstTimestamp: metav1.Now(), LastTimestamp: metav1.Now(),
	}).Do(ctx).Error()
}

// provision reserves a volume for a claim. The controller manager binds them.
func (k *Kubelet) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	if claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil {
		return nil
	}
	class, err := k.classOf(ctx, claim)
	if err != nil || class.Provisioner != Provisioner {
		return err
	}
	name := fmt.Sprint("pvc-", claim.UID)
	return k.client.Post().Resource("persistentvolumes").Body(&corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: class.Name, Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode,
			ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "kubelet.example", VolumeHandle: name}},
		},
	}).Do(ctx).Error()
}

func (k *Kubelet) classOf(ctx context.Context, claim *corev1.PersistentVolumeClaim) (class storagev1.StorageClass, err error) {
	switch name := claim.Spec.StorageClassName; {
	case name == nil:
		class.Provisioner = Provisioner
	case *name != "":
		err = k.client.Get().AbsPath("/apis/storage.k8s.io/v1/storageclasses", *name).Do(ctx).Into(&class)
	}
	return class, err
}
