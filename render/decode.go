package render

import (
	"context"
	"strings"

	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/yamldoc"
	"github.com/safehelm/safehelm/render/bundle"
)

// A decoder decodes each document of a render once, and remembers with the
// chart what need not be decoded for the next.
type decoder struct {
	cache *yamldoc.Cache
	specs *yamldoc.Specs
}

func newDecoder(ctx context.Context, c *helmchart.Chart) (decoder, error) {
	type key struct{}
	specs, err := helmchart.Memo(ctx, c, key{}, func() (*yamldoc.Specs, error) { return yamldoc.NewSpecs(), nil })
	return decoder{cache: yamldoc.CacheOf(ctx), specs: specs}, err
}

// check decodes as much of docs as sealing them needs.
func (d decoder) check(docs bundle.Manifest) []yamldoc.Decoded {
	texts := make([]string, len(docs))
	for i, doc := range docs {
		texts[i] = doc.YAML
	}
	return d.cache.Check(texts, d.specs)
}

// definitionsOfCRDs returns those of the crds/ folders.
func (r *run) definitionsOfCRDs(ctx context.Context) (found []definition) {
	// A file's first byte is what it has in common with its copies and aliases.
	type key struct{ file *byte }
	for i, file := range r.resolved.Chart.CRDs() {
		if len(file.Data) == 0 {
			continue
		}
		defined, _ := helmchart.Memo(context.WithoutCancel(ctx), r.chart, key{&file.Data[0]}, func() ([]definition, error) {
			r.decoder.check(r.crds) // all at once, in parallel
			return definitions(r.decoder.cache.Peek(r.crds[i].YAML)[0].Objects), nil
		})
		found = append(found, defined...)
	}
	return found
}

// ordinaryKind returns the kind of a document of which [readDocument] would
// have nothing else to say, and "" for any other.
func ordinaryKind(d yamldoc.Decoded) string {
	if !d.Simple {
		return ""
	}
	obj := d.Objects[0]
	annotations := object.Field(obj.Object, "metadata", "annotations")
	byName, isMap := annotations.(map[string]any)
	if obj.GetName() == "" || annotations != nil && !isMap || strings.HasSuffix(obj.GetKind(), "\n") {
		return ""
	}
	for name, value := range byName {
		if _, isText := value.(string); !isText || name == hookAnnotation {
			return ""
		}
	}
	return obj.GetKind()
}
