package apply

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/workload"
)

// ForMerge prepares obj for a three-way patch. Where fields exclude each other,
// such as an env var's value and valueFrom, it sets the one that only the live
// object has to null. The patch would otherwise keep it if someone else had set
// it.
func (r *Request) ForMerge(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if r.Live == nil || r.Group != "apps" && r.Group != "batch" {
		return obj
	}
	obj = obj.DeepCopy()
	forEachByName(workload.Containers(workload.PodSpec(obj)), workload.Containers(workload.PodSpec(r.Live)), func(want, live map[string]any) {
		forEachByName(object.Items(want, "env"), object.Items(live, "env"), func(want, live map[string]any) {
			clearAlternatives(want, live, "value", "valueFrom")
		})
		for _, path := range [][]string{{"livenessProbe"}, {"readinessProbe"}, {"startupProbe"}, {"lifecycle", "postStart"}, {"lifecycle", "preStop"}} {
			wantHandler, _ := object.Field(want, path...).(map[string]any)
			liveHandler, _ := object.Field(live, path...).(map[string]any)
			clearAlternatives(wantHandler, liveHandler, "exec", "httpGet", "tcpSocket", "grpc", "sleep")
		}
	})
	return obj
}

func forEachByName(want, live []map[string]any, visit func(want, live map[string]any)) {
	for _, item := range want {
		if i := slices.IndexFunc(live, func(other map[string]any) bool { return object.Text(other, "name") == object.Text(item, "name") }); i >= 0 {
			visit(item, live[i])
		}
	}
}

func clearAlternatives(want, live map[string]any, names ...string) {
	if !slices.ContainsFunc(names, func(name string) bool { return want[name] != nil }) {
		return
	}
	for _, name := range names {
		if want[name] == nil && live[name] != nil {
			want[name] = nil
		}
	}
}
