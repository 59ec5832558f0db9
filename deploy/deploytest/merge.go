package deploytest

import (
	"crypto/sha256"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
)

// merges remembers the results of applies. The merge is most of a write's cost,
// and the same one recurs after each dry run and in each run of a simulation.
var merges = memo[mergeKey, mergeResult]{limit: 1 << 12}

// maxRemembered bounds the JSON of a merge's inputs, and so the memo's size.
const maxRemembered = 32 << 10

type mergeKey struct {
	kind   *kind
	inputs [sha256.Size]byte
}

type mergeResult struct {
	obj object
	err error
}

// merge returns the live object with body applied to it.
func (w *write) merge(body *unstructured.Unstructured) (object, error) {
	compute := func() mergeResult {
		// With the times taken out, one in the result marks an entry as changed.
		base := w.base()
		base.SetManagedFields(untimed(base.GetManagedFields()))
		merged, err := w.kind.fieldManager(w.ref.Version, "").Apply(base, body, w.Manager, true)
		obj, _ := merged.(object)
		return mergeResult{obj, err}
	}
	var result mergeResult
	key, reusable := w.mergeKey(body)
	if reusable {
		result = merges.get(key, compute)
	} else {
		result = compute()
	}
	if result.err != nil {
		return nil, result.err
	}
	obj := result.obj.DeepCopyObject().(object)
	obj.SetManagedFields(w.retimed(obj.GetManagedFields()))
	if job, ok := obj.(*batchv1.Job); ok && w.old == nil && len(body.GetLabels()) == 0 {
		job.Labels = job.Spec.Template.Labels // one map again, as defaulting left them
	}
	if reusable && w.old != nil {
		obj.SetResourceVersion(w.live.GetResourceVersion())
		obj.SetGeneration(w.live.GetGeneration())
		obj.SetCreationTimestamp(w.live.GetCreationTimestamp())
		if w.kind.separatesStatus(w.ref.Version) {
			copyStatus(obj, w.live)
		}
	}
	return obj, nil
}

// mergeKey leaves out the live fields that depend on when things happened. They
// pass through a merge untouched, unless the body has something to say of them.
func (w *write) mergeKey(body *unstructured.Unstructured) (_ mergeKey, reusable bool) {
	metadata, _ := body.Object["metadata"].(map[string]any)
	version, conditional := metadata["resourceVersion"]
	if has(body.Object, "status") || has(metadata, "generation") || has(metadata, "creationTimestamp") ||
		conditional && (w.old == nil || version != w.old.GetResourceVersion()) {
		return mergeKey{}, false
	}
	sent := &stored{Unstructured: body}
	if conditional {
		sent = sent.edit()
		sent.metadata()["resourceVersion"] = "current"
	}
	inputs := []any{w.Manager, sent.Object}
	if w.old != nil {
		live := w.old.edit()
		for _, name := range []string{"resourceVersion", "generation", "creationTimestamp", "managedFields"} {
			delete(live.metadata(), name)
		}
		if w.kind.separatesStatus(w.ref.Version) {
			delete(live.Object, "status")
		}
		inputs = append(inputs, live.Object, untimed(w.old.entries))
	}
	data, err := json.Marshal(inputs)
	return mergeKey{w.kind, sha256.Sum256(data)}, err == nil && len(data) <= maxRemembered
}

func has(fields map[string]any, name string) bool {
	_, ok := fields[name]
	return ok
}

func untimed(entries []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	entries = slices.Clone(entries)
	for i := range entries {
		entries[i].Time = nil
	}
	return entries
}

// retimed stamps the entries that a merge changed, and gives the rest their times back.
func (w *write) retimed(entries []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	for i, entry := range entries {
		if entry.Time != nil {
			entries[i].Time = &metav1.Time{Time: w.now.Truncate(time.Second)}
		} else if w.old != nil {
			for _, old := range w.old.entries {
				if sameManager(entry, old) {
					entries[i].Time = old.Time
				}
			}
		}
	}
	return entries
}
