package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render/bundle"
)

// checkUndone fails if a workload is ready with pods other than the revision's,
// as after "kubectl rollout undo". Those may need what is about to be pruned.
func (r *run) checkUndone(ctx context.Context, entries []*entry) (observation, error) {
	changed := slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool {
		live := r.live[e.Key].object
		return live == nil || isJob(e.Key) || field(live.Object, "spec", "template", "spec", "containers") == nil ||
			r.stranger(live, e) != "" || e.Verdict.Live == drift.Fingerprint(live)
	})
	if len(changed) == 0 {
		return done, nil
	}
	shipments, err := r.shipEntries(ctx, changed)
	if err != nil {
		return observation{}, err
	}
	leaving, reasons := r.state.entries(dropped, overdue), make([]string, len(changed))
	errs := each(ctx, r, shipments, func(i int, s *shipment) error {
		result, err := r.compare(ctx, s, changed[i])
		if err == nil && s.live != nil {
			reasons[i] = s.undone(result.Diff, leaving)
		}
		return err
	})
	for i, err := range errs {
		if err != nil && !refused(err) {
			return observation{}, fmt.Errorf("comparing %s: %w", changed[i].Key, err)
		}
	}
	if reasons = slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" }); len(reasons) > 0 {
		return failed("%s", some(reasons)), nil
	}
	return done, nil
}

// undone says how a workload differs in what it runs or needs, or "". Other
// fields are left to drift, since controllers tune them on purpose.
func (s *shipment) undone(diff drift.Diff, leaving []*entry) string {
	for _, c := range diff {
		// With no other manager it is a webhook's work, or a late write of our own.
		suspect := len(leaving) > 0 || c.Manager != "" && c.Manager != s.opts.Manager
		if suspect && strings.HasPrefix(c.Path, "/spec/template/") && strings.HasSuffix(c.Path, "/image") {
			return fmt.Sprintf("%s after it was applied", Drift{Object: s.Key, Diff: drift.Diff{c}})
		}
	}
	live, desired := needsOf(s.live), needsOf(s.body)
	for _, e := range leaving {
		if live[e.Key] && !desired[e.Key] {
			return fmt.Sprintf("%s: someone has it use %s again, which this revision drops", s.Key, e.Key)
		}
	}
	return ""
}

// needsOf returns the ConfigMaps, Secrets and service account that a workload's pods name.
func needsOf(workload *unstructured.Unstructured) map[bundle.Key]bool {
	needs := map[bundle.Key]bool{}
	need := func(kind, name string) { needs[coreRef(kind, workload.GetNamespace(), name).Key] = true }
	var walk func(under string, value any)
	walk = func(under string, value any) {
		switch node := value.(type) {
		case []any:
			for _, item := range node {
				walk(under, item)
			}
		case map[string]any:
			switch under {
			case "configMap", "configMapRef", "configMapKeyRef":
				need("ConfigMap", textIn(node, "name"))
			case "secret", "secretRef", "secretKeyRef", "imagePullSecrets":
				need("Secret", textIn(node, "name")+textIn(node, "secretName")) // a volume has the second
			}
			for name, child := range node {
				walk(name, child)
			}
		}
	}
	spec := podSpec(workload)
	walk("", spec)
	need("ServiceAccount", textIn(spec, "serviceAccountName"))
	need("ServiceAccount", textIn(spec, "serviceAccount"))
	return needs
}
