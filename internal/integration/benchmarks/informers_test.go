package benchmarks

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/safehelm/safehelm/deploy"
)

// informers are a deploy.Reader over client-go's caches, by kind.
type informers map[string]cache.GenericLister

func startInformers(b *testing.B, config *rest.Config, namespace string) informers {
	client, err := dynamic.NewForConfig(config)
	require.NoError(b, err)
	factory := dynamicinformer.NewFilteredDynamicSharedInformerFactory(client, 0, namespace, nil)
	listers := informers{}
	for kind, resource := range map[string]schema.GroupVersionResource{
		"ConfigMap": {Version: "v1", Resource: "configmaps"}, "Secret": {Version: "v1", Resource: "secrets"},
		"Service": {Version: "v1", Resource: "services"}, "Deployment": {Group: "apps", Version: "v1", Resource: "deployments"},
	} {
		listers[kind] = factory.ForResource(resource).Lister()
	}
	factory.Start(b.Context().Done())
	b.Cleanup(factory.Shutdown)
	factory.WaitForCacheSync(b.Context().Done())
	return listers
}

func (i informers) Get(_ context.Context, ref deploy.Ref) (*unstructured.Unstructured, error) {
	if i[ref.Kind] == nil {
		return nil, fmt.Errorf("%s is not cached", ref.Kind)
	}
	obj, err := i[ref.Kind].ByNamespace(ref.Namespace).Get(ref.Name)
	if err != nil {
		return nil, err
	}
	return obj.(*unstructured.Unstructured), nil
}

func (i informers) List(_ context.Context, query deploy.Query) (found []*unstructured.Unstructured, err error) {
	if i[query.Kind.Kind] == nil {
		return nil, fmt.Errorf("%s is not cached", query.Kind.Kind)
	}
	objects, err := i[query.Kind.Kind].ByNamespace(query.Namespace).List(labels.SelectorFromValidatedSet(query.Labels))
	for _, obj := range objects {
		found = append(found, obj.(*unstructured.Unstructured))
	}
	return found, err
}
