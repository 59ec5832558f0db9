package risk

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/spelling"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/safety"
)

// droppedClaimFields finds the custom resources that stop asking their operator
// for a claim, or ask for one of another name.
func droppedClaimFields(c Change) (losses []Loss) {
	for key, live := range c.Live.sorted() {
		if !strings.Contains(key.Group, ".") || strings.HasSuffix(key.Group, ".k8s.io") || live == c.Planned[key] || c.Rules[key.GroupKind()] != nil {
			continue
		}
		had, has := claimFields(live), claimFields(c.Planned[key])
		pointers, names := slices.Sorted(maps.Keys(had)), slices.Collect(maps.Values(has))
		// This loss has no subject, so a field that only the CRD's defaults supply does not hide its cause.
		if c.Planned[key] == nil && len(had) > 0 {
			losses = append(losses, lossf(safety.RiskStorage, key, "", "is dropped, and with it the storage at %s", pointers[0]))
			continue
		}
		for _, pointer := range pointers {
			name, kept := has[pointer]
			switch {
			case had[pointer] != "" && slices.Contains(names, had[pointer]):
			case kept && name != had[pointer]:
				losses = append(losses, lossf(safety.RiskStorage, key, pointer, "gets another claim at %s", pointer))
			case !kept && len(has) < len(had):
				losses = append(losses, lossf(safety.RiskStorage, key, pointer, "loses the storage at %s", pointer))
			}
		}
	}
	return losses
}

// claimFields maps the fields by which a custom resource asks for claims to the
// names that they give, if any. It leaves out what [volumesOf] finds.
func claimFields(obj *unstructured.Unstructured) map[string]string {
	fields := map[string]string{}
	if obj == nil {
		return fields
	}
	var skipped []string
	if spec, at := workload.FindPodSpec(obj); spec != nil {
		skipped = []string{valuetree.Pointer(at...) + "/volumes", "/spec/volumeClaimTemplates"}
	}
	valuetree.Walk(obj.Object["spec"], "/spec", func(pointer string, value any) {
		field, _ := value.(map[string]any)
		if asksForClaim(pointer, field) && !slices.ContainsFunc(skipped, func(outer string) bool { return valuetree.Within(pointer, outer) }) {
			fields[pointer] = cmp.Or(object.Text(field, "claimName"), object.Text(field, "metadata", "name"))
			skipped = append(skipped, pointer)
		}
	})
	return fields
}

// asksForClaim reports whether a field is one of Kubernetes' own for claims,
// which most operators embed, or gives some storage a size or a class.
func asksForClaim(pointer string, field map[string]any) bool {
	key, parent := path.Base(pointer), path.Base(valuetree.Parent(pointer))
	if len(field) == 0 || strings.Contains(pointer, "/ephemeral/") || field["enabled"] == false {
		return false
	}
	if key == "volumeClaimTemplate" || key == "persistentVolumeClaim" || parent == "volumeClaimTemplates" {
		return true
	}
	words := spelling.Words(key)
	return len(words) > 0 && slices.Contains([]string{"storage", "persistence", "volume", "pvc"}, words[len(words)-1]) && !slices.Contains(words, "ephemeral") &&
		slices.ContainsFunc([]string{"size", "storage", "storageClass", "storageClassName"}, func(name string) bool { return object.Text(field, name) != "" })
}
