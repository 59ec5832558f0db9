package render

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/coalesce"
	"github.com/safehelm/safehelm/internal/engine"
	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/internal/yamldoc"
	"github.com/safehelm/safehelm/render/bundle"
)

const maxOutputSize = 64 << 20

var errOutputSize = fmt.Errorf("the output is larger than %d MiB", maxOutputSize>>20)

// A run is one call of Render.
type run struct {
	*input
	env bundle.Environment
	// resolved is for reading. The engine gets copies, which templates change.
	resolved       *coalesce.Result
	crds           bundle.Manifest
	crdDefinitions func() []definition
	decoder        decoder
	apis           *apis
	lookups        *lookups
}

func (in *input) render(ctx context.Context, env bundle.Environment) (_ *bundle.Bundle, err error) {
	defer recoverTo(&err)
	ctx = yamldoc.WithCache(ctx)
	content, err := in.content(ctx, env)
	if err != nil {
		return nil, err
	}
	return bundle.SealContext(ctx, content)
}

func (in *input) content(ctx context.Context, env bundle.Environment) (bundle.Content, error) {
	c := bundle.Content{
		Name: in.name, Namespace: in.namespace, Input: in.digest, Values: in.values.Map(),
		Offline: env.Lookup == nil, KubeVersion: in.kube.Version,
		Engine: in.engineName(), EngineChosen: in.options.chosen(),
	}
	var warn warnings
	if err := in.checkChart(&warn); err != nil {
		return bundle.Content{}, err
	}
	r, err := in.checkAndStart(ctx, env, &c)
	if err != nil {
		return bundle.Content{}, err
	}
	if c.Chart, err = r.record(); err != nil {
		return bundle.Content{}, err
	}
	first, trial, err := r.executeTwice(ctx)
	if err != nil {
		return bundle.Content{}, err
	}
	docs, err := r.assemble(ctx, first, &warn)
	if err != nil {
		return bundle.Content{}, err
	}
	if err := r.checkGarbled(docs, &warn); err != nil {
		return bundle.Content{}, err
	}
	if c.Unstable, err = r.findUnstable(ctx, first, trial, docs, &warn); err != nil {
		return bundle.Content{}, err
	}

	for _, doc := range docs {
		if doc.hook != nil {
			c.Hooks = append(c.Hooks, *doc.hook)
		} else {
			c.Manifest = append(c.Manifest, doc.Document)
		}
	}
	c.CRDs, c.APIs = r.crds, r.apis.answers()
	c.Overwritten = overwritten(in.engine, first, docs)
	c.Notes = notesOf(first, c.Chart.Name, in.options.SubchartNotes)
	c.Warnings = append(c.Warnings, warn.all()...)
	return c, nil
}

// checkAndStart does both at once, because a chart's first render takes as long
// to decode crds/ as to check the values.
func (in *input) checkAndStart(ctx context.Context, env bundle.Environment, c *bundle.Content) (*run, error) {
	var r *run
	var startErr error
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() {
		defer recoverTo(&startErr)
		if r, startErr = in.start(ctx, env, c.Values); startErr == nil {
			r.decoder.check(r.crds)
		}
	})
	err := in.checkValues(ctx, c)
	background.Wait()
	return r, cmp.Or(err, startErr)
}

func (in *input) start(ctx context.Context, env bundle.Environment, user map[string]any) (*run, error) {
	resolved, err := coalesce.Resolve(in.chart.Shared(), user, in.engine.Rules())
	if err != nil {
		return nil, invalid.Mark(err)
	}
	r := &run{input: in, env: env, resolved: resolved}
	resolved.Chart.Metadata.Version = keptVersion(resolved.Chart.Metadata.Version, env.ChartVersion)
	for _, crd := range resolved.Chart.CRDs() {
		r.crds = append(r.crds, bundle.Document{Template: crd.Name, YAML: string(crd.Data)})
	}
	if r.decoder, err = newDecoder(ctx, in.chart); err != nil {
		return nil, err
	}
	r.crdDefinitions = sync.OnceValue(func() []definition { return r.definitionsOfCRDs(ctx) })
	r.lookups = &lookups{ctx: ctx, lookup: env.Lookup, answers: map[query][]*unstructured.Unstructured{}}
	if env.ExpectCRDs {
		r.lookups.expected = r.crdDefinitions()
	}
	r.apis = newAPIs(env, r.lookups.expected)
	r.lookups.apis, r.lookups.namespaced = r.apis, env.Namespaced
	return r, nil
}

