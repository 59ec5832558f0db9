package render

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
)

// In client-go, the client of a namespaced kind is got by naming a namespace.
func TestScopesAreClientGos(t *testing.T) {
	checked := 0
	for group := range reflect.TypeFor[kubernetes.Interface]().Methods() {
		for resource := range group.Type.Out(0).Methods() {
			if resource.Type.NumOut() != 1 {
				continue
			}
			create, ok := resource.Type.Out(0).MethodByName("Create")
			if !ok {
				continue
			}
			kinds, _, err := scheme.Scheme.ObjectKinds(reflect.New(create.Type.Out(0).Elem()).Interface().(runtime.Object))
			require.NoError(t, err)
			namespaced, known := scopes{}.of(kinds[0].GroupKind())
			assert.True(t, known, kinds[0])
			assert.Equal(t, resource.Type.NumIn() == 1, namespaced, kinds[0])
			checked++
		}
	}
	assert.Greater(t, checked, 100)
}
