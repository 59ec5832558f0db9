package deploy

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/readiness"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// deleteStuckPods deletes, for each unready StatefulSet of the release, the
// outdated pod that its controller would otherwise wait for indefinitely.
func (p *pruner) deleteStuckPods(ctx context.Context, unready []*unstructured.Unstructured) error {
	for _, set := range unready {
		key := bundle.KeyOf(set)
		if !readiness.MayBeStuck(set) || state.OtherOwner(p.release, set, p.journal.state.Entry(key)) != "" {
			continue
		}
		if err := p.deleteStuckPod(ctx, set); apierror.Refused(err) {
			p.report.warnf("%s may wait for an outdated pod that is not ready, which then has to be deleted by hand: %v", key, err)
		} else if err != nil {
			return fmt.Errorf("replacing an outdated pod of %s: %w", key, err)
		}
	}
	return nil
}

// deleteStuckPodsOnce is deleteStuckPods for a rollout that does not wait. Which
// pods are outdated is known only once the controller has seen the change, so it
// waits for that alone, if it may.
func (p *pruner) deleteStuckPodsOnce(ctx context.Context, mayWait bool) (outcome, error) {
	var sets []*unstructured.Unstructured
	for _, e := range p.journal.state.With(state.Current) {
		if !object.IsApps(e.Key, "StatefulSet") {
			continue
		}
		set, err := p.view.readOne(ctx, e.Ref)
		switch {
		case err != nil:
			return outcome{}, err
		case set == nil:
		case mayWait && readiness.MayGetStuck(set):
			return waitingFor("%s has a pod that is not ready, and its controller has yet to see the change", e.Key), nil
		default:
			sets = append(sets, set)
		}
	}
	return done, p.deleteStuckPods(ctx, sets)
}

func (p *pruner) deleteStuckPod(ctx context.Context, set *unstructured.Unstructured) error {
	pods, err := listSelected(ctx, p.view.reader, "Pod", set)
	s := p.journal.state
	pod := readiness.StuckPod(set, pods, s.Good == 0 && !s.Entry(bundle.KeyOf(set)).PreExisting)
	if err != nil || pod == nil {
		return err
	}
	key := bundle.KeyOf(pod)
	op, reason, err := p.writer.delete(ctx, deletion.RunGate(p.release, s), deletion.OfPod(pod), metav1.DeletePropagationBackground)
	switch {
	case err != nil:
		return err
	case op == safety.OpDelete:
		p.report.emit(ctx, EventObjectDeleted, key, "it is outdated and not ready, and blocks the update of its StatefulSet")
	case op == safety.OpRetain:
		p.report.warnf("%s blocks the update of its StatefulSet, and is retained: %s", key, reason)
	}
	return nil
}

// listSelected lists the objects of a core kind that have the labels of a workload's selector.
func listSelected(ctx context.Context, reader Reader, kind string, workload *unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	labels, _, _ := unstructured.NestedStringMap(workload.Object, "spec", "selector", "matchLabels")
	return reader.List(ctx, Query{Kind: schema.GroupVersionKind{Version: "v1", Kind: kind}, Namespace: workload.GetNamespace(), Labels: labels})
}
