package deploy

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"
	"weak"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/safety"
)

// A Deployer deploys releases to one cluster. It is safe for concurrent use,
// starts nothing that outlives a call, and needs no closing. Progress is stored in
// the cluster, so any Deployer can finish what another began.
type Deployer struct {
	cluster Cluster
	store   Store
	opts    Options

	memos  memos
	copies *copies
	// discovered is when discovery last ran without the client's cache.
	discovered *atomic.Pointer[time.Time]
	// origin is the Deployer that [New] returned. WithGuards and WithReadiness make copies of it.
	origin weak.Pointer[Deployer]
}

// Options configure a [Deployer]. The zero value is the safe one.
type Options struct {
	// Cache answers reconciles in which nothing has changed, with no request
	// to the cluster. It may be stale: no write is based on it, and the cluster
	// is asked whenever the cache fails or shows a change.
	Cache Reader
	// Guards can hold any plan for approval, or deny it.
	Guards []Guard
	// RiskRules find the risks in changes to the kinds that they list.
	RiskRules map[schema.GroupKind]safety.RiskRule
	// Readiness replaces the built-in check for the kinds that it lists, in rollouts
	// and in health. A key with no Kind applies to the other kinds of its group.
	Readiness map[schema.GroupKind]ReadyCheck

	// Observer receives each [Event], on the goroutine and with the context of the
	// call that caused it.
	Observer func(context.Context, Event)
	// Logger gets the same events. By default nothing is logged.
	Logger *slog.Logger

	// Owner, if set, is stored in each release that this Deployer writes. A Deployer
	// with a different or empty Owner then gets [ErrNotOwner], unless its
	// PreviousOwners list the stored one.
	//
	// A release with no owner is claimed when this Deployer first accepts input for
	// it. Until then, calls without input, such as Uninstall, do not write to that
	// release, unless PreviousOwners lists "".
	Owner          string
	PreviousOwners []string
	// Identity names this process in the locks that it takes, and in the [ErrBusy]
	// that others then get. A pod's name is a good choice. The default is the Owner.
	Identity string
	// LockTTL is how long a release stays locked after its writer has died.
	// It must exceed the clock skew between writers. The default is a minute.
	LockTTL time.Duration
	// TakeOverAfter is the age at which a revision that Helm left pending is treated
	// as abandoned. The default is 10 minutes.
	TakeOverAfter time.Duration

	// FieldManager defaults to "helm", which keeps the Helm CLIs free of conflicts.
	FieldManager string
	// EarlierManagers are field managers whose fields all become the release's,
	// and so are removed unless the chart has them. Chart fields that the previous
	// Helm client owns are always taken over.
	EarlierManagers []string

	// Concurrency bounds the requests that one call has in flight. The default is 16.
	Concurrency int
	// MaxRemembered bounds the releases whose last check is kept in memory, to
	// speed up the next. The default is 10,000.
	MaxRemembered int
	// Clock defaults to the system clock.
	Clock Clock
}

// A Clock tells the time and waits. In tests, use a deploytest.Cluster.
type Clock interface {
	Now() time.Time
	// Sleep returns the context's error if that ends first.
	Sleep(ctx context.Context, d time.Duration) error
}

// New returns a Deployer. It makes no request.
func New(cluster Cluster, store Store, opts Options) *Deployer {
	opts.Guards, opts.RiskRules, opts.Readiness = slices.Clone(opts.Guards), maps.Clone(opts.RiskRules), maps.Clone(opts.Readiness)
	opts.PreviousOwners, opts.EarlierManagers = slices.Clone(opts.PreviousOwners), slices.Clone(opts.EarlierManagers)
	opts.LockTTL = positiveOr(opts.LockTTL, time.Minute)
	opts.TakeOverAfter = positiveOr(opts.TakeOverAfter, 10*time.Minute)
	opts.Concurrency = positiveOr(opts.Concurrency, 16)
	opts.Identity = printable.Clip(cmp.Or(opts.Identity, opts.Owner), 256)
	opts.FieldManager = cmp.Or(opts.FieldManager, "helm")
	if opts.Clock == nil {
		opts.Clock = systemClock{}
	}
	d := &Deployer{cluster: cluster, store: store, opts: opts, memos: newMemos(positiveOr(opts.MaxRemembered, 10_000))}
	d.copies = newCopies()
	d.discovered, d.origin = new(atomic.Pointer[time.Time]), weak.Make(d)
	return d
}

func positiveOr[T int | time.Duration](value, fallback T) T {
	if value > 0 {
		return value
	}
	return fallback
}

func (d *Deployer) now() time.Time { return d.opts.Clock.Now().UTC() }

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// A Guard is your own rule for plans. It returns the reason why a plan must wait
// for approval, or "" to let the plan pass. It must not modify the plan.
//
// An error that wraps [ErrDenied] refuses the plan. Any other error means that the
// guard could not decide, and the call can be retried. An approval token overrides
// neither error.
type Guard func(ctx context.Context, plan *safety.Plan) (reason string, err error)

// A ReadyCheck judges a live object, which it must not modify. It returns what the
// object is waiting for, or "" if it is ready. An error means that the object has
// failed, and ends the attempt. [CheckReady] is the built-in one.
type ReadyCheck func(ctx context.Context, live *unstructured.Unstructured) (waiting string, err error)
