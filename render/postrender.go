package render

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/render/bundle"
)

// postRender runs the steps over docs. A document whose objects come back
// unchanged keeps its text.
func (r *run) postRender(ctx context.Context, docs []*document, warn *warnings) ([]*document, error) {
	if len(r.options.Steps) == 0 {
		return docs, nil
	}
	var objects []Object
	var pristine []*unstructured.Unstructured
	before := map[*document][]*unstructured.Unstructured{}
	for _, doc := range docs {
		if doc.hook != nil && r.options.StepsSkipHooks {
			continue
		}
		decoded, err := doc.Objects()
		if err != nil {
			return nil, invalid.Mark(err)
		}
		before[doc], pristine = decoded, append(pristine, decoded...)
		for _, obj := range decoded {
			objects = append(objects, Object{Unstructured: obj.DeepCopy(), Template: doc.Template, origin: doc})
		}
	}

	release := Release{Name: r.name, Namespace: r.namespace, warnings: warn, scopes: scopes{
		cluster: r.env.Namespaced,
		defined: sync.OnceValue(func() []definition { return slices.Concat(definitions(pristine), r.crdDefinitions()) }),
	}}
	for i, step := range r.options.Steps {
		var err error
		if objects, err = runStep(ctx, step, release, objects); err != nil {
			return nil, fmt.Errorf("post-render step %d: %w", i+1, err)
		}
	}
	return r.reassemble(docs, before, objects, warn)
}

func runStep(ctx context.Context, step Step, release Release, objects []Object) (_ []Object, err error) {
	defer recoverTo(&err)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if objects, err = step.Run(ctx, release, objects); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(objects, func(o Object) bool { return o.Unstructured == nil || o.Object == nil }) {
		return nil, invalid.Errorf("it returned a nil object")
	}
	return objects, nil
}

// reassemble puts each object where its document was, and new ones last.
func (r *run) reassemble(docs []*document, before map[*document][]*unstructured.Unstructured, objects []Object, warn *warnings) ([]*document, error) {
	after := map[*document][]Object{}
	for _, obj := range objects {
		if _, ours := before[obj.origin]; !ours {
			obj.origin = nil
		}
		after[obj.origin] = append(after[obj.origin], obj)
	}

	var out []*document
	size := 0
	for _, doc := range append(slices.Clip(docs), nil) {
		was, seen := before[doc]
		same := slices.EqualFunc(was, after[doc], func(a *unstructured.Unstructured, b Object) bool {
			return b.Template == doc.Template && reflect.DeepEqual(a.Object, b.Object)
		})
		// When no object is left, documents of only comments go too.
		if doc != nil && (!seen || same && len(objects) > 0) {
			out = append(out, doc)
			continue
		}
		for _, obj := range after[doc] {
			written, err := bundle.NewDocument(cmp.Or(obj.Template, r.chart.Shared().Name()+"/post-render"), obj.Unstructured)
			if err != nil {
				return nil, invalid.Errorf("post-render: %v: %w", obj, err)
			}
			if size += len(written.YAML); size > maxOutputSize {
				return nil, invalid.Mark(errOutputSize)
			}
			rewritten, err := readDocument(written.Template, written.YAML, warn)
			if err != nil {
				return nil, err
			}
			if rewritten != nil {
				out = append(out, rewritten)
			}
		}
	}
	return out, nil
}
