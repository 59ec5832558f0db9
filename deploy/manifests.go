package deploy

import (
	"context"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/normalize"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/yamldoc"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// manifests decodes the documents of a release's revisions for this cluster.
type manifests struct {
	release desired.Release
	history *history
	view    *view
	secrets *secrets

	// latest is the revision of the current operation, once it has been decoded.
	latest *desired.Revision
	past   pastRenders
	// decoded has the documents whose objects are among the secrets already.
	decoded bundle.Manifest
}

// decode turns documents into objects. A malformed object becomes one of the
// revision's Problems, not an error.
func (m *manifests) decode(ctx context.Context, s *state.State, docs desired.Documents) (*desired.Revision, error) {
	parsed, err := parse(ctx, docs)
	if err != nil {
		return nil, err
	}
	all := parsed.All()
	m.secrets.add(desired.Bodies(all)...)
	m.decoded = docs.Manifest
	if err := m.view.refreshFor(ctx, desired.Refs(all)); err != nil {
		return nil, err
	}
	return parsed.Resolve(m.release, m.view.apis(), func(key bundle.Key) bool {
		def, defined := m.view.earlier.Defined()[key.GroupKind()]
		return defined && !def.Namespaced || s.Entry(key) != nil
	}), nil
}

// parse takes the objects that a render has already decoded, and decodes the rest in parallel.
func parse(ctx context.Context, docs desired.Documents) (*desired.Parsed, error) {
	var texts []string
	for _, doc := range slices.Concat(docs.CRDs, docs.WithHooks()) {
		texts = append(texts, doc.YAML)
	}
	cache := yamldoc.CacheOf(ctx)
	cache.Peek(texts...)
	return desired.ParseWith(docs, func(doc bundle.Document) ([]*unstructured.Unstructured, error) {
		if decoded := cache.Take(doc.YAML); decoded.Err == nil {
			return decoded.Objects, nil
		}
		return doc.Objects() // for the error with its template
	})
}

// current returns the revision of the current operation, as its record has it.
func (m *manifests) current(ctx context.Context, s *state.State) (*desired.Revision, error) {
	if m.latest != nil {
		return m.latest, nil
	}
	record, err := m.history.record(ctx, s.Op.Revision)
	if err != nil {
		return nil, err
	}
	docs := documentsOf(record)
	docs.CRDs, docs.Engine = s.Op.CRDs, s.Op.Engine
	docs.Old = s.Op.Phase.AtRest() || s.Op.Action != safety.Install && s.Op.Action != safety.Upgrade
	m.latest, err = m.decode(ctx, s, docs)
	return m.latest, err
}

// remember keeps the revision of an operation that has just begun, so that it is not decoded again.
func (m *manifests) remember(rev *desired.Revision) { m.latest = rev }

// recallSecrets adds the Secrets of all revisions that may be running to those
// that are redacted. A live object can still hold a copy of a Secret that is
// dropped, gone or unreadable.
func (m *manifests) recallSecrets(ctx context.Context, s *state.State) error {
	// A Secret that is yet to be pruned is read live, since its record may have been trimmed.
	leaving := slices.DeleteFunc(s.With(state.Dropped, state.Overdue), func(e *state.Entry) bool { return !object.IsCore(e.Key, "Secret") })
	if err := m.view.read(ctx, state.Refs(leaving)); err != nil {
		return err
	}
	known := map[string]bool{}
	for _, doc := range m.decoded {
		known[doc.YAML] = true
	}
	objects, err := m.renderedSince(ctx, s.Good, func(doc bundle.Document) bool {
		return strings.Contains(doc.YAML, "Secret") && !known[doc.YAML]
	})
	m.secrets.add(objects...)
	return err
}

// pastRenders has the objects of each revision from the last good one on. Few
// writes need them, so the first worker that does loads them.
type pastRenders struct {
	sync.Mutex
	// from and to are the revisions that were read.
	from, to int
	objects  map[bundle.Key][]*unstructured.Unstructured
}

// rendersOf returns an object as each revision from good on rendered it, the oldest first.
func (m *manifests) rendersOf(ctx context.Context, good int, key bundle.Key) ([]*unstructured.Unstructured, error) {
	past, latest := &m.past, m.history.revisions.Latest().Number
	past.Lock()
	defer past.Unlock()
	if past.from == good && past.to == latest {
		return past.objects[key], nil
	}
	objects, err := m.renderedSince(ctx, good, func(bundle.Document) bool { return true })
	if err != nil {
		return nil, err
	}
	past.from, past.to, past.objects = good, latest, map[bundle.Key][]*unstructured.Unstructured{}
	for _, obj := range objects {
		normalize.Object(obj, m.view.served.Kinds[obj.GroupVersionKind().GroupKind()].Namespaced, m.release.Namespace)
		past.objects[bundle.KeyOf(obj)] = append(past.objects[bundle.KeyOf(obj)], obj)
	}
	return past.objects[key], nil
}

// renderedSince returns the objects and hooks of the wanted documents, from a revision on.
func (m *manifests) renderedSince(ctx context.Context, first int, wanted func(bundle.Document) bool) (all []*unstructured.Unstructured, _ error) {
	records, err := m.history.recordsFrom(ctx, first)
	for _, record := range records {
		for _, doc := range documentsOf(record).WithHooks() {
			if wanted(doc) {
				objects, _ := doc.Objects() // what cannot be parsed was never applied
				all = append(all, objects...)
			}
		}
	}
	return all, err
}
