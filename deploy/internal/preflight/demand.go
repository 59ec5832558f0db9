package preflight

import (
	"cmp"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/quota"
	"github.com/safehelm/safehelm/render/bundle"
)

// Demands returns the extra quota that a plan needs in each namespace. It counts
// only the hooks that are sure to remain. The hooks must have been read.
func (s Snapshot) Demands(results []*Result, hooks []*desired.Hook) map[string]quota.Demand {
	demands, seen := map[string]quota.Demand{}, map[bundle.Key]bool{}
	write := func(key bundle.Key, before, after *unstructured.Unstructured) {
		if _, known := demands[key.Namespace]; !known {
			demands[key.Namespace] = quota.NewDemand()
		}
		demands[key.Namespace].Write(before, after)
	}
	for _, r := range results {
		if seen[r.Key] = true; r.Op != "" && r.Refusal == "" {
			write(r.Key, r.Live, cmp.Or(r.Answer, r.Body))
		}
	}
	for _, h := range hooks {
		if !seen[h.Key] && !h.RunsPods() && !h.DeletedOn(bundle.HookSucceeded) {
			seen[h.Key] = true
			write(h.Key, s.Live[h.Key].Object, h.Body)
		}
	}
	maps.DeleteFunc(demands, func(namespace string, d quota.Demand) bool { return namespace == "" || !d.Grows() })
	return demands
}