// record returns the chart as Helm stores it, after its dependencies have been resolved.
func (r *run) record() (bundle.Chart, error) {
	c := r.resolved.Chart
	metadata, err := json.Marshal(c.Metadata)
	if err != nil {
		return bundle.Chart{}, invalid.Errorf("Chart.yaml: %w", err)
	}
	return bundle.Chart{
		Name: c.Name(), Version: c.Metadata.Version, AppVersion: c.Metadata.AppVersion,
		Digest: r.chart.Digest(), Metadata: metadata, Defaults: c.Values,
	}, nil
}

// execute runs the templates as Helm does, and returns the text of each.
func (r *run) execute(ctx context.Context) (map[string]string, error) {
	in, err := r.engineInput()
	if err != nil {
		return nil, err
	}
	return r.runEngine(ctx, r.engine.Render, in)
}

func (r *run) runEngine(ctx context.Context, render func(engine.Input) (map[string]string, error), in engine.Input) (map[string]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	files, err := render(in)
	switch {
	case r.lookups.err != nil:
		return nil, r.lookups.err
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, r.templateError(err)
	}
	size := 0
	for _, text := range files {
		if size += len(text); size > maxOutputSize {
			return nil, invalid.Mark(errOutputSize)
		}
	}
	return files, nil
}

// engineInput resolves the values anew, because templates change them.
func (r *run) engineInput() (engine.Input, error) {
	private, err := coalesce.Resolve(r.chart.Shared(), r.values.Map(), r.engine.Rules())
	if err != nil {
		return engine.Input{}, invalid.Mark(err)
	}
	private.Chart.Metadata.Version = r.resolved.Chart.Metadata.Version
	in := engine.Input{
		Chart: private.Chart, Values: private.Values, Kube: r.kube, APIVersions: r.apis.visible,
		Release: map[string]any{
			"Name": r.name, "Namespace": r.namespace, "Service": "Helm",
			"Revision": max(r.env.Revision, 1), "IsUpgrade": r.env.Upgrade, "IsInstall": !r.env.Upgrade,
		},
	}
	if r.env.KubeMinor != "" {
		in.Kube.Minor, in.Kube.Reported = r.env.KubeMinor, true
	}
	if r.env.Lookup != nil {
		in.Clients = r.lookups
	}
	return in, nil
}

// templateError does not wrap err, whose text may hold secrets.
func (r *run) templateError(err error) error {
	secrets := redactor{}
	secrets.addValues(r.values)
	secrets.addSecrets(r.lookups)
	return invalid.Errorf("%s", secrets.clean(err.Error(), r.resolved.Chart))
}

// assemble turns the engine's output into the release's documents, in install order.
func (r *run) assemble(ctx context.Context, files map[string]string, warn *warnings) ([]*document, error) {
	docs, err := split(r.engine, r.decoder, files, warn)
	if err != nil {
		return nil, err
	}
	r.warnOfExponents(docs, warn)
	if docs, err = r.postRender(ctx, docs, warn); err != nil {
		return nil, err
	}
	return sortByKind(r.engine, docs), nil
}

// findUnstable compares the output with a second render, if there was one.
func (r *run) findUnstable(ctx context.Context, first map[string]string, second *pass, docs []*document, warn *warnings) ([]bundle.Fields, error) {
	if second == nil || second.err == nil && maps.Equal(first, second.files) {
		return nil, nil
	}
	var others []*document
	err := second.err
	if err == nil {
		others, err = r.assemble(ctx, second.files, &warnings{})
	}
	if errors.Is(err, bundle.ErrInvalid) {
		warn.addf("the chart may not render the same twice: a second render failed: %v", err)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return unstableFields(docs, others), nil
}
