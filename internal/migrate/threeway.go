// Package migrate computes the patches that bring an object from client-side
// patches under server-side apply. The real cluster and the one in memory both
// send what it returns.
package migrate

import (
	"errors"
	"fmt"
	"regexp"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
)

// builtIn is a private scheme, because operators add their own kinds to
// client-go's, and the server takes no strategic patch for those.
var builtIn = sync.OnceValues(func() (*runtime.Scheme, error) {
	s := runtime.NewScheme()
	return s, scheme.AddToScheme(s)
})

// PatchMeta returns the rules by which a kind is patched strategically, or
// false if it takes merge patches.
func PatchMeta(gvk schema.GroupVersionKind) (strategicpatch.LookupPatchMeta, bool) {
	s, err := builtIn()
	if err != nil {
		return nil, false
	}
	typed, err := s.New(gvk)
	if err != nil {
		return nil, false
	}
	meta, err := strategicpatch.NewPatchMetaFromStruct(typed)
	return lenient{meta}, err == nil
}

// ThreeWay returns the patch that sets on live all that desired says, and
// removes what previous said and desired does not. Previous may be nil. The
// patch is conditional on live's resourceVersion.
func ThreeWay(previous, desired, live *unstructured.Unstructured) (patch []byte, patchType types.PatchType, err error) {
	defer func() {
		// strategicpatch panics on a merge key that is a map or a list.
		if recover() != nil {
			patch, patchType, err = nil, "", errMalformed
		}
	}()
	if previous == nil {
		previous = desired
	}
	var docs [3][]byte
	for i, obj := range []*unstructured.Unstructured{previous, desired, live} {
		if docs[i], err = json.Marshal(obj.Object); err != nil {
			return nil, "", fmt.Errorf("computing a three-way patch: %w", err)
		}
	}
	if meta, ok := PatchMeta(desired.GroupVersionKind()); ok {
		patchType = types.StrategicMergePatchType
		patch, err = strategicpatch.CreateThreeWayMergePatch(docs[0], docs[1], docs[2], meta, true)
	} else {
		patchType = types.MergePatchType
		patch, err = jsonmergepatch.CreateThreeWayJSONMergePatch(docs[0], docs[1], docs[2])
	}
	if err != nil {
		return nil, "", withoutValues(err)
	}
	patch, err = conditional(patch, live.GetResourceVersion())
	return patch, patchType, err
}

func conditional(patch []byte, resourceVersion string) ([]byte, error) {
	var obj unstructured.Unstructured
	if err := json.Unmarshal(patch, &obj.Object); err != nil {
		return nil, errMalformed
	}
	obj.SetResourceVersion(resourceVersion)
	return json.Marshal(obj.Object)
}

var (
	errMalformed = errors.New("computing a three-way patch: a list or a map does not have the shape that its kind requires")
	noMergeKey   = regexp.MustCompile(`does not contain declared merge key: (\w+)$`)
)

// withoutValues restates an error of the patch libraries, which quote whole
// list items, environment variables among them.
func withoutValues(err error) error {
	if m := noMergeKey.FindStringSubmatch(err.Error()); m != nil {
		return fmt.Errorf("computing a three-way patch: a list item has no %q", m[1])
	}
	return errMalformed
}

// lenient patches a field that the compiled types lack as a merge patch would,
// so that a server newer than client-go is no obstacle.
type lenient struct {
	known strategicpatch.LookupPatchMeta // nil below an unknown field
}

func (l lenient) LookupPatchMetadataForStruct(key string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	if l.known != nil {
		if sub, meta, err := l.known.LookupPatchMetadataForStruct(key); err == nil {
			return lenient{sub}, meta, nil
		}
	}
	return lenient{}, strategicpatch.PatchMeta{}, nil
}

func (l lenient) LookupPatchMetadataForSlice(key string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	if l.known != nil {
		if sub, meta, err := l.known.LookupPatchMetadataForSlice(key); err == nil {
			return lenient{sub}, meta, nil
		}
	}
	return lenient{}, strategicpatch.PatchMeta{}, nil
}

func (l lenient) Name() string {
	if l.known == nil {
		return "unknown"
	}
	return l.known.Name()
}
