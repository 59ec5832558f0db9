package bundle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/safehelm/safehelm/internal/dsse"
	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/internal/yamldoc"
)

// ErrInvalid marks a bundle that is zero, incomplete, altered, or meant for
// another release. A [Source] wraps it for any fault of its input, which no
// retry will cure.
var ErrInvalid = errors.New("invalid bundle")

var wire = envelope.Format{Kind: "bundle", Version: 1}

// A Bundle is the complete desired state of one release. It is immutable, safe
// for concurrent use, and prints without its content.
type Bundle struct {
	// These are functions so that no reflective printer can reach the secrets in them.
	payload func() []byte
	content func() (Content, error)
	digest  func() string
	header  header
}

// header is the part of the content that is needed on every reconcile.
type header struct {
	name, namespace, input string
	engine                 string
	engineChosen           bool
	delivery               *Delivery
}

// Seal returns c as a Bundle. It requires a valid release name and namespace, an
// input digest, a chart name and version, and documents of UTF-8 YAML in which
// each object has an apiVersion, a kind and a name. It reports every fault,
// wrapped in [ErrInvalid].
//
// A release of no objects is valid, as it is in Helm. The deletion gate holds a
// plan that would replace a running release with an empty one.
func Seal(c Content) (*Bundle, error) { return SealContext(context.Background(), c) }

// SealContext is [Seal] for use in an [Input]'s Render, with the context that
// Render was given. The deployer can then reuse the decoded documents.
func SealContext(ctx context.Context, c Content) (*Bundle, error) {
	if err := c.validate(yamldoc.CacheOf(ctx)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	frozen, err := freeze(c)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	// A bundle that is deployed where it was rendered is never encoded.
	payload := sync.OnceValue(frozen.encode)
	if frozen.maxSize() > envelope.MaxSize && len(payload()) > envelope.MaxSize {
		return nil, fmt.Errorf("%w: it is larger than %d MiB", ErrInvalid, envelope.MaxSize>>20)
	}
	return sealed(c, frozen, payload), nil
}

func sealed(c Content, frozen frozenContent, payload func() []byte) *Bundle {
	return &Bundle{
		payload: payload,
		content: frozen.thaw,
		digest:  sync.OnceValue(func() string { return envelope.Digest(payload()) }),
		header:  header{name: c.Name, namespace: c.Namespace, input: c.Input, engine: c.Engine, engineChosen: c.EngineChosen, delivery: c.Delivery.clone()},
	}
}

// Unmarshal verifies and opens what [Bundle.MarshalBinary] wrote. The digest
// proves that the bundle is intact. It opens a signed bundle too, and ignores the
// signature: package deploy/signature proves who sent it.
func Unmarshal(data []byte) (*Bundle, error) {
	payload, err := dsse.Payload(data)
	if err == nil {
		payload, err = wire.Unwrap(payload)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	c, err := unmarshalContent(payload)
	if err == nil {
		err = c.validate(new(yamldoc.Cache))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	frozen, _ := freeze(c) // it came from JSON
	return sealed(c, frozen, func() []byte { return payload }), nil
}

func unmarshalContent(payload []byte) (Content, error) {
	var c Content
	if json.Unmarshal(payload, &c) != nil {
		return Content{}, errors.New("its content is not a bundle's JSON")
	}
	return c, nil
}

// MarshalBinary returns the wire format: versioned, compressed, not encrypted.
func (b *Bundle) MarshalBinary() ([]byte, error) {
	if err := b.check(); err != nil {
		return nil, err
	}
	return wire.Wrap(b.payload()), nil
}

// Content returns a copy of what was sealed.
func (b *Bundle) Content() (Content, error) {
	if err := b.check(); err != nil {
		return Content{}, err
	}
	return b.content()
}

// Delivery returns a copy of the hub's instruction, or nil if there is none.
func (b *Bundle) Delivery() *Delivery {
	if b == nil {
		return nil
	}
	return b.header.delivery.clone()
}

// Digest returns the digest of the whole content, or "" for the zero Bundle.
func (b *Bundle) Digest() string {
	if b.check() != nil {
		return ""
	}
	return b.digest()
}

// String names the bundle's release and digest.
func (b *Bundle) String() string {
	if b.check() != nil {
		return "unsealed bundle"
	}
	return fmt.Sprintf("bundle for %s/%s (%s)", b.header.namespace, b.header.name, b.digest())
}

func (b *Bundle) check() error {
	if b == nil || b.digest == nil {
		return fmt.Errorf("%w: it was never sealed", ErrInvalid)
	}
	return nil
}

func (d *Delivery) clone() *Delivery {
	if d == nil {
		return nil
	}
	c := *d
	c.Settings = slices.Clone(d.Settings)
	return &c
}

func (c Content) validate(cache *yamldoc.Cache) error {
	errs := []error{ValidateName(c.Name, c.Namespace)}
	if c.Delivery != nil && c.Delivery.Remove {
		if len(c.CRDs)+len(c.Manifest)+len(c.Hooks) > 0 {
			errs = append(errs, errors.New("a removal cannot hold documents"))
		}
		return errors.Join(errs...)
	}
	if c.Input == "" {
		errs = append(errs, errors.New("it has no input digest"))
	}
	if c.Chart.Name == "" || c.Chart.Version == "" {
		errs = append(errs, errors.New("it names no chart and version"))
	}
	docs := c.documents()
	texts := make([]string, len(docs))
	for i, doc := range docs {
		texts[i] = doc.YAML
	}
	for i, decoded := range cache.Check(texts, nil) {
		errs = append(errs, docs[i].validate(decoded, i >= len(c.CRDs)+len(c.Manifest)))
	}
	return errors.Join(errs...)
}

// documents returns pointers to the CRDs, the manifest's documents and the hooks.
func (c Content) documents() (docs []*Document) {
	for _, list := range []Manifest{c.CRDs, c.Manifest} {
		for i := range list {
			docs = append(docs, &list[i])
		}
	}
	for i := range c.Hooks {
		docs = append(docs, &c.Hooks[i].Document)
	}
	return docs
}

func (d Document) validate(decoded yamldoc.Decoded, hook bool) error {
	if !utf8.ValidString(d.YAML) {
		return fmt.Errorf("%q: a document is not UTF-8 text", d.Template)
	}
	objects, err := d.objectsOf(decoded)
	if err != nil {
		return err
	}
	for _, obj := range objects {
		switch generated := obj.GetGenerateName() != ""; {
		case obj.GetName() != "", generated && hook:
		case generated:
			return fmt.Errorf("%q: a %q has generateName and no name; only a hook may, since an upgrade could not find it again", d.Template, obj.GetKind())
		default:
			return fmt.Errorf("%q: a %q has no metadata.name, or one that is not a string", d.Template, obj.GetKind())
		}
	}
	return nil
}
