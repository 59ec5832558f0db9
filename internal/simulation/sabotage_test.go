package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A sabotage puts a fault into the Deployer or its caller. Each field is optional.
type sabotage struct {
	// cluster stands between each Deployer and the cluster.
	cluster func(deploy.Cluster) deploy.Cluster
	options func(*deploy.Options)
	// send replaces [process.send].
	send func(context.Context, *process, request) (deploy.Result, error)
	// pack changes what the hub packs, and report what the agent reports.
	pack   func(request) request
	report func(*deploy.Report)
	// approveAll has the user answer each hold with its token, unread.
	approveAll bool
}

type sabotageCase struct {
	sabotage sabotage
	want     promise
	setup    setup
	// from is the seed at which the search begins. It only saves time.
	from uint64
}

// TestSabotage shows that the simulation can fail. Each case puts in one fault,
// and expects some seed to break the promise that it should.
func TestSabotage(t *testing.T) {
	cases := guardSabotage()
	maps.Copy(cases, cacheAndEventSabotage())
	maps.Copy(cases, callerSabotage())
	maps.Copy(cases, harmSabotage())
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := c.from; seed < c.from+1000; seed++ {
				s := newSimulation(t.Context(), seed)
				if s.sabotage, s.setup = c.sabotage, c.setup; c.want == workersAreBounded {
					s.runInParallel(t)
				} else {
					s.run()
				}
				if s.broken != nil && s.broken.promise == c.want {
					t.Logf("seed %d: %v", seed, s.broken)
					return
				}
			}
			require.Fail(t, "no seed caught it")
		})
	}
}

// Seeds seldom have Helm write in just the right call, so this history is written out.
func TestSabotageHidesHelmsRevision(t *testing.T) {
	s := story{newSimulation(t.Context(), 1), t}
	s.sabotage.cluster = func(cluster deploy.Cluster) deploy.Cluster { return saboteur{Cluster: cluster, unlisted: recordKey(3)} }
	_ = s.helmRollsBackDuringUpgrade()
	require.NotNil(t, s.broken, "%s", s.world)
	require.Equal(t, helmIsNoticed, s.broken.promise)
}

// between puts a saboteur between each Deployer and the cluster.
func between(s saboteur) sabotage {
	return sabotage{cluster: func(cluster deploy.Cluster) deploy.Cluster {
		wrapper := s
		wrapper.Cluster = cluster
		return wrapper
	}}
}

// changing alters each request on its way to the Deployer.
func changing(change func(*process, *request)) sabotage {
	return sabotage{send: func(ctx context.Context, p *process, r request) (deploy.Result, error) {
		change(p, &r)
		return p.send(ctx, r)
	}}
}

func harmSabotage() map[string]sabotageCase {
	holding := func(mode safety.RiskMode) sabotage {
		return changing(func(_ *process, r *request) { r.settings.HoldRisks = mode })
	}
	unlisted := func(ref deploy.Ref) sabotage { return between(saboteur{unlisted: ref.Key}) }
	forced := changing(func(p *process, r *request) {
		if p.world.kubernetes == newKubernetes {
			r.renderToken = newKubernetes
		}
	})
	return map[string]sabotageCase{
		"a lost claim is not held":               {holding(safety.HoldNone), storageNeedsIntent, setup{}, 6},
		"a lost password is not held":            {holding(safety.HoldNone), passwordNeedsIntent, setup{}, 14},
		"a lost load balancer is not held":       {holding(safety.HoldNone), addressNeedsIntent, setup{}, 1},
		"every risk is held":                     {holding(safety.HoldAll), askedPasses, setup{}, 11},
		"the gate cannot see its own workload":   {unlisted(objects["web"]), ownNeedsStay, setup{}, 50},
		"the gate cannot see another Deployment": {unlisted(neighbours[0]), neighboursNeedsStay, setup{}, 8},
		"the gate cannot see a pod":              {unlisted(neighbours[1]), neighboursNeedsStay, setup{}, 22},
		"the gate cannot see an owned claim":     {unlisted(ownedClaim), ownerStays, setup{}, 6},
		"a workload never seems to go":           {between(saboteur{lastingNeighbour: true}), unusedIsPruned, setup{}, 102},
		"a new Kubernetes forces a revision":     {forced, onlyChangeRevises, setup{}, 14},
		"a new Kubernetes goes unnoticed":        {between(saboteur{oldVersion: true}), changeRevises, setup{}, 1},
	}
}

