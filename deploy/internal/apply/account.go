package apply

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/fieldowners"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/workload"
)

// clearOldAccount changes obj to clear the live object's service account, if the
// chart has stopped naming one. The server also keeps the name in the deprecated
// field serviceAccount, which no manager owns, and would restore it from there.
func clearOldAccount(obj, live *unstructured.Unstructured, manager string) {
	spec, path := workload.FindPodSpec(obj)
	if spec == nil || live == nil || object.Text(spec, "serviceAccountName")+object.Text(spec, "serviceAccount") != "" {
		return
	}
	field := slices.Concat(path, []string{"serviceAccountName"})
	if object.Text(live.Object, field...) == "" || !(fieldowners.Managers{Ours: manager}).Wrote(live, field...) {
		return
	}
	spec["serviceAccountName"], spec["serviceAccount"] = "", ""
}
