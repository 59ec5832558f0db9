package deploytest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	revisionAnnotation = "deployment.kubernetes.io/revision"
	reasonComplete     = "NewReplicaSetAvailable"
)

// A rollout is a Deployment with its ReplicaSets, as one pass of its controller sees them.
type rollout struct {
	*appsv1.Deployment
	now     metav1.Time
	current *appsv1.ReplicaSet   // of the present template; it may not exist yet
	old     []*appsv1.ReplicaSet // oldest first
}

// syncDeployment takes a rollout one step on. Like the real controller, it
// reports on the ReplicaSets as it found them, so the status may show the new
// generation beside a condition of the last rollout.
func (m controllerManager) syncDeployment(obj *stored) {
	r := m.rolloutOf(obj)
	if r.Spec.Paused {
		r.setCondition(appsv1.DeploymentProgressing, corev1.ConditionUnknown, "DeploymentPaused", "Deployment is paused")
	} else {
		r.scale()
		m.storeReplicaSets(obj, r)
	}
	r.updateStatus()
	m.writeStatus(obj.key, &r.Status)
}

func (m controllerManager) rolloutOf(obj *stored) *rollout {
	r := &rollout{Deployment: as[appsv1.Deployment](obj), now: metav1.NewTime(m.now)}
	hash := templateHash(obj)
	m.adopt(obj, replicaSetKind, r.Spec.Selector, "")
	r.old = controlled[appsv1.ReplicaSet](m.server, obj, replicaSetKind)
	slices.SortFunc(r.old, func(a, b *appsv1.ReplicaSet) int { return cmp.Compare(revisionOf(a), revisionOf(b)) })
	if i := slices.IndexFunc(r.old, func(set *appsv1.ReplicaSet) bool { return set.Name == r.Name+"-"+hash }); i >= 0 {
		r.current = r.old[i]
		r.old = slices.Delete(r.old, i, i+1)
		return r
	}
	template, selector := r.Spec.Template.DeepCopy(), r.Spec.Selector.DeepCopy()
	setKey(&template.Labels, appsv1.DefaultDeploymentUniqueLabelKey, hash)
	setKey(&selector.MatchLabels, appsv1.DefaultDeploymentUniqueLabelKey, hash)
	r.current = &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name + "-" + hash, Labels: template.Labels, OwnerReferences: controlledBy(obj)},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(0)), Selector: selector, Template: *template},
	}
	return r
}

func revisionOf(set *appsv1.ReplicaSet) int {
	n, _ := strconv.Atoi(set.Annotations[revisionAnnotation])
	return n
}

func (m controllerManager) storeReplicaSets(obj *stored, r *rollout) {
	revision := max(revisionOf(r.current), 1)
	if len(r.old) > 0 {
		revision = max(revision, revisionOf(r.old[len(r.old)-1])+1)
	}
	if r.current.UID == "" {
		if err := m.ensure(r.current.DeepCopy()); err != nil {
			r.setCondition(appsv1.DeploymentProgressing, corev1.ConditionFalse, "ReplicaSetCreateError", fmt.Sprintf("Failed to create new replica set %q: %v", r.current.Name, err))
			return
		}
		r.setCondition(appsv1.DeploymentProgressing, corev1.ConditionTrue, "NewReplicaSetCreated", fmt.Sprintf("Created new replica set %q", r.current.Name))
	}
	for _, annotated := range []*stored{obj, m.find(refOf(r.current).Key)} {
		if annotations := annotated.GetAnnotations(); annotations[revisionAnnotation] != strconv.Itoa(revision) {
			setKey(&annotations, revisionAnnotation, strconv.Itoa(revision))
			m.amend(annotated.key, func(next *stored, _ map[string]any) { next.SetAnnotations(annotations) })
		}
	}
	for i, set := range r.all() {
		key, replicas := refOf(set).Key, int64(*set.Spec.Replicas)
		switch {
		case at(m.find(key).Object, "spec", "replicas") != replicas:
			m.amend(key, func(next *stored, spec map[string]any) {
				spec["replicas"] = replicas
				next.SetGeneration(next.GetGeneration() + 1)
			})
		case replicas == 0 && set.Status.Replicas == 0 && i < len(r.old)-int(*r.Spec.RevisionHistoryLimit):
			m.remove(key, "")
		}
	}
}

func (r *rollout) all() []*appsv1.ReplicaSet { return append(slices.Clip(r.old), r.current) }

// totals adds up the ReplicaSets.
func (r *rollout) totals() (wanted, existing, available int32) {
	for _, set := range r.all() {
		wanted, existing, available = wanted+*set.Spec.Replicas, existing+set.Status.Replicas, available+set.Status.AvailableReplicas
	}
	return wanted, existing, available
}

// limits returns how many pods there may be, and how few may be available.
func (r *rollout) limits() (most, least int32) {
	replicas, rolling := *r.Spec.Replicas, r.Spec.Strategy.RollingUpdate
	if rolling == nil {
		return replicas, replicas
	}
	surge, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, int(replicas), true)
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxUnavailable, int(replicas), false)
	if surge == 0 {
		unavailable = max(unavailable, 1)
	}
	return replicas + int32(surge), max(replicas-int32(unavailable), 0)
}

