package deploytest

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	crdconfigurations "k8s.io/apiextensions-apiserver/pkg/client/applyconfiguration"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

var (
	builtinTypes = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(scheme()) })
	crdTypes     = sync.OnceValue(func() managedfields.TypeConverter { return crdconfigurations.NewTypeConverter(scheme()) })

	fieldManagers = memo[managerKey, *managedfields.FieldManager]{limit: 1 << 10}
	fieldSets     = memo[string, fieldSet]{limit: 1 << 12}
)

type managerKey struct {
	kind                 *kind
	version, subresource string
}

// fieldManager returns the server's own merge for one version of the kind.
func (k *kind) fieldManager(version, subresource string) *managedfields.FieldManager {
	return fieldManagers.get(managerKey{k, version, subresource}, func() *managedfields.FieldManager {
		gvk := k.WithVersion(version)
		reset := map[fieldpath.APIVersion]*fieldpath.Set{}
		if k.separatesStatus(version) {
			reset[fieldpath.APIVersion(gvk.GroupVersion().String())] = fieldpath.NewSet(fieldpath.MakePathOrDie("status"))
		}
		// This fails only for a nil type converter.
		manager, _ := managedfields.NewDefaultCRDFieldManager(k.types(version), converter{kind: k}, converter{kind: k}, converter{kind: k},
			gvk, gvk.GroupVersion(), subresource, fieldpath.NewExcludeFilterSetMap(reset))
		return manager
	})
}

func (k *kind) types(version string) managedfields.TypeConverter {
	switch {
	case k.custom != nil:
		return k.custom
	case k.GroupKind == crdKind:
		return crdTypes()
	case k.typed(version):
		return builtinTypes()
	}
	return managedfields.NewDeducedTypeConverter()
}

// A converter makes, converts and defaults objects for a field manager.
type converter struct {
	runtime.ObjectConvertor // a field manager calls only ConvertToVersion
	kind                    *kind
}

func (c converter) New(gvk schema.GroupVersionKind) (runtime.Object, error) {
	return c.kind.empty(gvk.Version), nil
}

func (c converter) Default(obj runtime.Object) { c.kind.setDefaults(obj.(object)) }

func (c converter) ConvertToVersion(in runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	from := in.GetObjectKind().GroupVersionKind()
	to, _ := target.KindForGroupVersionKinds([]schema.GroupVersionKind{from})
	_, loose := in.(*unstructured.Unstructured)
	if to.Version == "" {
		return nil, runtime.NewNotRegisteredErrForTarget("deploytest", nil, target)
	}
	if from == to && loose != c.kind.typed(to.Version) {
		return in, nil
	}
	fields, err := encode(in)
	if err != nil {
		return nil, err
	}
	fields = inVersion(&unstructured.Unstructured{Object: fields}, to).Object
	if !c.kind.typed(to.Version) {
		return c.kind.decode(fields, to.Version)
	}
	out := c.kind.empty(to.Version)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, out); err != nil {
		return nil, fmt.Errorf("unable to convert unstructured object to %v: %w", to, err)
	}
	return out, nil
}

// restamp gives the cluster's time to the entries that a field manager, which
// reads the wall clock, has stamped since the given moment.
func restamp(entries []metav1.ManagedFieldsEntry, since, now time.Time) {
	since, until := since.Truncate(time.Second), time.Now()
	for i, entry := range entries {
		if entry.Time != nil && !entry.Time.Time.Before(since) && !entry.Time.After(until) {
			entries[i].Time = &metav1.Time{Time: now.Truncate(time.Second)}
		}
	}
}

func sortEntries(entries []metav1.ManagedFieldsEntry) {
	seconds := func(e metav1.ManagedFieldsEntry) int64 {
		if e.Time == nil {
			return 0
		}
		return e.Time.Unix()
	}
	slices.SortFunc(entries, func(a, b metav1.ManagedFieldsEntry) int {
		return cmp.Or(cmp.Compare(a.Operation, b.Operation), cmp.Compare(seconds(a), seconds(b)), cmp.Compare(a.Manager, b.Manager),
			cmp.Compare(a.APIVersion, b.APIVersion), cmp.Compare(a.Subresource, b.Subresource))
	})
}

func sameManager(x, y metav1.ManagedFieldsEntry) bool {
	return x.Manager == y.Manager && x.Operation == y.Operation && x.APIVersion == y.APIVersion && x.Subresource == y.Subresource
}

// sameOwners reports whether the same managers own the same fields.
func sameOwners(a, b []metav1.ManagedFieldsEntry) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(x metav1.ManagedFieldsEntry) bool {
		return !slices.ContainsFunc(b, func(y metav1.ManagedFieldsEntry) bool {
			return sameManager(x, y) && x.FieldsV1.GetRawString() == y.FieldsV1.GetRawString()
		})
	})
}

// A fieldSet is the fields of one entry, in both forms. It is most of an
// object's size and the same for objects of one shape, so they share it.
type fieldSet struct {
	raw     *metav1.FieldsV1
	decoded map[string]any
}

// encodeEntries returns entries as JSON data, and has them share their sets.
func encodeEntries(entries []metav1.ManagedFieldsEntry) []any {
	encoded := make([]any, len(entries))
	for i, entry := range entries {
		fields := map[string]any{"operation": string(entry.Operation), "apiVersion": entry.APIVersion, "fieldsType": entry.FieldsType}
		if entry.Manager != "" {
			fields["manager"] = entry.Manager
		}
		if entry.Subresource != "" {
			fields["subresource"] = entry.Subresource
		}
		if entry.Time != nil {
			fields["time"] = timestamp(entry.Time.Time)
		}
		if entry.FieldsV1 != nil {
			set := fieldSets.get(entry.FieldsV1.GetRawString(), func() fieldSet {
				set := fieldSet{raw: entry.FieldsV1}
				_ = json.Unmarshal(entry.FieldsV1.GetRawBytes(), &set.decoded) // a field manager wrote it
				return set
			})
			entries[i].FieldsV1, fields["fieldsV1"] = set.raw, set.decoded
		}
		encoded[i] = fields
	}
	return encoded
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
