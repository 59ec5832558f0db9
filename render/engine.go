package render

import (
	"slices"

	"github.com/safehelm/safehelm/internal/engine"
	"github.com/safehelm/safehelm/internal/engine/helm3"
	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
)

func (o Options) chosen() bool { return o.Engine != chart.Engine{} }

// engineName is empty for Helm 3, so that its bundles and digests stay as released.
func (in *input) engineName() string {
	if name := in.engine.Name(); name != bundle.Helm3 {
		return name
	}
	return ""
}

// engineFor returns the engine for a release that the named one last rendered.
// The name is empty for a new release.
func (o Options) engineFor(last string) (engine.Engine, error) {
	chosen := o.Engine
	switch i := slices.IndexFunc(o.Engines, func(e chart.Engine) bool { return e.String() == last }); {
	case slices.Contains(o.Engines, chart.Engine{}):
		return nil, invalid.Errorf("Options.Engines holds a zero Engine")
	case o.chosen():
	case i >= 0:
		chosen = o.Engines[i]
	case len(o.Engines) > 0:
		chosen = o.Engines[0]
	default:
		return helm3.Engine{}, nil
	}
	return engine.Handle(chosen).Unwrap(), nil
}
