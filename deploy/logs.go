package deploy

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/render/bundle"
)

const (
	logLines = 20
	logBytes = 1024
)

// hookLogs returns the end of what a hook's latest pod wrote, as the end of a
// sentence. Logs only add to a report, so a failure to read them is none.
func (r *run) hookLogs(ctx context.Context, hook *unstructured.Unstructured) string {
	reader, ok := r.cluster.(LogReader)
	pod := r.latestPod(ctx, hook)
	if !ok || pod == nil {
		return ""
	}
	var logs []string
	for _, container := range slices.Concat(items(pod.Object, "spec", "initContainers"), items(pod.Object, "spec", "containers")) {
		if log, err := reader.Logs(ctx, pod.GetNamespace(), pod.GetName(), textIn(container, "name"), logLines); err == nil && log != "" {
			logs = append(logs, strings.TrimSpace(log))
		}
	}
	// Redaction comes before the cut, which could leave part of a secret unrecognised.
	log := r.redact(strings.Join(logs, "\n"))
	if log == "" {
		return ""
	}
	return "; its log ends:\n" + strings.ToValidUTF8(log[max(len(log)-logBytes, 0):], "")
}

func (r *run) latestPod(ctx context.Context, hook *unstructured.Unstructured) *unstructured.Unstructured {
	switch key := bundle.KeyOf(hook); {
	case isCore(key, "Pod"):
		return hook
	case !isJob(key):
		return nil
	}
	pods, _ := r.cluster.List(ctx, Query{
		Kind: coreRef("Pod", "", "").GroupVersionKind(), Namespace: hook.GetNamespace(),
		Labels: map[string]string{"batch.kubernetes.io/controller-uid": string(hook.GetUID())},
	})
	if len(pods) == 0 {
		return nil
	}
	return slices.MaxFunc(pods, func(a, b *unstructured.Unstructured) int {
		return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
	})
}
