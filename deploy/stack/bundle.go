package stack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/internal/dsse"
	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/render/bundle"
)

var wire = envelope.Format{Kind: "stack", Version: 1}

// A Bundle is one message from a hub to an agent, which deploys or removes a whole
// stack. It is immutable and safe for concurrent use. It holds secrets, and prints
// without them.
type Bundle struct {
	graph   graph
	bundles []*bundle.Bundle
}

// sealedStack is the content of a [Bundle]. Its JSON form is a released format.
type sealedStack struct {
	Releases []sealedRelease `json:"releases"`
}

type sealedRelease struct {
	StorageNamespace string `json:"storageNamespace,omitempty"`
	// Needs are written as "namespace/name".
	Needs  []string       `json:"needs,omitempty"`
	Bundle bundle.Content `json:"bundle"`
}

// PackOptions are the options of [Stack.Pack].
type PackOptions struct {
	// Reports are the agent's latest, in any order. A release that has none is
	// rendered as a first install, for the cluster that another report describes.
	Reports []deploy.Report
	// KubeVersion and Sequence are as in [deploy.PackOptions].
	KubeVersion string
	Sequence    int64
}

// Pack is [deploy.Pack] for a stack. Each release is rendered with the APIs of its
// dependencies. If any release fails there is no bundle, and the error names each
// failure.
func (s *Stack) Pack(ctx context.Context, opts PackOptions) (*Bundle, error) {
	b := &Bundle{s.graph, make([]*bundle.Bundle, len(s.releases))}
	defined := make([]desired.Definitions, len(s.releases))
	var errs []error
	for _, i := range s.graph.order {
		earlier := desired.Definitions{}
		for _, need := range s.graph.needs[i] {
			maps.Copy(earlier, defined[need])
		}
		var err error
		if b.bundles[i], err = pack(ctx, s.releases[i].Release, earlier, opts); err == nil {
			defined[i], err = definedBy(b.bundles[i])
		}
		errs = append(errs, err)
	}
	return b.ifComplete(errs)
}

func pack(ctx context.Context, release deploy.Release, earlier desired.Definitions, opts PackOptions) (*bundle.Bundle, error) {
	one := deploy.PackOptions{KubeVersion: opts.KubeVersion, Sequence: opts.Sequence}
	var apis []string
	if at := slices.IndexFunc(opts.Reports, func(r deploy.Report) bool { return r.Name == release.Name && r.Namespace == release.Namespace }); at >= 0 {
		one.Report = &opts.Reports[at]
	} else if len(opts.Reports) > 0 {
		if err := opts.Reports[0].Validate(); err != nil {
			return nil, &deploy.Error{Release: release.ID(), Err: err}
		}
		one.KubeVersion, apis = opts.Reports[0].KubeVersion, opts.Reports[0].APIVersions
	}
	release.Source = renderedIn(release.Source, func(env bundle.Environment) bundle.Environment {
		if apis != nil {
			env.APIVersions = apis
		}
		return earlier.Installed(env)
	})
	return deploy.Pack(ctx, release, one)
}

func definedBy(b *bundle.Bundle) (desired.Definitions, error) {
	content, err := b.Content()
	if err != nil {
		return nil, err
	}
	return desired.DefinedBy(slices.Concat(content.CRDs, content.Manifest))
}

// PackRemoval is [deploy.PackRemoval] for a stack: its bundle tells an agent to
// uninstall every release. It reads no source.
func (s *Stack) PackRemoval(sequence int64) (*Bundle, error) {
	if s.isDryRun() {
		return nil, invalid(errors.New("a dry run cannot be sent to an agent"))
	}
	b, errs := &Bundle{s.graph, make([]*bundle.Bundle, len(s.releases))}, make([]error, len(s.releases))
	for i, r := range s.releases {
		if len(r.Guards) > 0 {
			return nil, invalid(fmt.Errorf("release %s has guards, which a bundle cannot hold: give them to the agent's Deployer", r.ID()))
		}
		o := r.Removal
		b.bundles[i], errs[i] = deploy.PackRemoval(r.ID(), deploy.RemovalOptions{
			Sequence: sequence, Approval: o.Approval, RetryToken: o.RetryToken, Steps: o.Steps,
			Delete: o.Delete, DeleteClaims: o.DeleteClaims, DeleteHooks: o.DeleteHooks, KeepHistory: o.KeepHistory,
		})
	}
	return b.ifComplete(errs)
}

