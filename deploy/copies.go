package deploy

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/redact"
	"github.com/safehelm/safehelm/render/bundle"
)

const (
	// maxCopiesSize bounds the memory of a Deployer's copies.
	maxCopiesSize = 32 << 20
	// Objects of one kind are copied if, without their metadata, they take at
	// least minCopySize, and several times as much as the metadata.
	minCopySize  = 64 << 10
	minCopyRatio = 2
)

// copies caches the most recently used large objects, such as CRDs and dashboards.
// A copy replaces a read only if the server has just reported the same UID and
// resourceVersion. It is safe for concurrent use.
type copies struct {
	byRef *sizedCache[object.Ref, *unstructured.Unstructured]
}

func newCopies() *copies {
	return &copies{newSizedCache[object.Ref, *unstructured.Unstructured](0, maxCopiesSize)}
}

// of returns the cached copies of refs, where there are any.
func (c *copies) of(refs []object.Ref) map[bundle.Key]*unstructured.Unstructured {
	found := make(map[bundle.Key]*unstructured.Unstructured, len(refs))
	for _, ref := range refs {
		if kept := c.byRef.get(ref); kept != nil {
			found[ref.Key] = kept
		}
	}
	return found
}

func (c *copies) keep(objects []*unstructured.Unstructured) {
	for _, obj := range objects {
		if ref := object.RefOf(obj); !sameVersion(c.byRef.get(ref), obj) {
			c.byRef.put(ref, obj, heapSize(obj.Object))
		}
	}
}

func sameVersion(a, b *unstructured.Unstructured) bool {
	return a != nil && b != nil && a.GetResourceVersion() != "" && a.GetResourceVersion() == b.GetResourceVersion() && a.GetUID() == b.GetUID()
}

// worthCopying reports whether listing only the metadata of some objects would
// save much. No Secret is kept in memory.
func worthCopying(objects []*unstructured.Unstructured) bool {
	var whole, metadata int
	for _, obj := range objects {
		if redact.IsSecret(obj.Object) {
			return false
		}
		whole, metadata = whole+heapSize(obj.Object), metadata+heapSize(obj.Object["metadata"])
	}
	return whole-metadata >= max(minCopySize, minCopyRatio*metadata) && whole <= maxCopiesSize
}

// objectsSize is the sum of heapSize. It ignores nil objects.
func objectsSize(objects ...*unstructured.Unstructured) (size int) {
	for _, obj := range objects {
		if obj != nil {
			size += heapSize(obj.Object)
		}
	}
	return size
}

// heapSize estimates the memory that JSON data takes.
func heapSize(value any) int {
	const perValue, perField, perMap = 16, 48, 288
	size := perValue
	switch v := value.(type) {
	case string:
		size += len(v)
	case []any:
		for _, item := range v {
			size += heapSize(item)
		}
	case map[string]any:
		if len(v) > 0 {
			size += max(perMap, perField*len(v))
		}
		for name, field := range v {
			size += len(name) + heapSize(field)
		}
	}
	return size
}
