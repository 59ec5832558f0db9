package testenv

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/internal/podstatus"
)

const (
	settleInterval = 200 * time.Millisecond
	// settleLimit is how long a namespace in which a pod was refused must stay
	// unchanged before a workload that lacks pods counts as stuck.
	settleLimit = 10 * time.Second
)

// A Settler waits for the controllers to finish their work in one namespace.
type Settler struct {
	env       *Env
	namespace string
	settled   string // the objects' versions when they last settled
}

// Settler returns a Settler for a namespace. It needs [Options.Controllers].
func (e *Env) Settler(namespace string) *Settler { return &Settler{env: e, namespace: namespace} }

// Wait returns once the workloads, pods, claims and quotas have stopped
// changing, and the status of each accounts for the pods that there are.
func (s *Settler) Wait(t testing.TB) {
	t.Helper()
	last, since := s.settled, time.Now()
	for start := time.Now(); ; time.Sleep(settleInterval) {
		w := s.env.workloads(t, s.namespace)
		idle := true
		for _, pod := range w.pods.Items {
			settled, _ := s.env.Kubelet.Sync(t.Context(), &pod) // it races with the kubelet's own call
			idle = idle && settled
		}
		switch versions := w.versions(); {
		case versions != last:
			last, since = versions, time.Now()
		case idle && (versions == s.settled || w.consistent() || time.Since(since) > settleLimit && s.podRefused(t)):
			s.settled = versions
			return
		}
		require.Less(t, time.Since(start), 2*time.Minute, "namespace %s does not settle", s.namespace)
	}
}

// podRefused distinguishes a controller that cannot create a pod from one that is only slow.
func (s *Settler) podRefused(t testing.TB) bool {
	t.Helper()
	var events corev1.EventList
	s.env.read(t, "/api/v1/namespaces/"+s.namespace+"/events", &events)
	return slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.Reason == "FailedCreate" })
}

// PassDeadlines has each Deployment for which stuck is true, and whose rollout is
// under way, exceed its progress deadline. It backdates the last progress, and the
// real controller then sets the condition.
func (s *Settler) PassDeadlines(t testing.TB, stuck func(*appsv1.Deployment) bool) {
	t.Helper()
	path := "/apis/apps/v1/namespaces/" + s.namespace + "/deployments"
	for start := time.Now(); ; time.Sleep(settleInterval) {
		var list appsv1.DeploymentList
		s.env.read(t, path, &list)
		pending := slices.DeleteFunc(list.Items, func(d appsv1.Deployment) bool { return progressOf(&d) == nil || !stuck(&d) })
		if len(pending) == 0 {
			return
		}
		require.Less(t, time.Since(start), time.Minute, "Deployment %s does not pass its deadline", pending[0].Name)
		for _, d := range pending {
			progressOf(&d).LastUpdateTime = metav1.NewTime(start.Add(-time.Duration(*d.Spec.ProgressDeadlineSeconds+1) * time.Second))
			if err := s.env.clientFor(t, &d).Put().AbsPath(path, d.Name, "status").Body(&d).Do(t.Context()).Error(); !apierrors.IsConflict(err) {
				require.NoError(t, err)
			}
		}
	}
}

// progressOf returns the condition of a rollout that is under way, or nil.
func progressOf(d *appsv1.Deployment) *appsv1.DeploymentCondition {
	for i, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionTrue && c.Reason != "NewReplicaSetAvailable" && d.DeletionTimestamp == nil {
			return &d.Status.Conditions[i]
		}
	}
	return nil
}

// workloads are the objects of a namespace that controllers act on.
type workloads struct {
	deployments  appsv1.DeploymentList
	replicaSets  appsv1.ReplicaSetList
	statefulSets appsv1.StatefulSetList
	daemonSets   appsv1.DaemonSetList
	jobs         batchv1.JobList
	pods         corev1.PodList
	claims       corev1.PersistentVolumeClaimList
	quotas       corev1.ResourceQuotaList

	all []metav1.Object
}

func (e *Env) workloads(t testing.TB, namespace string) *workloads {
	t.Helper()
	w := &workloads{}
	for path, list := range map[string]runtime.Object{
		"/apis/apps/v1/%s/deployments": &w.deployments, "/apis/apps/v1/%s/replicasets": &w.replicaSets,
		"/apis/apps/v1/%s/statefulsets": &w.statefulSets, "/apis/apps/v1/%s/daemonsets": &w.daemonSets,
		"/apis/batch/v1/%s/jobs": &w.jobs, "/api/v1/%s/pods": &w.pods,
		"/api/v1/%s/persistentvolumeclaims": &w.claims, "/api/v1/%s/resourcequotas": &w.quotas,
	} {
		e.read(t, fmt.Sprintf(path, "namespaces/"+namespace), list)
		require.NoError(t, meta.EachListItem(list, func(obj runtime.Object) error {
			w.all = append(w.all, obj.(metav1.Object))
			return nil
		}))
	}
	return w
}

