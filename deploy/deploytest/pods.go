package deploytest

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/safehelm/safehelm/internal/podstatus"
	"github.com/safehelm/safehelm/render/bundle"
)

func newPod(owner *stored, template *corev1.PodTemplateSpec) *corev1.Pod {
	template = template.DeepCopy()
	return &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: owner.key.Namespace, GenerateName: owner.key.Name + "-", OwnerReferences: controlledBy(owner),
		Labels: template.Labels, Annotations: template.Annotations,
	}}
}

// createPod records a refusal as an event of the pod's owner.
func (m controllerManager) createPod(owner *stored, pod *corev1.Pod) error {
	err := m.ensure(pod)
	if err != nil {
		m.warn(owner, "FailedCreate", "Error creating: "+err.Error())
	}
	return err
}

func countReady(pods []*corev1.Pod) (n int32) {
	for _, pod := range pods {
		if podstatus.Ready(pod) {
			n++
		}
	}
	return n
}

func (m controllerManager) syncReplicaSet(obj *stored) {
	set := as[appsv1.ReplicaSet](obj)
	m.adopt(obj, podKind, set.Spec.Selector, "")
	pods := controlled[corev1.Pod](m.server, obj, podKind)
	status := appsv1.ReplicaSetStatus{ObservedGeneration: set.Generation}
	for range int(*set.Spec.Replicas) - len(pods) {
		if err := m.createPod(obj, newPod(obj, &set.Spec.Template)); err != nil {
			status.Conditions = []appsv1.ReplicaSetCondition{{
				Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue,
				Reason: "FailedCreate", Message: err.Error(), LastTransitionTime: metav1.NewTime(m.now),
			}}
			break
		}
	}
	// Of too many pods, those that are not ready go first.
	pods = slices.Concat(slices.DeleteFunc(slices.Clone(pods), podstatus.Ready), slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !podstatus.Ready(pod) }))
	for _, pod := range pods[:max(len(pods)-int(*set.Spec.Replicas), 0)] {
		m.remove(refOf(pod).Key, "")
	}
	pods = controlled[corev1.Pod](m.server, obj, podKind)
	status.Replicas, status.FullyLabeledReplicas = int32(len(pods)), int32(len(pods))
	status.ReadyReplicas, status.AvailableReplicas = countReady(pods), countReady(pods)
	m.writeStatus(obj.key, &status)
}

// syncDaemonSet keeps one pod, for the cluster's one node.
func (m controllerManager) syncDaemonSet(obj *stored) {
	set, hash := as[appsv1.DaemonSet](obj), templateHash(obj)
	m.adopt(obj, podKind, set.Spec.Selector, "")
	updated := func(pod *corev1.Pod) bool { return pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey] == hash }
	switch pods := controlled[corev1.Pod](m.server, obj, podKind); {
	case len(pods) == 0:
		setKey(&set.Spec.Template.Labels, appsv1.DefaultDaemonSetUniqueLabelKey, hash)
		_ = m.createPod(obj, newPod(obj, &set.Spec.Template))
	case !updated(pods[0]) && set.Spec.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType:
		m.remove(refOf(pods[0]).Key, "")
	}
	pods := controlled[corev1.Pod](m.server, obj, podKind)
	ready := countReady(pods)
	status := appsv1.DaemonSetStatus{
		ObservedGeneration: set.Generation, DesiredNumberScheduled: 1, CurrentNumberScheduled: int32(len(pods)),
		NumberReady: ready, NumberAvailable: ready, NumberUnavailable: 1 - ready,
	}
	if slices.ContainsFunc(pods, updated) {
		status.UpdatedNumberScheduled = 1
	}
	m.writeStatus(obj.key, &status)
}

