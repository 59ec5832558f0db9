package deploy

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/diagnosis"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
)

const (
	logLines = 20
	logBytes = 1024
)

// A logReader reads pods' logs for messages. Logs only add detail, so a failed
// read is ignored.
type logReader struct {
	// cluster is nil if it cannot read logs.
	cluster LogReader
	view    *view
	secrets *secrets
}

// endOfHookLog returns the end of the log of a hook's latest pod, or "".
func (l *logReader) endOfHookLog(ctx context.Context, hook *unstructured.Unstructured) string {
	if l.cluster == nil {
		return ""
	}
	pod := l.latestPod(ctx, hook)
	if pod == nil || !l.readSecretsOf(ctx, pod) {
		return ""
	}
	var all []diagnosis.Log
	for _, container := range workload.Containers(workload.PodSpec(pod)) {
		all = append(all, diagnosis.Log{Container: object.Text(container, "name")})
	}
	return quoteLog(l.end(ctx, pod, all...))
}

// quoteLog adds a heading to the end of a log, unless that is empty.
func quoteLog(log string) string {
	if log == "" {
		return ""
	}
	return "its log ends:\n" + log
}

// end returns the last lines of a pod's logs, redacted. The pod's Secrets must have been read.
func (l *logReader) end(ctx context.Context, pod *unstructured.Unstructured, wanted ...diagnosis.Log) string {
	if l.cluster == nil {
		return ""
	}
	var logs []string
	for _, w := range wanted {
		query := LogQuery{Namespace: pod.GetNamespace(), Pod: pod.GetName(), Container: w.Container, Previous: w.Previous, Lines: logLines}
		if log, err := l.cluster.Logs(ctx, query); err == nil && log != "" {
			logs = append(logs, strings.TrimSpace(log))
		}
	}
	// Redact before truncating, which could otherwise leave part of a secret unrecognised.
	log := l.secrets.redact(strings.Join(logs, "\n"))
	return strings.ToValidUTF8(log[max(len(log)-logBytes, 0):], "")
}

// readSecretsOf reads the Secrets that a pod was given, which need not be the
// release's, so that they are redacted. Without them, its log cannot be shown.
func (l *logReader) readSecretsOf(ctx context.Context, pod *unstructured.Unstructured) (ok bool) {
	return !slices.ContainsFunc(workload.References(pod), func(ref workload.Reference) bool {
		if ref.Kind != "Secret" || ref.Use == workload.ImagePull {
			return false
		}
		_, err := l.view.readOne(ctx, object.Ref{Key: ref.Key, Version: "v1"})
		return err != nil
	})
}

func (l *logReader) latestPod(ctx context.Context, hook *unstructured.Unstructured) *unstructured.Unstructured {
	switch key := bundle.KeyOf(hook); {
	case object.IsCore(key, "Pod"):
		return hook
	case !object.IsJob(key):
		return nil
	}
	pods, _ := listSelected(ctx, l.view.reader, "Pod", hook)
	pods = slices.DeleteFunc(pods, func(pod *unstructured.Unstructured) bool { return !metav1.IsControlledBy(pod, hook) })
	if len(pods) == 0 {
		return nil
	}
	return slices.MaxFunc(pods, func(a, b *unstructured.Unstructured) int {
		return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
	})
}
