package deploy

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// PackOptions are the options of [Pack].
type PackOptions struct {
	_ [0]func() // not comparable, so that a slice field can be added later

	// Report is the agent's latest. Without one, the release is rendered as a
	// first install on a cluster that has only Kubernetes' own APIs, and the agent
	// holds it if it would upgrade a release that is installed.
	Report *Report
	// KubeVersion is the version to render for if there is no Report. The default
	// changes with this library's version, and so changes the input digest. For a
	// fleet, always set Report or KubeVersion.
	KubeVersion string
	// Sequence orders the bundles of a release, removals included. It must be
	// positive, and rise whenever the input changes. A Unix time in microseconds is
	// a good choice. An object's generation is not, because it restarts when the
	// object is recreated.
	Sequence int64
}

// Pack is the hub's half of pull mode. It renders a release for the agent's
// cluster, and seals the result with the release's exclusions, policy and
// tokens. It needs no cluster, and the template function lookup finds nothing.
//
// If it fails there is no bundle, and so nothing to publish.
func Pack(ctx context.Context, release Release, opts PackOptions) (sealed *bundle.Bundle, err error) {
	defer func() { err = asError(release.ID(), err) }()
	defer recoverTo(&err)
	if len(release.Readiness)+len(release.Guards) > 0 {
		return nil, errkind.Errorf(ErrInvalid, "a bundle cannot hold readiness checks or guards: give them to the agent's Deployer")
	}
	delivery, err := release.callOptions().delivery(release.ID(), opts.Sequence)
	if err != nil {
		return nil, err
	}
	req := bundle.Request{Name: release.Name, Namespace: release.Namespace, KubeVersion: opts.KubeVersion}
	env := bundle.Environment{ExpectCRDs: release.Policy.For(safety.Install).CRDs != safety.CRDsSkip}
	if report := opts.Report; report != nil {
		if err := report.Validate(); err != nil {
			return nil, err
		} else if report.Name != release.Name || report.Namespace != release.Namespace {
			return nil, errkind.Errorf(ErrInvalid, "the report is of release %s/%s", report.Namespace, report.Name)
		}
		req.KubeVersion, env = report.KubeVersion, report.environment(release.Policy)
		if report.Revision > 0 && report.Action != safety.Uninstall {
			req.Engine = cmp.Or(report.Engine, bundle.Helm3)
		}
	}
	input, err := prepare(ctx, release.Source, req)
	if err != nil {
		return nil, err
	}
	content, err := render(ctx, release.ID(), input, env)
	if err != nil {
		return nil, err
	}
	delivery.NoReport = opts.Report == nil && content.Offline
	if content.Input, content.Delivery = input.Digest, delivery; input.Aliases != nil {
		content.Aliases = input.Aliases()
	}
	sealed, err = bundle.Seal(content)
	return sealed, sourceError(err)
}

// environment returns the environment for rendering the release's next revision.
func (r *Report) environment(policy safety.Policy) bundle.Environment {
	action := safety.Install
	if r.LastGood > 0 {
		action = safety.Upgrade
	}
	served := map[schema.GroupKind]bool{}
	for _, api := range r.APIVersions {
		switch parts := strings.Split(api, "/"); {
		case len(parts) == 3:
			served[schema.GroupKind{Group: parts[0], Kind: parts[2]}] = true
		case len(parts) == 2 && parts[0] == "v1":
			served[schema.GroupKind{Kind: parts[1]}] = true
		}
	}
	return bundle.Environment{
		Revision: r.Revision + 1, Upgrade: action == safety.Upgrade, KubeMinor: r.KubeMinor, ChartVersion: r.ChartVersion,
		APIVersions: r.APIVersions, Unavailable: r.Unavailable, ExpectCRDs: policy.For(action).CRDs != safety.CRDsSkip,
		Namespaced: func(kind schema.GroupKind) (namespaced, known bool) {
			return !slices.Contains(r.ClusterScoped, kind.String()), served[kind]
		},
	}
}

// RemovalOptions are the options of [PackRemoval].
type RemovalOptions struct {
	// Sequence is as in [PackOptions], and the rest as in [UninstallOptions].
	Sequence     int64
	Steps        *safety.Steps
	Delete       []bundle.Key
	DeleteClaims bool
	DeleteHooks  bool
	KeepHistory  bool
	Approval     string
	RetryToken   string
}

