package render

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/safehelm/safehelm/internal/engine"
	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/schema"
)

// Options change how a chart is rendered. The zero value checks the values and
// leaves the output as Helm renders it.
type Options struct {
	// Schema says how the values are checked. Changing it upgrades no release.
	Schema schema.Options
	// Steps run on the rendered objects, in order.
	Steps []Step
	// StepsSkipHooks hides hooks from the steps, as Helm 3 hides them from a
	// post-renderer.
	StepsSkipHooks bool
	// SubchartNotes adds the notes of the subcharts to the chart's own. Changing
	// it upgrades no release.
	SubchartNotes bool

	// Engines are the versions of Helm to choose from. A release keeps the one that
	// last rendered it, and a new release gets the first. A release whose engine is
	// not listed also gets the first, and its plan is held if the output differs.
	// The default is Helm 3 alone.
	Engines []chart.Engine
	// Engine, if set, overrides the engine that last rendered the release. A change
	// of engine is then an ordinary upgrade.
	Engine chart.Engine
}

// Source returns c with layers of values, each overriding those before it.
// The source is safe for concurrent use, and reads the layers anew each time
// that it is prepared.
func Source(c *chart.Chart, layers ...values.Layer) bundle.Source {
	return SourceWith(c, Options{}, layers...)
}

// SourceWith is [Source] with options.
func SourceWith(c *chart.Chart, opts Options, layers ...values.Layer) bundle.Source {
	opts.Steps, opts.Engines = slices.Clone(opts.Steps), slices.Clone(opts.Engines)
	return &source{chart: (*helmchart.Chart)(c), options: opts, layers: slices.Clone(layers)}
}

// Offline renders src as a first install with no cluster, as `helm template` does:
// lookup finds nothing, and the APIs are Kubernetes' own. To describe a particular
// cluster, prepare src and pass a [bundle.Environment] to the input's Render.
func Offline(ctx context.Context, src bundle.Source, req bundle.Request) (*bundle.Bundle, error) {
	if src == nil {
		return nil, invalid.Errorf("there is no source")
	}
	input, err := src.Prepare(ctx, req)
	if err != nil {
		return nil, err
	}
	return input.Render(ctx, bundle.Environment{})
}

type source struct {
	chart   *helmchart.Chart
	options Options
	layers  []values.Layer
}

// An input is a source as it stood when it was prepared for one release.
type input struct {
	*source
	name, namespace string
	engine          engine.Engine
	// chart is the source's, as the engine loads it.
	chart  *helmchart.Chart
	kube   engine.KubeVersion
	values *values.Values
	digest string
}

func (s *source) Prepare(ctx context.Context, req bundle.Request) (bundle.Input, error) {
	in, err := s.prepare(ctx, req)
	if err != nil {
		return bundle.Input{}, err
	}
	return bundle.Input{Digest: in.digest, Aliases: in.aliases, Engine: in.engineName(), EngineChosen: s.options.chosen(), Render: in.render, Fingerprint: in.fingerprint, Tracer: tracer{in}}, nil
}

func (s *source) prepare(ctx context.Context, req bundle.Request) (_ *input, err error) {
	defer recoverTo(&err)
	if s.chart.Shared() == nil {
		return nil, invalid.Mark(helmchart.ErrNotLoaded)
	}
	if err := bundle.ValidateName(req.Name, req.Namespace); err != nil {
		return nil, invalid.Mark(err)
	}
	in := &input{source: s, name: req.Name, namespace: req.Namespace}
	if in.engine, err = s.options.engineFor(req.Engine); err != nil {
		return nil, err
	}
	if in.chart, err = s.chart.As(ctx, in.engine); err != nil {
		return nil, err
	}
	if in.kube, err = parseKubeVersion(req.KubeVersion); err != nil {
		return nil, err
	}
	switch in.values, err = values.Merge(ctx, s.layers...); {
	case errors.Is(err, values.ErrInvalid):
		return nil, invalid.Mark(err)
	case err != nil:
		return nil, err
	}
	if in.digest, err = in.computeDigest(in.kube.Minor); err != nil {
		return nil, err
	}
	return in, nil
}

// computeDigest is frozen: a change to it would upgrade every release, and
// rotate the passwords that their charts generate.
func (in *input) computeDigest(minor string) (string, error) {
	text := append(make([]byte, 0, 512), "safehelm-input 1\n"...)
	field := func(name, value string) {
		text = fmt.Appendf(text, "%s %d:%s\n", name, len(value), value)
	}
	field("chart", in.chart.Digest())
	field("values", in.values.Digest())
	field("name", in.name)
	field("namespace", in.namespace)
	field("kubernetes", in.kube.Major+"."+minor)
	for i, step := range in.options.Steps {
		if step == nil {
			return "", invalid.Errorf("post-render step %d is nil", i+1)
		}
		key := step.Key()
		if key == "" {
			return "", invalid.Errorf("post-render step %d has no key", i+1)
		}
		field("step", key)
	}
	if len(in.options.Steps) > 0 {
		field("hooks", strconv.FormatBool(!in.options.StepsSkipHooks))
	}
	if name := in.engineName(); name != "" {
		field("engine", name)
	}
	return envelope.Digest(text), nil
}

// aliases covers more minor versions than a cluster passes between two deployments.
// It covers later ones too, since a hub with no report renders for the newest.
func (in *input) aliases() (digests []string) {
	const span = 8
	current, _ := strconv.Atoi(in.kube.Minor) // it was parsed as a number
	for minor := current + span; minor >= current-span; minor-- {
		if digest, err := in.computeDigest(strconv.Itoa(minor)); err == nil && minor != current {
			digests = append(digests, digest)
		}
	}
	return digests
}
