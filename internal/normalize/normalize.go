// Package normalize turns objects that Helm 3 accepts into objects that
// server-side apply accepts, with the same result.
//
// [Object] does what needs no schema. What does need one is left to the API
// server, which has it: [DropUndeclared] acts on the server's refusal.
package normalize

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/workload"
)

// Object normalises obj in place. It returns a printable warning, which names
// the field but not the object, wherever the meaning could differ from what the
// chart's author expects. It is idempotent.
func Object(obj *unstructured.Unstructured, namespaced bool, defaultNamespace string) (warnings []string) {
	n := normalizer{}
	gk := obj.GroupVersionKind().GroupKind()
	if metadata, ok := obj.Object["metadata"].(map[string]any); ok {
		n.metadata(metadata)
	}
	if !namespaced {
		obj.SetNamespace("")
	} else if obj.GetNamespace() == "" {
		obj.SetNamespace(defaultNamespace)
	}
	// In a custom resource, only the schema tells whether a null or a status is data.
	if BuiltIn(gk) {
		if !blank(obj.Object["status"]) {
			n.warn("status is set by the cluster, so the rendered one is ignored")
		}
		delete(obj.Object, "status")
		n.nulls(obj.Object, "")
		n.kind(gk, obj.Object)
	}
	slices.Sort(n.warnings)
	return slices.Compact(n.warnings)
}

// WithoutRepeatedEnv returns a copy of a workload in which repeated env
// variables are resolved as [Object] resolves them, and nothing else is changed.
func WithoutRepeatedEnv(obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	for _, container := range workload.Containers(workload.PodSpec(obj)) {
		new(normalizer).env(container)
	}
	return obj
}

// Check refuses what Helm 3 refuses too, and what must not get as far as the
// server: Unstructured reads all labels as absent if one is not a string, and
// the server quotes a Secret's mistyped value. The error shows no value.
func Check(obj *unstructured.Unstructured) error {
	paths := [][]string{{"metadata", "labels"}, {"metadata", "annotations"}}
	if obj.GroupVersionKind().GroupKind() == (schema.GroupKind{Kind: "Secret"}) {
		paths = append(paths, []string{"data"}, []string{"stringData"})
	}
	for _, path := range paths {
		value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
		entries, ok := value.(map[string]any)
		if !ok && value != nil {
			return fmt.Errorf("%s must be a map", strings.Join(path, "."))
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if _, ok := entries[key].(string); !ok && entries[key] != nil {
				return fmt.Errorf("%s[%.300q] must be a string: quote it in the template", strings.Join(path, "."), key)
			}
		}
	}
	return nil
}

type normalizer struct {
	warnings []string
}

func (n *normalizer) warn(format string, args ...any) {
	n.warnings = append(n.warnings, printable.Clip(printable.Line(fmt.Sprintf(format, args...)), 1000))
}

// BuiltIn reports whether the server decodes a kind into a Go type.
func BuiltIn(gk schema.GroupKind) bool {
	switch strings.TrimSuffix(gk.Group, ".k8s.io") {
	case "", "apps", "autoscaling", "batch", "extensions", "policy":
		return gk.Kind != "ControllerRevision" && !strings.Contains(gk.Group, ".")
	case "admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination", "discovery",
		"events", "flowcontrol.apiserver", "networking", "node", "rbac.authorization", "resource", "scheduling", "storage":
		return strings.HasSuffix(gk.Group, ".k8s.io")
	}
	return false
}

func (n *normalizer) metadata(metadata map[string]any) {
	n.nulls(metadata, "metadata")
	for _, key := range []string{
		"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "generation",
		"managedFields", "resourceVersion", "selfLink", "uid",
	} {
		if !blank(metadata[key]) {
			n.warn("metadata.%s is set by the cluster, so the rendered one is ignored", key)
		}
		delete(metadata, key)
	}
	dedupe(metadata, "finalizers", "")
	dedupe(metadata, "ownerReferences", "uid")
}