// PackRemoval returns a bundle that tells an agent to uninstall a release. An
// agent uninstalls only on such a bundle, never because a bundle is missing.
func PackRemoval(id ID, opts RemovalOptions) (sealed *bundle.Bundle, err error) {
	defer func() { err = asError(id, err) }()
	o := callOptions{Approval: opts.Approval, RetryToken: opts.RetryToken, Steps: opts.Steps, Delete: opts.Delete, KeepHistory: opts.KeepHistory}
	o.DeleteClaims, o.DeleteHooks = opts.DeleteClaims, opts.DeleteHooks
	delivery, err := o.delivery(id, opts.Sequence)
	if err != nil {
		return nil, err
	}
	delivery.Remove = true
	sealed, err = bundle.Seal(bundle.Content{Name: id.Name, Namespace: id.Namespace, Delivery: delivery})
	return sealed, sourceError(err)
}

func (o callOptions) delivery(id ID, sequence int64) (*bundle.Delivery, error) {
	if err := id.validate(); err != nil {
		return nil, err
	} else if sequence <= 0 {
		return nil, errkind.Errorf(ErrInvalid, "a bundle needs a positive sequence")
	} else if err := validateSteps(o.Steps); err != nil {
		return nil, err
	} else if _, err := o.Compile(); err != nil {
		return nil, err
	}
	data, err := json.Marshal(o)
	return &bundle.Delivery{Sequence: sequence, Settings: data}, err
}

func asError(id ID, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Release: id, Retryable: classOf(err).retryable, Err: err}
}

// Unpack returns the release that a bundle asks for, for an agent that wants to
// plan it or to add settings of its own. It fails for a removal, and for a
// bundle of another release.
func Unpack(ctx context.Context, id ID, b *bundle.Bundle) (Release, error) {
	release, err := unpack(ctx, id, b)
	return release, asError(id, err)
}

func unpack(ctx context.Context, id ID, b *bundle.Bundle) (Release, error) {
	if _, err := b.Prepare(ctx, bundle.Request{Name: id.Name, Namespace: id.Namespace}); err != nil {
		return Release{}, sourceError(err)
	}
	o, err := callOptionsOf(b)
	if err != nil {
		return Release{}, err
	}
	return o.release(id, b), nil
}

func callOptionsOf(b *bundle.Bundle) (o callOptions, _ error) {
	if delivery := b.Delivery(); delivery != nil && len(delivery.Settings) > 0 {
		if err := decodeStrictly(delivery.Settings, &o); err != nil {
			return o, errkind.Errorf(ErrInvalid, "%w: %w", bundle.ErrInvalid, err)
		}
	}
	return o, nil
}

// Receive is the agent's half of pull mode: it reconciles a release with a bundle
// from its hub, or uninstalls it if the bundle is a removal. It refuses a bundle
// of another release, and one that is older than the last that it accepted.
//
// An agent that has no bundle, or a bad one, calls [Deployer.Maintain].
func (d *Deployer) Receive(ctx context.Context, id ID, b *bundle.Bundle) (Result, error) {
	if delivery := b.Delivery(); delivery == nil || !delivery.Remove {
		release, err := unpack(ctx, id, b)
		if err != nil {
			return d.do(ctx, id, func(*call) error { return err })
		}
		return d.Reconcile(ctx, release)
	}
	return d.do(ctx, id, func(c *call) error {
		opts, err := c.openForRemoval(ctx, b)
		if err != nil {
			return err
		}
		return c.uninstall(ctx, opts, nil)
	})
}

// openForRemoval opens a release for a hub's removal, and returns its options.
func (c *call) openForRemoval(ctx context.Context, b *bundle.Bundle) (UninstallOptions, error) {
	if content, err := b.Content(); err != nil || content.Name != c.id.Name || content.Namespace != c.id.Namespace {
		return UninstallOptions{}, errkind.Errorf(ErrInvalid, "%w: it is the removal of another release", bundle.ErrInvalid)
	}
	o, err := callOptionsOf(b)
	if err != nil {
		return UninstallOptions{}, err
	}
	if err := c.open(ctx, withInput); err != nil {
		return UninstallOptions{}, err
	}
	return o.uninstallOptions(), c.takeRemoval(b.Delivery().Sequence)
}

// takeRemoval fails if a hub's removal is stale, and otherwise records it in the
// state. Nothing is stored if the call is then refused.
func (c *call) takeRemoval(sequence int64) error {
	offered := state.Receipt{Sequence: sequence, Delivered: state.Removal}
	if err := decide.InOrder(c.journal.state, offered); err != nil {
		return err
	}
	c.journal.acknowledge(offered)
	return nil
}
