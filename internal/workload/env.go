package workload

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
)

// An EnvVar names one environment variable of one container.
type EnvVar struct{ Container, Name string }

// RepeatedEnv returns the variables that a container of obj sets more than once.
// Helm 3 can create those, and the last entry is the one that counts.
func RepeatedEnv(obj *unstructured.Unstructured) (repeated []EnvVar) {
	for _, container := range Containers(PodSpec(obj)) {
		counts := map[string]int{}
		for _, entry := range object.Items(container, "env") {
			name := object.Text(entry, "name")
			if counts[name]++; counts[name] == 2 {
				repeated = append(repeated, EnvVar{object.Text(container, "name"), name})
			}
		}
	}
	return repeated
}