func guardSabotage() map[string]sabotageCase {
	return map[string]sabotageCase{
		"the gate cannot see keep":         {between(saboteur{hideKeep: true}), keptStays, setup{}, 51},
		"deletions have no precondition":   {between(saboteur{blindDelete: true}), foreignStays, setup{}, 121},
		"the lock is taken with no check":  {between(saboteur{blindLock: true}), oneWriter, setup{}, 1},
		"applies have no resource version": {between(saboteur{blindApply: true}), exclusionStands, setup{}, 65},
		"dry runs pass everything":         {between(saboteur{noDryRun: true}), refusalWritesNothing, setup{}, 31},
		"holds approve themselves":         {sabotage{approveAll: true}, massNeedsToken, setup{}, 7},
		"Helm gets no time":                {sabotage{options: func(o *deploy.Options) { o.TakeOverAfter = 1 }}, helmIsAwaited, setup{helm: true}, 4},
		"workers have no bound":            {sabotage{options: func(o *deploy.Options) { o.Concurrency = 16 }}, workersAreBounded, setup{}, 1},
	}
}

func cacheAndEventSabotage() map[string]sabotageCase {
	// after follows each event of one type with one of another.
	after := func(trigger, extra deploy.EventType) sabotage {
		return sabotage{options: func(o *deploy.Options) {
			observe := o.Observer
			o.Observer = func(ctx context.Context, e deploy.Event) {
				if observe(ctx, e); e.Type == trigger {
					e.Type = extra
					observe(ctx, e)
				}
			}
		}}
	}
	forgetful := sabotage{send: func(ctx context.Context, p *process, r request) (deploy.Result, error) {
		p.deployer = deploy.New(p.cluster, helmstore.New(p.cluster), deploy.Options{
			Clock: p.cluster, LockTTL: lockTTL, Concurrency: 1,
			Observer: func(_ context.Context, e deploy.Event) { p.world.observeEvent(p, e) },
		})
		return p.send(ctx, r)
	}}
	// It answers a repeated request as it did before, with no look at the cache.
	replaying := sabotage{send: func(ctx context.Context, p *process, r request) (deploy.Result, error) {
		if last := p.previous; p.lagging != nil && r.same(last.request) && last.err == nil && last.result.Phase == safety.Deployed {
			return last.result, nil
		}
		return p.send(ctx, r)
	}}
	return map[string]sabotageCase{
		"an event comes twice":            {after(deploy.EventPhaseChanged, deploy.EventPhaseChanged), eventsComeOnce, setup{}, 1},
		"drift is found anew by any call": {forgetful, eventsComeOnce, setup{}, 1},
		"an apply is told as a deletion":  {after(deploy.EventObjectApplied, deploy.EventObjectDeleted), eventsAreTrue, setup{}, 1},
		"a wait is told as progress":      {after(deploy.EventWaiting, deploy.EventPhaseChanged), eventsAreTrue, setup{}, 3},
		"progress is told as a wait":      {after(deploy.EventPlanned, deploy.EventWaiting), eventsAreTrue, setup{}, 1},
		"a plan is told as a failure":     {after(deploy.EventPlanned, deploy.EventAttemptFailed), eventsAreTrue, setup{}, 1},
		"the cache is not used":           {sabotage{options: func(o *deploy.Options) { o.Cache = nil }}, cacheAnswers, setup{}, 1},
		"an old answer is given again":    {replaying, resultsAreTrue, setup{helm: true}, 103},
	}
}

