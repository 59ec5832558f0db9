package deploytest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/render/bundle"
)

// A stored object never changes: a write replaces it. That is what lets
// readers, clones and later versions of the object share its parts.
type stored struct {
	*unstructured.Unstructured
	key     bundle.Key
	entries []metav1.ManagedFieldsEntry // metadata.managedFields, decoded
}

// edit returns a successor whose top level and metadata may be changed.
func (o *stored) edit() *stored {
	fields := maps.Clone(o.Object)
	fields["metadata"] = maps.Clone(o.metadata())
	return &stored{Unstructured: &unstructured.Unstructured{Object: fields}, key: o.key, entries: o.entries}
}

func (o *stored) metadata() map[string]any { return o.Object["metadata"].(map[string]any) }

func (o *stored) terminating() bool { return o.metadata()["deletionTimestamp"] != nil }

func (o *stored) setEntries(entries []metav1.ManagedFieldsEntry) {
	sortEntries(entries)
	o.entries = entries
	if delete(o.metadata(), "managedFields"); len(entries) > 0 {
		o.metadata()["managedFields"] = encodeEntries(entries)
	}
}

func (o *stored) labels() map[string]any {
	labels, _ := o.metadata()["labels"].(map[string]any)
	return labels
}

// A label is one that objects of a kind have.
type label struct {
	kind        schema.GroupKind
	name, value string
}

func (o *stored) label(name string) label {
	value, _ := o.labels()[name].(string)
	return label{o.key.GroupKind(), name, value}
}

// state is all that a cluster holds.
type state struct {
	now     time.Time
	version int64 // the latest resourceVersion
	catalog *catalog

	objects    map[schema.GroupKind]map[string]map[string]*stored // by kind, namespace and name
	labelled   map[label]map[*stored]struct{}
	dependents map[types.UID][]bundle.Key // sorted, and replaced on change
	allocated  map[string]bundle.Key      // cluster IPs and node ports
	expiries   map[bundle.Key]time.Time   // of finished Jobs
	// lives counts earlier holders of a name or a generateName. UIDs and names
	// come from it, so the order of concurrent writes does not change them.
	lives map[bundle.Key]int

	controllers bool  // see Options
	settled     int64 // the version at which they last had nothing to do

	policy    func(*unstructured.Unstructured) Outcome
	outcomes  map[bundle.Key]Outcome
	logs      map[bundle.Key]string
	admission []*func(Admission) error // replaced on change
}

func newState() state {
	return state{
		catalog:    defaultCatalog(),
		objects:    map[schema.GroupKind]map[string]map[string]*stored{},
		labelled:   map[label]map[*stored]struct{}{},
		dependents: map[types.UID][]bundle.Key{},
		allocated:  map[string]bundle.Key{},
		expiries:   map[bundle.Key]time.Time{},
		lives:      map[bundle.Key]int{},
		outcomes:   map[bundle.Key]Outcome{},
		logs:       map[bundle.Key]string{},
	}
}

func (s *state) clone() state {
	c := *s
	c.objects = maps.Clone(s.objects)
	for gk, namespaces := range s.objects {
		c.objects[gk] = maps.Clone(namespaces)
		for namespace, names := range namespaces {
			c.objects[gk][namespace] = maps.Clone(names)
		}
	}
	c.labelled = maps.Clone(s.labelled)
	for l, objects := range s.labelled {
		c.labelled[l] = maps.Clone(objects)
	}
	c.dependents, c.allocated, c.expiries = maps.Clone(s.dependents), maps.Clone(s.allocated), maps.Clone(s.expiries)
	c.lives, c.outcomes, c.logs = maps.Clone(s.lives), maps.Clone(s.outcomes), maps.Clone(s.logs)
	return c
}

func (s *state) find(key bundle.Key) *stored {
	return s.objects[key.GroupKind()][key.Namespace][key.Name]
}

// scoped drops the namespace of a cluster-scoped kind.
func (s *state) scoped(key bundle.Key) bundle.Key {
	if k := s.catalog.kinds[key.GroupKind()]; k != nil && !k.is(namespaced) {
		key.Namespace = ""
	}
	return key
}

// selected returns the objects of a kind, by namespace and name. The empty
// namespace is all of them.
func (s *state) selected(gk schema.GroupKind, namespace string, labels map[string]string) []*stored {
	var found []*stored
objects:
	for obj := range s.candidates(gk, namespace, labels) {
		for name, want := range labels {
			if value, ok := obj.labels()[name].(string); !ok || value != want {
				continue objects
			}
		}
		if namespace == "" || namespace == obj.key.Namespace {
			found = append(found, obj)
		}
	}
	slices.SortFunc(found, func(a, b *stored) int {
		return cmp.Or(cmp.Compare(a.key.Namespace, b.key.Namespace), cmp.Compare(a.key.Name, b.key.Name))
	})
	return found
}