func (w *workloads) versions() string {
	var versions []string
	for _, obj := range w.all {
		versions = append(versions, obj.GetResourceVersion())
	}
	slices.Sort(versions)
	return strings.Join(versions, " ")
}

// consistent reports whether no controller is visibly behind.
func (w *workloads) consistent() bool {
	return !slices.ContainsFunc(w.all, func(obj metav1.Object) bool { return !w.caughtUp(obj) })
}

func (w *workloads) caughtUp(obj metav1.Object) bool {
	if obj.GetDeletionTimestamp() != nil {
		// Tests name their own finalizers under example.com, and no controller lifts those.
		return w.mounted(obj) || slices.ContainsFunc(obj.GetFinalizers(), func(name string) bool { return strings.HasPrefix(name, "example.com/") })
	}
	if owner := metav1.GetControllerOf(obj); owner != nil && (owner.APIVersion == "apps/v1" || owner.Kind == "Job") &&
		!slices.ContainsFunc(w.all, func(o metav1.Object) bool { return o.GetUID() == owner.UID }) {
		return false // it is garbage
	}
	pods, ready := w.podsOf(obj.GetUID())
	switch o := obj.(type) {
	case *appsv1.Deployment:
		return w.deploymentCaughtUp(o)
	case *appsv1.ReplicaSet:
		return o.Status.ObservedGeneration == o.Generation && o.Status.Replicas == pods && o.Status.ReadyReplicas == ready &&
			(pods == *o.Spec.Replicas || len(o.Status.Conditions) > 0)
	case *appsv1.StatefulSet:
		return o.Status.ObservedGeneration == o.Generation && o.Status.Replicas == pods && o.Status.ReadyReplicas == ready &&
			(ready < pods || pods == *o.Spec.Replicas && o.Status.UpdatedReplicas >= podsToUpdate(o))
	case *appsv1.DaemonSet:
		return o.Status.ObservedGeneration == o.Generation && o.Status.DesiredNumberScheduled == pods && o.Status.NumberReady == ready
	case *batchv1.Job:
		return jobCaughtUp(o, pods)
	case *corev1.PersistentVolumeClaim:
		return o.Status.Phase != corev1.ClaimPending || o.Spec.StorageClassName != nil
	case *corev1.ResourceQuota:
		return equality.Semantic.DeepEqual(o.Spec.Hard, o.Status.Hard) && len(o.Status.Used) == len(o.Status.Hard)
	}
	return true
}

func (w *workloads) deploymentCaughtUp(d *appsv1.Deployment) bool {
	var pods, ready int32
	for _, set := range w.replicaSets.Items {
		if metav1.IsControlledBy(&set, d) {
			pods, ready = pods+set.Status.Replicas, ready+set.Status.ReadyReplicas
		}
	}
	return d.Status.ObservedGeneration == d.Generation && d.Status.Replicas == pods && d.Status.ReadyReplicas == ready &&
		(ready < cmp.Or(pods, 1) || progressOf(d) == nil || d.Status.UnavailableReplicas > 0)
}

// podsToUpdate counts the pods that a StatefulSet's controller replaces by itself.
func podsToUpdate(set *appsv1.StatefulSet) int32 {
	switch strategy := set.Spec.UpdateStrategy; {
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		return 0
	case strategy.RollingUpdate != nil:
		return *set.Spec.Replicas - *strategy.RollingUpdate.Partition
	}
	return *set.Spec.Replicas
}

func jobCaughtUp(job *batchv1.Job, running int32) bool {
	for _, c := range job.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == batchv1.JobComplete, c.Type == batchv1.JobFailed:
			return job.Spec.TTLSecondsAfterFinished == nil || *job.Spec.TTLSecondsAfterFinished > 0
		case c.Type == batchv1.JobSuspended:
			return true
		}
	}
	return running > 0 && job.Status.Active == running
}

// podsOf counts the unfinished pods of a controller, and those of them that are ready.
func (w *workloads) podsOf(uid types.UID) (pods, ready int32) {
	for _, pod := range w.pods.Items {
		if owner := metav1.GetControllerOf(&pod); owner != nil && owner.UID == uid && !podstatus.Finished(&pod) {
			if pods++; podstatus.Ready(&pod) {
				ready++
			}
		}
	}
	return pods, ready
}

// mounted reports whether obj is a claim that a pod keeps from being deleted.
func (w *workloads) mounted(obj metav1.Object) bool {
	_, isClaim := obj.(*corev1.PersistentVolumeClaim)
	return isClaim && slices.ContainsFunc(w.pods.Items, func(pod corev1.Pod) bool {
		return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == obj.GetName()
		})
	})
}