func callerSabotage() map[string]sabotageCase {
	// tendingBy makes Tend of a Reconcile and, if the input is invalid, another request.
	tendingBy := func(fallback func(request) request) sabotage {
		return sabotage{send: func(ctx context.Context, p *process, r request) (deploy.Result, error) {
			r.tend = false
			result, err := p.send(ctx, r)
			if typed, ok := errors.AsType[*deploy.Error](err); ok && errors.Is(err, deploy.ErrInvalid) {
				result, _ = p.send(ctx, fallback(r))
				typed.Written = len(p.call.sent) > 0
			}
			return result, err
		}}
	}
	mended := func(r request) request { r.input.Mistake = ""; return r }
	tend, pull := setup{tend: true}, setup{pull: true}
	return map[string]sabotageCase{
		"Tend only reconciles":    {changing(func(_ *process, r *request) { r.tend = false }), tendMaintains, tend, 1},
		"Tend mends its input":    {tendingBy(mended), refusedInputIsLeft, tend, 20},
		"Tend maintains anything": {tendingBy(func(request) request { return request{verb: maintain} }), uninstallIsLeft, tend, 35},
		"the hub mends its input": {sabotage{pack: mended}, failureSendsNothing, pull, 1},
		"the report lags":         {sabotage{report: func(r *deploy.Report) { r.Sequence-- }}, reportsAreTrue, pull, 1},
		"the agent ignores order": {changing(func(_ *process, r *request) { r.delivery = nil }), bundlesInOrder, pull, 29},
		"the agent refuses new bundles as stale": {changing(func(p *process, r *request) {
			if r.delivery != nil && p.world.sequences.taken > 1 {
				r.delivery = &delivery{data: must(must(deploy.PackRemoval(id, deploy.RemovalOptions{Sequence: 1})).MarshalBinary())}
			}
		}), bundlesInOrder, pull, 1},
		"a damaged bundle means removal": {changing(func(_ *process, r *request) {
			if r.delivery != nil && r.delivery.damaged {
				*r = request{verb: uninstall}
			}
		}), desiredStays, pull, 13},
		"Helm's revision is always rendered again": {changing(func(p *process, r *request) {
			if latest := p.world.latest(); latest.byHelm {
				r.renderToken = fmt.Sprint("after ", latest.number)
			}
		}), equalIsAdopted, setup{helm: true}, 11},
	}
}

// A saboteur stands between a Deployer and its cluster.
type saboteur struct {
	deploy.Cluster
	hideKeep, blindDelete, blindLock, blindApply, noDryRun bool
	lastingNeighbour, oldVersion                           bool
	unlisted                                               bundle.Key
}

func (s saboteur) List(ctx context.Context, query deploy.Query) ([]*unstructured.Unstructured, error) {
	listed, err := s.Cluster.List(ctx, query)
	return slices.DeleteFunc(listed, func(obj *unstructured.Unstructured) bool { return bundle.KeyOf(obj) == s.unlisted }), err
}

func (s saboteur) Discover(ctx context.Context, opts deploy.DiscoverOptions) (*deploy.Discovery, error) {
	discovery, err := s.Cluster.Discover(ctx, opts)
	if s.oldVersion && err == nil {
		discovery = new(*discovery)
		discovery.Version = oldKubernetes
	}
	return discovery, err
}

func (s saboteur) Get(ctx context.Context, ref deploy.Ref) (*unstructured.Unstructured, error) {
	if s.lastingNeighbour && slices.Contains(neighbours, ref) {
		return newNeighbour(ref, mountable), nil
	}
	obj, err := s.Cluster.Get(ctx, ref)
	if s.hideKeep && err == nil {
		obj = obj.DeepCopy()
		unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", keepAnnotation)
	}
	return obj, err
}

func (s saboteur) Delete(ctx context.Context, ref deploy.Ref, opts deploy.DeleteOptions) error {
	if s.blindDelete {
		opts.UID, opts.ResourceVersion = "", ""
	}
	return s.Cluster.Delete(ctx, ref, opts)
}

func (s saboteur) Update(ctx context.Context, obj *unstructured.Unstructured, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	if s.blindLock && bundle.KeyOf(obj) == stateKey {
		obj = unversioned(obj)
	}
	return s.Cluster.Update(ctx, obj, opts)
}

func (s saboteur) Apply(ctx context.Context, obj *unstructured.Unstructured, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	if s.noDryRun && opts.DryRun {
		return obj, nil
	}
	if s.blindApply {
		obj = unversioned(obj)
	}
	return s.Cluster.Apply(ctx, obj, opts)
}

func unversioned(obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	obj.SetResourceVersion("")
	return obj
}
