package workload

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
)

// An EnvVar is one environment variable of one container.
type EnvVar struct {
	Container, Name string
	// Value is that of its last entry, and empty if that has a valueFrom.
	Value string
}

// RepeatedEnv returns the variables that a container of obj sets more than once.
// Helm 3 can create those, and the last entry is the one that counts.
func RepeatedEnv(obj *unstructured.Unstructured) (repeated []EnvVar) {
	for _, container := range Containers(PodSpec(obj)) {
		counts, last := map[string]int{}, map[string]string{}
		for _, entry := range slices.Backward(object.Items(container, "env")) {
			name := object.Text(entry, "name")
			switch counts[name]++; counts[name] {
			case 1:
				last[name] = object.Text(entry, "value")
			case 2:
				repeated = append(repeated, EnvVar{object.Text(container, "name"), name, last[name]})
			}
		}
	}
	return repeated
}
