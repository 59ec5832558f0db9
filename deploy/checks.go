package deploy

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy/internal/readiness"
)

// CheckReady is the built-in [ReadyCheck], for a custom one to fall back on. It
// sees only the object, so it waits for a claim that binds once a pod uses it.
func CheckReady(_ context.Context, live *unstructured.Unstructured) (waiting string, err error) {
	return readiness.Object(live)
}

// WithReadiness returns a copy of d with these checks added to
// [Options.Readiness]. Use it to give [Release.Readiness] to the methods that take
// only an [ID]. It is cheap enough to call every time:
//
//	d.WithReadiness(release.Readiness).Health(ctx, release.ID())
func (d *Deployer) WithReadiness(checks map[schema.GroupKind]ReadyCheck) *Deployer {
	if len(checks) == 0 {
		return d
	}
	derived := *d
	derived.opts.Readiness = maps.Clone(checks)
	for kind, check := range d.opts.Readiness {
		if readyChecks(checks).of(kind) == nil {
			derived.opts.Readiness[kind] = check
		}
	}
	return &derived
}

// readyChecks are the caller's checks, which replace the built-in one for their kinds.
type readyChecks map[schema.GroupKind]ReadyCheck

// of returns the check of a kind, or else that of its group, or nil.
func (checks readyChecks) of(kind schema.GroupKind) ReadyCheck {
	if check := checks[kind]; check != nil {
		return check
	}
	return checks[schema.GroupKind{Group: kind.Group}]
}

// WithGuards returns a copy of d with these guards added to [Options.Guards]. Use
// it to give [Release.Guards] to the methods that take only an [ID], such as
// [Deployer.Uninstall].
func (d *Deployer) WithGuards(guards ...Guard) *Deployer {
	if len(guards) == 0 {
		return d
	}
	derived := *d
	derived.opts.Guards = slices.Concat(d.opts.Guards, guards)
	return &derived
}