// syncJob runs one pod, whose end is the Job's: there is no retry.
func (m controllerManager) syncJob(obj *stored) {
	if finished(obj) {
		m.scheduleExpiry(obj)
		return
	}
	job, outcome := as[batchv1.Job](obj), Pending
	switch pods := controlled[corev1.Pod](m.server, obj, podKind); {
	case job.Spec.Suspend != nil && *job.Spec.Suspend:
	case len(pods) == 0:
		if m.createPod(obj, newPod(obj, &job.Spec.Template)) != nil {
			m.setStatus(obj, map[string]any{"startTime": startTime(obj, timestamp(m.now))})
			return
		}
	case pods[0].Status.Phase == corev1.PodSucceeded:
		outcome = Ready
	case pods[0].Status.Phase == corev1.PodFailed:
		outcome = Failed
	case slices.ContainsFunc(pods[0].Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.RestartCount > 0 }):
		// The real controller too deletes the pods that it gives up on, and their logs with them.
		outcome = Failed
		m.remove(refOf(pods[0]).Key, "")
	}
	m.setStatus(obj, jobStatus(obj, outcome, timestamp(m.now)))
}

// syncPod is the scheduler and the kubelet.
func (m controllerManager) syncPod(obj *stored) {
	if finished(obj) {
		return
	}
	pod := as[corev1.Pod](obj)
	behavior := map[Outcome]podstatus.Behavior{Pending: podstatus.Hangs, Failed: podstatus.Crashes, ImageMissing: podstatus.Missing}[m.outcomeOfPod(obj)]
	facts := podstatus.Facts{Behavior: func(string) podstatus.Behavior { return behavior }}
	if pod.Status.Phase == corev1.PodPending {
		facts.Check(pod, func(resource, name string) (exists, usable bool) {
			kind := map[string]string{"secrets": "Secret", "configmaps": "ConfigMap", "persistentvolumeclaims": claimKind.Kind}[resource]
			found := m.find(bundle.Key{Kind: kind, Namespace: pod.Namespace, Name: name})
			return found != nil, found != nil && (kind != claimKind.Kind || at(found.Object, "status", "phase") == string(corev1.ClaimBound))
		})
	}
	if pod.Spec.NodeName == "" && facts.Unschedulable == "" {
		m.amend(obj.key, func(_ *stored, spec map[string]any) { spec["nodeName"] = "node" })
	}
	status := podstatus.Of(pod, facts, metav1.NewTime(m.now))
	m.writeStatus(obj.key, &status)
	if reason, message := facts.Warning(&status); reason != "" {
		m.warn(obj, reason, message)
	}
}

// outcomeOfPod asks about the workload at the top of the pod's owners, as that
// was when it made the pod.
func (m controllerManager) outcomeOfPod(pod *stored) Outcome {
	var workload *stored
	for _, workload = range m.lineage(pod) {
		if outcome, set := m.outcomes[workload.key]; set {
			return outcome
		}
	}
	if at(workload.Object, "spec", "template") != nil {
		workload = workload.edit()
		spec := maps.Clone(workload.Object["spec"].(map[string]any))
		spec["template"] = map[string]any{
			"metadata": map[string]any{"labels": pod.metadata()["labels"], "annotations": pod.metadata()["annotations"]}, "spec": pod.Object["spec"],
		}
		workload.Object["spec"] = spec
	}
	return m.outcomeOf(workload)
}

// claimsOf returns the claims that obj mounts, if it is a pod on a node.
func claimsOf(obj *stored) (claims []bundle.Key) {
	if obj.key.GroupKind() != podKind || at(obj.Object, "spec", "nodeName") == nil {
		return nil
	}
	volumes, _ := at(obj.Object, "spec", "volumes").([]any)
	for _, volume := range volumes {
		if name, ok := at(volume, "persistentVolumeClaim", "claimName").(string); ok {
			claims = append(claims, bundle.Key{Kind: claimKind.Kind, Namespace: obj.key.Namespace, Name: name})
		}
	}
	return claims
}

// mounted reports whether a pod keeps a claim from being deleted.
func (s *server) mounted(claim *stored) bool {
	return s.controllers && slices.ContainsFunc(s.selected(podKind, claim.key.Namespace, nil), func(pod *stored) bool {
		return slices.Contains(claimsOf(pod), claim.key)
	})
}
