package migrate

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/workload"
)

// strategicOnce is [strategic], but leaves one entry of an env variable that
// live repeats, as an apply does. Helm's patch would change only the first
// entry, which the last one overrides.
func strategicOnce(previous, desired, live *unstructured.Unstructured, meta strategicpatch.LookupPatchMeta) (map[string]any, error) {
	repeated := slices.DeleteFunc(workload.RepeatedEnv(live), func(v workload.EnvVar) bool {
		env, _ := containerOf(desired, v)["env"].([]any)
		return !slices.ContainsFunc(env, sets(v))
	})
	if len(repeated) == 0 {
		return strategic(previous, desired, live, meta)
	}
	// The patch adds each variable as if it were new, after it deletes every entry of that name.
	live = live.DeepCopy()
	for _, v := range repeated {
		container := containerOf(live, v)
		env, _ := container["env"].([]any)
		container["env"] = slices.DeleteFunc(env, sets(v))
	}
	changes, err := strategic(previous, desired, live, meta)
	if err != nil {
		return nil, err
	}
	for _, v := range repeated {
		container := patchedContainer(changes, v.Container)
		env, _ := container["env"].([]any)
		container["env"] = append(env, map[string]any{"name": v.Name, "$patch": "delete"})
	}
	return changes, nil
}

func sets(v workload.EnvVar) func(entry any) bool {
	return func(entry any) bool {
		fields, _ := entry.(map[string]any)
		return fields["name"] == v.Name
	}
}

func containerOf(obj *unstructured.Unstructured, v workload.EnvVar) map[string]any {
	return named(workload.Containers(workload.PodSpec(obj)), v.Container)
}

// patchedContainer finds a container in a patch, whose pod spec may have only init containers.
func patchedContainer(patch map[string]any, name string) map[string]any {
	if container := named(workload.Containers(patch), name); container != nil {
		return container
	}
	for _, key := range []string{"spec", "jobTemplate", "template"} {
		if below, ok := patch[key].(map[string]any); ok {
			return patchedContainer(below, name)
		}
	}
	return nil
}

func named(containers []map[string]any, name string) map[string]any {
	for _, container := range containers {
		if object.Text(container, "name") == name {
			return container
		}
	}
	return nil
}