// scale sets the replicas of each ReplicaSet, within the strategy's limits.
func (r *rollout) scale() {
	wanted, existing, available := r.totals()
	most, least := r.limits()
	if r.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		for _, set := range r.old {
			*set.Spec.Replicas = 0
		}
		if existing == r.current.Status.Replicas {
			*r.current.Spec.Replicas = *r.Spec.Replicas
		}
		return
	}
	if next := min(*r.Spec.Replicas, *r.current.Spec.Replicas+max(most-wanted, 0)); next != *r.current.Spec.Replicas {
		*r.current.Spec.Replicas = next
		return
	}
	// Old pods that are not available go first, and then as many as can be spared.
	spare := wanted - least - (*r.current.Spec.Replicas - r.current.Status.AvailableReplicas)
	if spare <= 0 {
		return
	}
	for _, set := range r.old {
		n := max(min(spare, *set.Spec.Replicas-set.Status.AvailableReplicas), 0)
		*set.Spec.Replicas, spare = *set.Spec.Replicas-n, spare-n
	}
	spare = available - least
	for _, set := range r.old {
		n := max(min(spare, *set.Spec.Replicas), 0)
		*set.Spec.Replicas, spare = *set.Spec.Replicas-n, spare-n
	}
}

func (r *rollout) updateStatus() {
	before := r.Status
	wanted, existing, available := r.totals()
	r.Status = appsv1.DeploymentStatus{
		ObservedGeneration: r.Generation, Replicas: existing, UpdatedReplicas: r.current.Status.Replicas,
		ReadyReplicas: available, AvailableReplicas: available, UnavailableReplicas: max(wanted-available, 0), Conditions: before.Conditions,
	}
	if _, least := r.limits(); available >= least {
		r.setCondition(appsv1.DeploymentAvailable, corev1.ConditionTrue, "MinimumReplicasAvailable", "Deployment has minimum availability.")
	} else {
		r.setCondition(appsv1.DeploymentAvailable, corev1.ConditionFalse, "MinimumReplicasUnavailable", "Deployment does not have minimum availability.")
	}
	if i := slices.IndexFunc(r.all(), func(set *appsv1.ReplicaSet) bool { return len(set.Status.Conditions) > 0 }); i >= 0 {
		failure := r.all()[i].Status.Conditions[0]
		r.setCondition(appsv1.DeploymentReplicaFailure, corev1.ConditionTrue, failure.Reason, failure.Message)
	} else {
		r.Status.Conditions = slices.DeleteFunc(r.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == appsv1.DeploymentReplicaFailure })
	}
	if !r.Spec.Paused {
		r.updateProgress(before)
	}
}

func (r *rollout) updateProgress(before appsv1.DeploymentStatus) {
	now, progress := r.Status, r.condition(appsv1.DeploymentProgressing)
	switch replicas := *r.Spec.Replicas; {
	case now.Replicas == now.UpdatedReplicas && progress.Reason == reasonComplete:
		// A finished rollout stays finished, whatever becomes of its pods.
	case now.Replicas == replicas && now.UpdatedReplicas == replicas && now.AvailableReplicas == replicas:
		r.setCondition(progress.Type, corev1.ConditionTrue, reasonComplete, fmt.Sprintf("ReplicaSet %q has successfully progressed.", r.current.Name))
	case now.UpdatedReplicas > before.UpdatedReplicas, now.AvailableReplicas > before.AvailableReplicas,
		now.Replicas-now.UpdatedReplicas < before.Replicas-before.UpdatedReplicas, progress.Status == corev1.ConditionUnknown:
		r.setCondition(progress.Type, corev1.ConditionTrue, "ReplicaSetUpdated", fmt.Sprintf("ReplicaSet %q is progressing.", r.current.Name))
		progress.LastUpdateTime = r.now
	}
}

// checkDeadline fails a rollout that has made no progress for too long, or
// that is stuck and has the outcome Failed.
func (m controllerManager) checkDeadline(obj *stored) {
	r := m.rolloutOf(obj)
	progress := r.condition(appsv1.DeploymentProgressing)
	if progress.Status != corev1.ConditionTrue || progress.Reason == reasonComplete {
		return
	}
	deadline := progress.LastUpdateTime.Add(time.Duration(*r.Spec.ProgressDeadlineSeconds) * time.Second)
	if m.now.After(deadline) || m.outcomeOf(obj) == Failed {
		r.setCondition(progress.Type, corev1.ConditionFalse, "ProgressDeadlineExceeded", fmt.Sprintf("ReplicaSet %q has timed out progressing.", r.current.Name))
		m.writeStatus(obj.key, &r.Status)
	}
}

// condition returns the condition of a type, which it adds as unknown if need be.
func (r *rollout) condition(kind appsv1.DeploymentConditionType) *appsv1.DeploymentCondition {
	i := slices.IndexFunc(r.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == kind })
	if i < 0 {
		i = len(r.Status.Conditions)
		r.Status.Conditions = append(r.Status.Conditions, appsv1.DeploymentCondition{Type: kind, Status: corev1.ConditionUnknown})
	}
	return &r.Status.Conditions[i]
}

func (r *rollout) setCondition(kind appsv1.DeploymentConditionType, status corev1.ConditionStatus, reason, message string) {
	c := r.condition(kind)
	if c.Status != status || c.LastTransitionTime.IsZero() {
		c.LastTransitionTime = r.now
	}
	if c.Status != status || c.Reason != reason {
		c.LastUpdateTime = r.now
	}
	c.Status, c.Reason, c.Message = status, reason, message
}
