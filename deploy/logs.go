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
	if !ok || pod == nil || !r.readSecretsOf(ctx, pod) {
		return ""
	}
	var logs []string
	for _, container := range slices.Concat(items(pod.Object, "spec", "initContainers"), items(pod.Object, "spec", "containers")) {
		query := LogQuery{Namespace: pod.GetNamespace(), Pod: pod.GetName(), Container: textIn(container, "name"), Lines: logLines}
		if log, err := reader.Logs(ctx, query); err == nil && log != "" {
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

// readSecretsOf reads the Secrets that a pod was given, which need not be the
// release's, so that they are redacted. Without them, its log cannot be shown.
func (r *run) readSecretsOf(ctx context.Context, pod *unstructured.Unstructured) (ok bool) {
	spec := podSpec(pod)
	var names []string
	for _, container := range slices.Concat(items(spec, "initContainers"), items(spec, "containers")) {
		for _, from := range slices.Concat(items(container, "env"), items(container, "envFrom")) {
			names = append(names, textIn(from, "valueFrom", "secretKeyRef", "name"), textIn(from, "secretRef", "name"))
		}
	}
	for _, volume := range items(spec, "volumes") {
		names = append(names, textIn(volume, "secret", "secretName"))
		for _, source := range items(volume, "projected", "sources") {
			names = append(names, textIn(source, "secret", "name"))
		}
	}
	return !slices.ContainsFunc(names, func(name string) bool {
		if name == "" {
			return false
		}
		_, err := r.readOne(ctx, coreRef("Secret", pod.GetNamespace(), name))
		return err != nil
	})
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
