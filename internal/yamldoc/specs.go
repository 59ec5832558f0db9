package yamldoc

import (
	"fmt"
	"hash/maphash"
	"maps"
	"reflect"
	"strings"

	"k8s.io/utils/lru"
)

const (
	// minSpecSize is the size from which skipping a spec repays decoding the rest twice.
	minSpecSize = 4 << 10
	maxSpecs    = 1024
)

// Specs remembers large specs that were valid. The CRDs that a chart renders
// differ between releases only in their metadata, so each spec is checked once.
// It keeps only hashes, and is safe for concurrent use.
type Specs struct {
	seed  maphash.Seed
	valid *lru.Cache
}

// NewSpecs returns an empty set.
func NewSpecs() *Specs { return &Specs{seed: maphash.MakeSeed(), valid: lru.New(maxSpecs)} }

// decodePart decodes only the head of a document whose spec it has seen.
func (s *Specs) decodePart(text string) Decoded {
	head, spec, _ := strings.Cut(text, "\nspec:\n")
	// An anchor in the head would make the spec depend on it.
	if s == nil || len(spec) < minSpecSize || strings.Contains(head, "&") {
		return decodePart(text)
	}
	// If the hash comes back under both keys, then the head has left nothing
	// open, and has neither key itself.
	hash := fmt.Sprintf("h%x", maphash.String(s.seed, spec))
	short := decodePart(head + "\nspec: " + hash + "\nstatus: " + hash + "\n")
	if !short.Simple || short.Objects[0].Object["spec"] != hash || short.Objects[0].Object["status"] != hash {
		return decodePart(text)
	}
	short.Objects[0].Object, short.abridged = headOf(short), true
	if _, seen := s.valid.Get(hash); seen {
		return short
	}
	whole := decodePart(text)
	if whole.Simple && reflect.DeepEqual(headOf(whole), short.Objects[0].Object) {
		s.valid.Add(hash, nil)
	}
	return whole
}

// headOf returns the fields of a simple document, without spec and status.
func headOf(d Decoded) map[string]any {
	fields := maps.Clone(d.Objects[0].Object)
	delete(fields, "spec")
	delete(fields, "status")
	return fields
}
