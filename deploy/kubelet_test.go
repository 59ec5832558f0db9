package deploy_test

import (
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/safehelm/safehelm/deploy/deploytest"
)

// A kubelet writes, on a real server that has no controllers, the status that
// they would. It is quick, and serves scenarios that are not about rollouts.
type kubelet struct {
	w      *world
	client dynamic.Interface
	rule   func(*unstructured.Unstructured) deploytest.Outcome
}

func newKubelet(w *world) *kubelet {
	client, err := dynamic.NewForConfig(w.config)
	require.NoError(w, err)
	return &kubelet{w: w, client: client, rule: deploytest.Always(deploytest.Ready)}
}

type object = map[string]any

func (k *kubelet) tick() {
	for resource, statusOf := range map[schema.GroupVersionResource]func(*unstructured.Unstructured, deploytest.Outcome) object{
		{Group: "apps", Version: "v1", Resource: "deployments"}:  deploymentStatus,
		{Group: "apps", Version: "v1", Resource: "statefulsets"}: statefulSetStatus,
		{Group: "batch", Version: "v1", Resource: "jobs"}:        jobStatus,
		{Version: "v1", Resource: "pods"}:                        podStatus,
		{Version: "v1", Resource: "persistentvolumeclaims"}:      claimStatus,
	} {
		client := k.client.Resource(resource).Namespace(k.w.ns)
		list, err := client.List(k.w.ctx, metav1.ListOptions{})
		require.NoError(k.w, err)
		for _, obj := range list.Items {
			if obj.GetDeletionTimestamp() != nil && obj.GetKind() == "PersistentVolumeClaim" {
				_, err = client.Patch(k.w.ctx, obj.GetName(), types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
			} else if status := statusOf(&obj, k.rule(&obj)); status != nil {
				obj.Object["status"] = status
				_, err = client.UpdateStatus(k.w.ctx, &obj, metav1.UpdateOptions{FieldManager: "kubelet"})
			}
			require.NoError(k.w, err)
		}
	}
}

func deploymentStatus(obj *unstructured.Unstructured, outcome deploytest.Outcome) object {
	replicas := dig(obj.Object, "spec.replicas")
	// With maxUnavailable covering every replica, Kubernetes calls it Available with none ready.
	available := object{"type": "Available", "status": "True"}
	progressing := object{"type": "Progressing", "status": "True", "reason": "ReplicaSetUpdated"}
	status := object{
		"observedGeneration": obj.GetGeneration(), "replicas": replicas, "updatedReplicas": replicas,
		"conditions": []any{available, progressing},
	}
	switch outcome {
	case deploytest.Ready:
		status["readyReplicas"], status["availableReplicas"], progressing["reason"] = replicas, replicas, "NewReplicaSetAvailable"
	case deploytest.Failed:
		progressing["status"], progressing["reason"] = "False", "ProgressDeadlineExceeded"
	case deploytest.Pending, deploytest.ImageMissing:
	}
	return status
}

func statefulSetStatus(obj *unstructured.Unstructured, outcome deploytest.Outcome) object {
	if outcome != deploytest.Ready {
		return nil
	}
	replicas := dig(obj.Object, "spec.replicas")
	return object{
		"observedGeneration": obj.GetGeneration(), "replicas": replicas, "readyReplicas": replicas,
		"currentReplicas": replicas, "updatedReplicas": replicas,
	}
}

func jobStatus(obj *unstructured.Unstructured, outcome deploytest.Outcome) object {
	now := time.Now().UTC().Format(time.RFC3339)
	switch {
	case outcome == deploytest.Pending, dig(obj.Object, "status.conditions") != nil:
		return nil
	case outcome == deploytest.Failed:
		return object{"startTime": now, "failed": int64(1), "conditions": []any{
			object{"type": "FailureTarget", "status": "True", "reason": "BackoffLimitExceeded"},
			object{"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"},
		}}
	}
	return object{"startTime": now, "completionTime": now, "succeeded": int64(1), "conditions": []any{
		object{"type": "SuccessCriteriaMet", "status": "True"}, object{"type": "Complete", "status": "True"},
	}}
}

func podStatus(obj *unstructured.Unstructured, outcome deploytest.Outcome) object {
	if outcome == deploytest.Pending || dig(obj.Object, "status.phase") != "Pending" {
		return nil
	}
	return object{"phase": map[deploytest.Outcome]string{deploytest.Ready: "Succeeded", deploytest.Failed: "Failed"}[outcome]}
}

// claimStatus binds the claims that name no class.
func claimStatus(obj *unstructured.Unstructured, _ deploytest.Outcome) object {
	if dig(obj.Object, "spec.storageClassName") != nil || dig(obj.Object, "status.phase") == "Bound" {
		return nil
	}
	return object{"phase": "Bound", "capacity": dig(obj.Object, "spec.resources.requests")}
}

// setStatus merges YAML into the status of an object.
func (k *kubelet) setStatus(group, resource, name, status string) {
	_, err := k.client.Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}).Namespace(k.w.ns).
		Patch(k.w.ctx, name, types.MergePatchType, toJSON(k.w, "status: "+status), metav1.PatchOptions{}, "status")
	require.NoError(k.w, err)
}
