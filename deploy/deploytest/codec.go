package deploytest

import (
	"fmt"
	"maps"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
)

// An object is on its way through the server: a Go struct for a built-in kind,
// as in the real server, which is what drops unknown fields and zero values
// and makes quantities canonical, and unstructured for any other.
type object interface {
	metav1.Object
	runtime.Object
}

// scheme is private, because callers add their own types to client-go's.
var scheme = sync.OnceValue(func() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(clientscheme.AddToScheme(s))
	utilruntime.Must(apiextensionsv1.AddToScheme(s))
	return s
})

func (k *kind) typed(version string) bool {
	return k.custom == nil && scheme().Recognizes(k.WithVersion(version))
}

func (k *kind) empty(version string) object {
	var obj object = &unstructured.Unstructured{}
	if k.typed(version) {
		made, _ := scheme().New(k.WithVersion(version))
		obj = made.(object)
	}
	obj.GetObjectKind().SetGroupVersionKind(k.WithVersion(version))
	return obj
}

// decode reads fields as the given version, sharing nothing with them.
func (k *kind) decode(fields map[string]any, version string) (object, error) {
	obj := k.empty(version)
	if u, ok := obj.(*unstructured.Unstructured); ok {
		u.Object = runtime.DeepCopyJSON(fields)
		if err := coerceMetadata(u); err != nil {
			return nil, err
		}
	} else if err := fromFields(fields, obj); err != nil {
		return nil, err
	}
	obj.GetObjectKind().SetGroupVersionKind(k.WithVersion(version))
	return obj, nil
}

// fromFields takes the slow way only to word an error as the server does.
func fromFields(fields map[string]any, into any) error {
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, into)
	if err == nil {
		return nil
	}
	data, _ := json.Marshal(fields)
	if worded := json.Unmarshal(data, into); worded != nil {
		return worded
	}
	return err
}

func coerceMetadata(u *unstructured.Unstructured) error {
	fields, ok := u.Object["metadata"].(map[string]any)
	if !ok && u.Object["metadata"] != nil {
		return fmt.Errorf("metadata is %T, not an object", u.Object["metadata"])
	}
	var metadata metav1.ObjectMeta
	err := fromFields(fields, &metadata)
	if err == nil {
		u.Object["metadata"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&metadata)
	}
	return err
}

// encode returns the fields of obj, which it shares if obj is unstructured.
func encode(obj runtime.Object) (map[string]any, error) {
	return runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
}

// received copies fields as a trip through JSON would.
func received(fields map[string]any) (*unstructured.Unstructured, error) {
	copied, err := copyJSON(fields)
	if err != nil {
		return nil, err
	}
	return &unstructured.Unstructured{Object: copied.(map[string]any)}, nil
}

func copyJSON(value any) (_ any, err error) {
	switch v := value.(type) {
	case nil, string, bool, int64:
		return v, nil
	case map[string]any:
		copied := make(map[string]any, len(v))
		for key, item := range v {
			if fields, ok := item.(map[string]any); ok && fields == nil {
				copied[key] = nil
			} else if copied[key], err = copyJSON(item); err != nil {
				return nil, err
			}
		}
		return copied, nil
	case []any:
		if v == nil {
			return nil, nil
		}
		copied := make([]any, len(v))
		for i, item := range v {
			if copied[i], err = copyJSON(item); err != nil {
				return nil, err
			}
		}
		return copied, nil
	}
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var copied any
	err = json.Unmarshal(data, &copied)
	return copied, err
}

// inVersion returns a stored object as another version shows it, sharing what
// it can. As for a CRD with no conversion webhook, only apiVersion changes,
// except for the CPU target of an autoscaler.
func inVersion(obj *unstructured.Unstructured, gvk schema.GroupVersionKind) *unstructured.Unstructured {
	if obj.GroupVersionKind().Version == gvk.Version {
		return obj
	}
	view := &unstructured.Unstructured{Object: maps.Clone(obj.Object)}
	view.SetGroupVersionKind(gvk)
	if spec, ok := view.Object["spec"].(map[string]any); ok && gvk.Group == "autoscaling" {
		view.Object["spec"] = convertAutoscaler(maps.Clone(spec), gvk.Version)
	}
	return view
}

func convertAutoscaler(spec map[string]any, version string) map[string]any {
	const v1Target = "targetCPUUtilizationPercentage"
	if version != "v1" {
		if target, ok := spec[v1Target]; ok {
			delete(spec, v1Target)
			spec["metrics"] = []any{map[string]any{"type": "Resource", "resource": map[string]any{
				"name": "cpu", "target": map[string]any{"type": "Utilization", "averageUtilization": target},
			}}}
		}
		return spec
	}
	metrics, _ := spec["metrics"].([]any)
	for _, metric := range metrics {
		if target := at(metric, "resource", "target", "averageUtilization"); target != nil && at(metric, "resource", "name") == "cpu" {
			spec[v1Target] = target
		}
	}
	delete(spec, "metrics")
	delete(spec, "behavior")
	return spec
}

// at returns the value under a path of keys, or nil.
func at(value any, path ...string) any {
	for _, key := range path {
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	return value
}

// A memo shares the results of a pure function between clusters, and forgets
// them all when it holds too many.
type memo[K comparable, V any] struct {
	limit   int
	mu      sync.Mutex
	results map[K]V
}

// get holds no lock while it computes, so that parallel tests do not take turns.
func (m *memo[K, V]) get(key K, compute func() V) V {
	m.mu.Lock()
	result, ok := m.results[key]
	m.mu.Unlock()
	if ok {
		return result
	}
	result = compute()
	m.mu.Lock()
	defer m.mu.Unlock()
	if first, ok := m.results[key]; ok {
		return first
	}
	if m.results == nil || len(m.results) >= m.limit {
		m.results = map[K]V{}
	}
	m.results[key] = result
	return result
}