// candidates returns the smallest indexed set that holds every match.
func (s *state) candidates(gk schema.GroupKind, namespace string, labels map[string]string) iter.Seq[*stored] {
	best, size := maps.Values(s.objects[gk][namespace]), len(s.objects[gk][namespace])
	if namespace == "" {
		size = math.MaxInt
		best = func(yield func(*stored) bool) {
			for _, names := range s.objects[gk] {
				for _, obj := range names {
					if !yield(obj) {
						return
					}
				}
			}
		}
	}
	for name, value := range labels {
		if objects := s.labelled[label{gk, name, value}]; len(objects) < size {
			best, size = maps.Keys(objects), len(objects)
		}
	}
	return best
}

// all returns the objects of every kind in a namespace, or in the whole
// cluster, in the order of their keys.
func (s *state) all(namespace string) []*stored {
	var found []*stored
	for gk := range s.objects {
		found = append(found, s.selected(gk, namespace, nil)...)
	}
	slices.SortFunc(found, func(a, b *stored) int { return a.key.Compare(b.key) })
	return found
}

// put stores obj under the next resourceVersion.
func (s *state) put(obj *stored) {
	s.version++
	obj.SetResourceVersion(strconv.FormatInt(s.version, 10))
	s.unindex(s.find(obj.key))
	gk := obj.key.GroupKind()
	if s.objects[gk] == nil {
		s.objects[gk] = map[string]map[string]*stored{}
	}
	if s.objects[gk][obj.key.Namespace] == nil {
		s.objects[gk][obj.key.Namespace] = map[string]*stored{}
	}
	s.objects[gk][obj.key.Namespace][obj.key.Name] = obj
	for name := range obj.labels() {
		l := obj.label(name)
		if s.labelled[l] == nil {
			s.labelled[l] = map[*stored]struct{}{}
		}
		s.labelled[l][obj] = struct{}{}
	}
	for _, owner := range obj.GetOwnerReferences() {
		if i, found := slices.BinarySearchFunc(s.dependents[owner.UID], obj.key, bundle.Key.Compare); !found {
			s.dependents[owner.UID] = slices.Insert(slices.Clip(s.dependents[owner.UID]), i, obj.key)
		}
	}
	for _, address := range addresses(obj) {
		s.allocated[address] = obj.key
	}
}

func (s *state) drop(obj *stored) {
	s.version++
	s.unindex(obj)
	namespaces := s.objects[obj.key.GroupKind()]
	if delete(namespaces[obj.key.Namespace], obj.key.Name); len(namespaces[obj.key.Namespace]) == 0 {
		delete(namespaces, obj.key.Namespace)
	}
	delete(s.expiries, obj.key)
	s.lives[obj.key]++
}

func (s *state) unindex(obj *stored) {
	if obj == nil {
		return
	}
	for name := range obj.labels() {
		l := obj.label(name)
		if delete(s.labelled[l], obj); len(s.labelled[l]) == 0 {
			delete(s.labelled, l)
		}
	}
	for _, owner := range obj.GetOwnerReferences() {
		s.dependents[owner.UID] = slices.DeleteFunc(slices.Clone(s.dependents[owner.UID]), func(key bundle.Key) bool { return key == obj.key })
		if len(s.dependents[owner.UID]) == 0 {
			delete(s.dependents, owner.UID)
		}
	}
	for _, address := range addresses(obj) {
		delete(s.allocated, address)
	}
}

// entropy stands in for the server's random numbers.
func (s *state) entropy(key bundle.Key, purpose string) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%s/%s/%s/%s/%d/%s", key.Group, key.Kind, key.Namespace, key.Name, s.lives[key], purpose))
}

// newUID differs for a dry run, so that nothing can come to rely on its UID.
func (s *state) newUID(key bundle.Key, dryRun bool) types.UID {
	b := s.entropy(key, strconv.FormatBool(dryRun))
	return types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16]))
}

// newName completes the generateName in prefix.Name.
func (s *state) newName(prefix bundle.Key, dryRun bool) string {
	const alphabet, maxPrefix = "bcdfghjklmnpqrstvwxz2456789", 58
	name := []byte(prefix.Name[:min(len(prefix.Name), maxPrefix)])
	prefix.Name += "*"
	random := s.entropy(prefix, strconv.FormatBool(dryRun))
	for _, b := range random[:5] {
		name = append(name, alphabet[int(b)%len(alphabet)])
	}
	if !dryRun {
		s.lives[prefix]++
	}
	return string(name)
}
