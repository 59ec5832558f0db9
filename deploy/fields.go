package deploy

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/render/bundle"
)

// The readers here copy nothing, and take a field of the wrong type as absent.

func field(obj map[string]any, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(obj, path...)
	return value
}

func text(obj *unstructured.Unstructured, path ...string) string {
	return textIn(obj.Object, path...)
}

func textIn(obj map[string]any, path ...string) string {
	value, _ := field(obj, path...).(string)
	return value
}

// items returns the maps in a list.
func items(obj map[string]any, path ...string) []map[string]any {
	list, _ := field(obj, path...).([]any)
	maps := make([]map[string]any, 0, len(list))
	for _, item := range list {
		if m, ok := item.(map[string]any); ok {
			maps = append(maps, m)
		}
	}
	return maps
}

// podSpec returns that of a Pod or of a workload's template, or nil.
func podSpec(obj *unstructured.Unstructured) map[string]any {
	for _, path := range [][]string{{"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}, {"spec"}} {
		if spec, ok := field(obj.Object, path...).(map[string]any); ok && spec["containers"] != nil {
			return spec
		}
	}
	return nil
}

// trueCondition returns obj's condition of that type if its status is True, or nil.
func trueCondition(obj *unstructured.Unstructured, kind string) map[string]any {
	for _, c := range items(obj.Object, "status", "conditions") {
		if c["type"] == kind && c["status"] == "True" {
			return c
		}
	}
	return nil
}

func terminating(obj *unstructured.Unstructured) bool {
	return obj != nil && field(obj.Object, "metadata", "deletionTimestamp") != nil
}

func isCRD(key bundle.Key) bool {
	return key.Kind == "CustomResourceDefinition" && key.Group == "apiextensions.k8s.io"
}

func isCore(key bundle.Key, kind string) bool { return key.Kind == kind && key.Group == "" }

func isJob(key bundle.Key) bool { return key.Kind == "Job" && key.Group == "batch" }

func coreRef(kind, namespace, name string) Ref {
	return Ref{Key: bundle.Key{Kind: kind, Namespace: namespace, Name: name}, Version: "v1"}
}
