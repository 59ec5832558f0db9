package render

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Labels returns a step that sets labels in the metadata of every object. It
// leaves selectors and pod templates alone, so it restarts no pod and changes no
// immutable field.
func Labels(labels map[string]string) Step {
	return metadataStep("labels", labels, func(key, value string) []string {
		return append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...)
	})
}

// Annotations returns a step that sets annotations in the metadata of every object.
func Annotations(annotations map[string]string) Step {
	return metadataStep("annotations", annotations, func(key, _ string) []string {
		if key == hookAnnotation {
			return []string{"it would turn every object into a hook"}
		}
		return validation.IsQualifiedName(strings.ToLower(key))
	})
}

func metadataStep(field string, entries map[string]string, check func(key, value string) []string) Step {
	own := map[string]string{}
	maps.Copy(own, entries)
	return builtin(field, own, func(_ Release, objects []Object) ([]Object, error) {
		for _, key := range slices.Sorted(maps.Keys(own)) {
			if faults := check(key, own[key]); len(faults) > 0 {
				return nil, fmt.Errorf("%.320q: %s", key, faults[0])
			}
			for _, obj := range objects {
				// SetLabels would drop all of the object's labels if one were not a string.
				target, err := childMap(obj.Object, "metadata", field)
				if err != nil {
					return nil, fmt.Errorf("%v: %w", obj, err)
				}
				target[key] = own[key]
			}
		}
		return objects, nil
	})
}

// childMap returns the map at path, making it where it is absent or null.
func childMap(fields map[string]any, path ...string) (map[string]any, error) {
	for _, key := range path {
		if fields[key] == nil {
			fields[key] = map[string]any{}
		}
		child, ok := fields[key].(map[string]any)
		if !ok {
			return nil, fmt.Errorf("its %s is not a map", key)
		}
		fields = child
	}
	return fields, nil
}

// Owner returns a step that adds an owner reference to the objects that can
// have it. Namespace is the owner's, and empty for a cluster-scoped owner.
//
// A namespaced owner can own only objects in its namespace, so the step skips the
// others. It skips a kind whose scope is unknown, with a warning. It also skips
// hooks that run at uninstall, since they may have to outlive the owner.
//
// Kubernetes collects the objects when their owner goes, without asking the
// deletion gate. Put a finalizer on the owner and uninstall first: package
// deploy strips the reference from each object that it retains.
func Owner(ref metav1.OwnerReference, namespace string) Step {
	ref = *ref.DeepCopy()
	flag := func(b *bool) string { return strconv.FormatBool(b != nil && *b) }
	config := []string{ref.APIVersion, ref.Kind, namespace, ref.Name, string(ref.UID), flag(ref.Controller), flag(ref.BlockOwnerDeletion)}

	return builtin("owner", config, func(release Release, objects []Object) ([]Object, error) {
		if slices.Contains([]string{ref.APIVersion, ref.Kind, ref.Name, string(ref.UID)}, "") {
			return nil, errors.New("the reference needs an apiVersion, a kind, a name and a UID")
		}
		for _, obj := range objects {
			switch home, known := release.NamespaceOf(obj); {
			case namespace != "" && home != namespace, runsAtUninstall(obj):
			case namespace != "" && !known:
				release.Warnf("%v gets no owner reference: its kind is not known to be namespaced", obj)
			default:
				if err := addOwner(obj, ref); err != nil {
					return nil, fmt.Errorf("%v: %w", obj, err)
				}
			}
		}
		return objects, nil
	})
}

func runsAtUninstall(obj Object) bool {
	metadata, _ := obj.Object["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	events, _ := annotations[hookAnnotation].(string)
	return strings.Contains(strings.ToLower(events), "-delete")
}

func addOwner(obj Object, ref metav1.OwnerReference) error {
	metadata, err := childMap(obj.Object, "metadata")
	if err != nil {
		return err
	}
	owners, ok := metadata["ownerReferences"].([]any)
	if !ok && metadata["ownerReferences"] != nil {
		return errors.New("its ownerReferences is not a list")
	}
	added, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&ref)
	if err != nil {
		return err
	}
	var kept []any
	for _, owner := range owners {
		switch other, _ := owner.(map[string]any); {
		case other["uid"] == added["uid"]:
		case other["controller"] == true && added["controller"] == true:
			return errors.New("it has a controller already, and Kubernetes allows only one")
		default:
			kept = append(kept, owner)
		}
	}
	metadata["ownerReferences"] = append(kept, added)
	return nil
}
