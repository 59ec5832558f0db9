package render

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
)

// lookups lets Helm's engine read through a [bundle.Lookup], for one render.
// It asks each question once, so that a second pass sees the same cluster.
type lookups struct {
	ctx        context.Context // the engine passes none
	lookup     bundle.Lookup
	expected   []definition // kinds that will exist, and so have no objects yet
	apis       *apis
	namespaced func(schema.GroupKind) (namespaced, known bool)
	answers    map[query][]*unstructured.Unstructured
	// err is kept because the engine reduces it to text, and because it is no
	// fault of the chart's.
	err error
}

type query struct {
	kind            schema.GroupVersionKind
	namespace, name string
}

// find returns copies, which templates are free to change.
func (l *lookups) find(q query) ([]unstructured.Unstructured, error) {
	found, ok := l.answers[q]
	if !ok {
		var err error
		if found, err = l.ask(q); err != nil {
			l.err = fmt.Errorf("lookup of %s: %w", printable.Line(q.kind.Kind+" "+q.namespace+"/"+q.name), err)
			return nil, l.err
		}
		l.answers[q] = found
	}
	copies := make([]unstructured.Unstructured, len(found))
	for i, obj := range found {
		obj.DeepCopyInto(&copies[i])
	}
	return copies, nil
}

func (l *lookups) ask(q query) (_ []*unstructured.Unstructured, err error) {
	defer recoverTo(&err)
	if err := l.ctx.Err(); err != nil {
		return nil, err
	}
	// Helm sends such a request, and the server has no such path.
	if namespaced, _ := (scopes{cluster: l.namespaced}).of(q.kind.GroupKind()); namespaced && q.namespace == "" && q.name != "" {
		return nil, nil
	}
	found, err := l.lookup(l.ctx, q.kind, q.namespace, q.name)
	if meta.IsNoMatchError(err) && l.findsNothing(q.kind) {
		return nil, nil
	}
	return found, err
}

// findsNothing reports whether a kind that is not served is no error. Helm's
// lookup fails only if the whole version of the group is not served.
func (l *lookups) findsNothing(kind schema.GroupVersionKind) bool {
	if slices.ContainsFunc(l.expected, func(d definition) bool { return d.kind == kind.GroupKind() }) {
		return true
	}
	version := kind.GroupVersion().String()
	return slices.Contains(l.apis.visible, version) && !l.apis.ask(version+"/"+kind.Kind)
}

// call is the template function, as Helm builds it from [lookups.GetClientFor].
func (l *lookups) call(apiVersion, kind, namespace, name string) (map[string]any, error) {
	if l.lookup == nil {
		return map[string]any{}, nil
	}
	client := lookupClient{from: l, query: query{kind: schema.FromAPIVersionAndKind(apiVersion, kind), namespace: namespace}}
	if name == "" {
		list, err := client.List(l.ctx, metav1.ListOptions{})
		return list.UnstructuredContent(), err
	}
	obj, err := client.Get(l.ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return obj.UnstructuredContent(), nil
}

// GetClientFor implements Helm's engine.ClientProvider. It calls every kind
// namespaced, which only has the engine pass the namespace on.
func (l *lookups) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	return lookupClient{from: l, query: query{kind: schema.FromAPIVersionAndKind(apiVersion, kind)}}, true, nil
}

// lookupClient has the three methods that the engine calls.
type lookupClient struct {
	dynamic.ResourceInterface
	from *lookups
	query
}

func (c lookupClient) Namespace(namespace string) dynamic.ResourceInterface {
	c.namespace = namespace
	return c
}

func (c lookupClient) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	c.name = name
	found, err := c.from.find(c.query)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return &unstructured.Unstructured{}, nil // Helm 4 would log a NotFound error
	}
	return &found[0], nil
}

func (c lookupClient) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	found, err := c.from.find(c.query)
	list := &unstructured.UnstructuredList{Object: map[string]any{"metadata": map[string]any{}}, Items: found}
	list.SetGroupVersionKind(c.kind.GroupVersion().WithKind(c.kind.Kind + "List"))
	return list, err
}
