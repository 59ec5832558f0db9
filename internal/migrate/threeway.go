// Package migrate computes the patches that bring an object from client-side
// patches under server-side apply. The real cluster and the one in memory both
// send what it returns.
package migrate

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
)

// builtIn is a private scheme, because operators add their own kinds to
// client-go's, and the server takes no strategic patch for those.
var builtIn = sync.OnceValues(func() (*runtime.Scheme, error) {
	s := runtime.NewScheme()
	return s, scheme.AddToScheme(s)
})

// PatchMeta returns the rules by which a kind is patched strategically. For a kind
// that takes merge patches it returns false, and rules that merge no list.
// Looking up a field in the rules never fails.
func PatchMeta(gvk schema.GroupVersionKind) (strategicpatch.LookupPatchMeta, bool) {
	s, err := builtIn()
	if err != nil {
		return lenient{}, false
	}
	typed, err := s.New(gvk)
	if err != nil {
		return lenient{}, false
	}
	meta, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return lenient{}, false
	}
	return lenient{meta}, true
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
	var changes unstructured.Unstructured
	if meta, ok := PatchMeta(desired.GroupVersionKind()); ok {
		patchType = types.StrategicMergePatchType
		if changes.Object, err = strategicOnce(previous, desired, live, meta); err != nil {
			return nil, "", withoutValues(err)
		}
	} else {
		patchType, changes.Object = types.MergePatchType, merge(previous.Object, desired.Object, live.Object)
	}
	changes.SetResourceVersion(live.GetResourceVersion())
	patch, err = json.Marshal(changes.Object)
	return patch, patchType, err
}

func strategic(previous, desired, live *unstructured.Unstructured, meta strategicpatch.LookupPatchMeta) (changes map[string]any, err error) {
	var docs [3][]byte
	for i, obj := range []*unstructured.Unstructured{previous, desired, live} {
		if docs[i], err = json.Marshal(obj.Object); err != nil {
			return nil, err
		}
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(docs[0], docs[1], docs[2], meta, true)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(patch, &changes)
	return changes, err
}

// merge computes a three-way merge patch. Apimachinery's rounds large integers.
func merge(previous, desired, live map[string]any) map[string]any {
	changes := map[string]any{}
	for key := range previous {
		_, wanted := desired[key]
		if _, present := live[key]; present && !wanted {
			changes[key] = nil
		}
	}
	for key, want := range desired {
		wantMap, wantsMap := want.(map[string]any)
		if haveMap, hasMap := live[key].(map[string]any); wantsMap && hasMap {
			hadMap, _ := previous[key].(map[string]any)
			if inner := merge(hadMap, wantMap, haveMap); len(inner) > 0 {
				changes[key] = inner
			}
		} else if !reflect.DeepEqual(want, live[key]) {
			changes[key] = want
		}
	}
	return changes
}

var (
	errMalformed = errors.New("computing a three-way patch: a list or a map does not have the shape that its kind requires")
	noMergeKey   = regexp.MustCompile(`does not contain declared merge key: (\w+)$`)
)

// withoutValues restates an error of the patch library, which quotes whole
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