// ifComplete returns b only if every release was packed.
func (b *Bundle) ifComplete(errs []error) (*Bundle, error) {
	if err := errors.Join(append(errs, b.check())...); err != nil {
		return nil, &deploy.Error{Retryable: slices.ContainsFunc(errs, deploy.Retryable), Err: err}
	}
	return b, nil
}

func (b *Bundle) check() error {
	if b == nil || len(b.bundles) == 0 {
		return invalid(errors.New("it has no releases"))
	}
	return nil
}

// MarshalBinary returns the wire format: versioned, compressed, not encrypted.
func (b *Bundle) MarshalBinary() ([]byte, error) {
	if err := b.check(); err != nil {
		return nil, err
	}
	var sealed sealedStack
	for _, i := range b.graph.order {
		content, err := b.bundles[i].Content()
		if err != nil {
			return nil, err
		}
		r := sealedRelease{StorageNamespace: b.graph.ids[i].StorageNamespace, Bundle: content}
		for _, need := range b.graph.idsOf(b.graph.needs[i]) {
			r.Needs = append(r.Needs, need.String())
		}
		sealed.Releases = append(sealed.Releases, r)
	}
	payload, err := json.Marshal(sealed)
	if err != nil {
		return nil, err
	} else if len(payload) > envelope.MaxSize {
		return nil, invalid(fmt.Errorf("it is larger than %d MiB", envelope.MaxSize>>20))
	}
	return wire.Wrap(payload), nil
}

// Unmarshal verifies and opens what [Bundle.MarshalBinary] wrote, or fails with
// [deploy.ErrInvalid]. It opens a signed bundle too, and ignores the signature:
// see package signature.
func Unmarshal(data []byte) (*Bundle, error) {
	data, err := dsse.Payload(data)
	if err == nil {
		data, err = wire.Unwrap(data)
	}
	var sealed sealedStack
	if err == nil && json.Unmarshal(data, &sealed) != nil {
		err = errors.New("its content is not a stack's JSON")
	}
	var b *Bundle
	if err == nil {
		b, err = sealed.open()
	}
	if err != nil {
		return nil, invalid(err)
	}
	return b, nil
}

func (s sealedStack) open() (b *Bundle, err error) {
	ids, needs := make([]deploy.ID, len(s.Releases)), make([][]string, len(s.Releases))
	for i, r := range s.Releases {
		ids[i], needs[i] = deploy.ID{Name: r.Bundle.Name, Namespace: r.Bundle.Namespace, StorageNamespace: r.StorageNamespace}, r.Needs
	}
	b = &Bundle{bundles: make([]*bundle.Bundle, len(ids))}
	if b.graph, err = newGraph(ids, needs); err != nil {
		return nil, err
	}
	for i, r := range s.Releases {
		if own, first := r.Bundle.Delivery, s.Releases[0].Bundle.Delivery; own == nil || own.Sequence != first.Sequence || own.Remove != first.Remove {
			return nil, fmt.Errorf("release %s was not packed with the others", ids[i])
		}
		if b.bundles[i], err = bundle.Seal(r.Bundle); err != nil {
			return nil, fmt.Errorf("release %s: %w", ids[i], err)
		}
	}
	return b, nil
}

// IDs returns the releases, each after its dependencies. An agent sends its hub a
// report of each.
func (b *Bundle) IDs() []deploy.ID {
	if b == nil {
		return nil
	}
	return b.graph.idsOf(b.graph.order)
}

// Plan returns what [Bundle.Receive] would do, and writes nothing.
func (b *Bundle) Plan(ctx context.Context, d *deploy.Deployer) (Result, error) {
	return b.call(d).plan(ctx)
}

// Receive is [deploy.Deployer.Receive] for a stack: [Stack.Reconcile], or
// [Stack.Uninstall] if the bundle is a removal. If the bundle is stale for any
// release, all of it is refused.
func (b *Bundle) Receive(ctx context.Context, d *deploy.Deployer) (Result, error) {
	return b.call(d).run(ctx)
}

func (b *Bundle) call(d *deploy.Deployer) *call {
	if b.check() != nil {
		return newCall(graph{}, deploying, nil)
	}
	g, to, planner := b.graph, deploying, d.Planner()
	if b.bundles[0].Delivery().Remove {
		g, to = g.reversed(), removing
	}
	return newCall(g, to, func(i int) member {
		return member{
			plan: func(ctx context.Context, needs []deploy.ID) (deploy.Result, error) {
				return shown(planner.Receive(ctx, g.ids[i], b.bundles[i], needs...))
			},
			apply:    func(ctx context.Context) (deploy.Result, error) { return d.Receive(ctx, g.ids[i], b.bundles[i]) },
			deployer: d,
		}
	})
}