// nulls removes the null fields of a built-in kind. A create reads them as
// absent, but an apply would claim them and reset what others have set.
func (n *normalizer) nulls(value any, name string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			n.nulls(item, "")
		}
	case map[string]any:
		for key, child := range value {
			switch {
			case key == "openAPIV3Schema" && child != nil, key == "opaque" && child != nil:
				// These hold arbitrary JSON, and are applied whole.
			case child != nil:
				n.nulls(child, key)
			case holdsStrings(name, key):
				value[key] = ""
			default:
				if name == "limits" || name == "requests" || name == "hard" {
					n.warn("%s.%s is null and is left out, as by a Helm 3 upgrade; a Helm 3 install would set it to 0", name, key)
				}
				delete(value, key)
			}
		}
	}
}

// holdsStrings reports whether key is in a map of strings, where the server
// reads a null as an empty value: the key exists, and pods may depend on it.
func holdsStrings(name, key string) bool {
	switch name {
	case "labels", "annotations", "matchLabels", "data", "binaryData", "stringData", "volumeAttributes":
		return true
	case "selector", "nodeSelector": // in some kinds, a structure with these fields
		return key != "matchLabels" && key != "matchExpressions" && key != "nodeSelectorTerms"
	}
	return false
}

func (n *normalizer) kind(gk schema.GroupKind, obj map[string]any) {
	switch gk.Kind {
	case "Secret":
		foldStringData(obj)
	case "ServiceAccount":
		dedupe(obj, "secrets", "name")
	case "Pod":
		n.podSpec(mapAt(obj, "spec"))
	case "PodTemplate":
		n.podSpec(mapAt(obj, "template", "spec"))
	case "CronJob":
		n.podSpec(mapAt(obj, "spec", "jobTemplate", "spec", "template", "spec"))
	case "DaemonSet", "Deployment", "Job", "ReplicaSet", "ReplicationController", "StatefulSet":
		n.podSpec(mapAt(obj, "spec", "template", "spec"))

	// These kinds ship empty fields for a controller to fill in, which an apply would empty again.
	case "ClusterRole":
		if obj["aggregationRule"] != nil {
			dropBlank(obj, "rules")
		}
	case "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		for _, webhook := range mapsAt(obj, "webhooks") {
			dropBlank(mapAt(webhook, "clientConfig"), "caBundle")
		}
	case "CustomResourceDefinition":
		dropBlank(mapAt(obj, "spec", "conversion", "webhook", "clientConfig"), "caBundle")
	case "APIService":
		dropBlank(mapAt(obj, "spec"), "caBundle")
	}
}

// foldStringData does what the server does, but early enough that the keys are
// owned under data, and go when the chart drops them. What is mistyped stays,
// to be refused.
func foldStringData(secret map[string]any) {
	data := mapAt(secret, "data")
	if data == nil && secret["data"] != nil {
		return
	}
	for key, value := range data {
		if text, ok := value.(string); ok && strings.ContainsAny(text, "\r\n") {
			data[key] = strings.NewReplacer("\r", "", "\n", "").Replace(text)
		}
	}
	plain := mapAt(secret, "stringData")
	for key, value := range plain {
		if text, ok := value.(string); ok {
			if data == nil {
				data = map[string]any{}
				secret["data"] = data
			}
			data[key] = base64.StdEncoding.EncodeToString([]byte(text))
			delete(plain, key)
		}
	}
	if plain != nil && len(plain) == 0 {
		delete(secret, "stringData")
	}
}

// blank reports whether value holds nothing but zero values.
func blank(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			if !blank(child) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	}
	return value == nil || value == "" || value == int64(0) || value == false
}

func dropBlank(parent map[string]any, key string) {
	if blank(parent[key]) {
		delete(parent, key)
	}
}

// mapAt returns the map at a path, or nil.
func mapAt(m map[string]any, path ...string) map[string]any {
	for _, key := range path {
		m, _ = m[key].(map[string]any)
	}
	return m
}

// mapsAt returns the items of the list at key, or nil unless all are maps.
func mapsAt(parent map[string]any, key string) []map[string]any {
	list, _ := parent[key].([]any)
	items := make([]map[string]any, len(list))
	for i, item := range list {
		var ok bool
		if items[i], ok = item.(map[string]any); !ok {
			return nil
		}
	}
	return items
}
