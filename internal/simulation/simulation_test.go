package simulation

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

var (
	runs      = flag.Uint64("runs", 0, "how many seeds to run, if not the default")
	firstSeed = flag.Uint64("first", 1, "the first of those seeds")
	onlySeed  = flag.Uint64("seed", 0, "run this seed alone, and log its script")
)

// The heap is small and the garbage plentiful, so the default would spend a third of the time collecting.
func TestMain(m *testing.M) {
	debug.SetGCPercent(1000)
	m.Run()
}

func byLength(short, full uint64) uint64 {
	if testing.Short() {
		return short
	}
	return full
}

// maxFailures is how many scripts are worth reading.
const maxFailures = 10

func TestSimulation(t *testing.T) {
	if *onlySeed != 0 {
		s := newSimulation(t.Context(), *onlySeed)
		if s.run(); s.broken != nil {
			t.Fatal(s.world)
		}
		t.Log(strings.Join(s.script, "\n"))
		return
	}
	runs := cmp.Or(*runs, byLength(10, 40))
	var next, clean, failed atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := next.Add(1); n <= runs && failed.Load() < maxFailures; n = next.Add(1) {
				seed := *firstSeed + n - 1
				s := newSimulation(t.Context(), seed)
				if s.run(); s.broken != nil {
					failed.Add(1)
					t.Errorf("with -seed %d, %s", seed, s.world)
				} else if done := clean.Add(1); done%1000 == 0 {
					t.Logf("%d clean runs", done)
				}
			}
		})
	}
	workers.Wait()
	t.Logf("%d clean runs and %d failed", clean.Load(), failed.Load())
}

// A failure can be studied only if its seed gives it again.
func TestASeedGivesOneHistory(t *testing.T) {
	t.Parallel()
	for seed := range byLength(2, 4) {
		var scripts [2][]string
		for i := range scripts {
			s := newSimulation(t.Context(), seed)
			s.run()
			scripts[i] = strings.Split(incidental.ReplaceAllString(strings.Join(s.script, "\n"), "*"), "\n")
		}
		require.Equal(t, scripts[0], scripts[1], "seed %d", seed)
	}
}

// A setup is what a history has besides faults, outsiders and rivals.
type setup struct {
	// tend has controllers call Tend, and pull has a hub send them bundles instead.
	tend, pull bool
	// helm has someone run Helm on the release too.
	helm bool
	// saved has controllers save a plan of each wish, and apply that.
	saved bool
}

// A simulation is one random history of a release.
type simulation struct {
	*world
	dice
	setup
	processes [2]*process
	cache     *laggingCache
	hub       hub
	reviewed  request
	groupDown bool
	// kubernetesMoved is set once its version has changed.
	kubernetesMoved bool

	// unfinished is the rest of the Helm command that began at helmStarted, and
	// paused when the Deployers had made helmPausedAfter writes.
	unfinished      helmCommand
	helmStarted     time.Time
	helmPausedAfter int

	// wish is what the user now asks for, until it is at rest or they lose patience.
	wish request
	// sound is their last input that can be deployed, and choices their settings.
	sound   input
	choices settings
	// approved is the last request that they approved.
	approved request
	tokens   int
}

func newSimulation(ctx context.Context, seed uint64) *simulation {
	s := &simulation{world: newWorld(ctx), dice: dice{rand.New(rand.NewPCG(seed, 0))}, cache: new(laggingCache)}
	s.setup = pick(s.dice, setup{}, setup{}, setup{tend: true}, setup{pull: true})
	s.helm = s.oneIn(3)
	s.saved = s.setup == setup{helm: s.helm} && seed%3 == 0
	s.cache.catchUp(s.world)
	return s
}

const steps = 16

func (s *simulation) run() {
	defer func() {
		if p := recover(); p != nil {
			s.fail("the harness works", "%v", p)
		}
	}()
	s.sound, s.choices = s.input(), s.settings()
	s.wish = request{verb: reconcile, input: s.sound, settings: s.choices}
	if s.oneIn(6) {
		helm{s.world}.installAndLeave(s.sound, pick(s.dice, deploy.StatusDeployed, deploy.StatusDeployed, deploy.StatusPendingInstall, deploy.StatusFailed))
	}
	for i := 0; i < steps && s.broken == nil; i++ {
		s.step()
	}
	if s.broken == nil {
		s.converge()
	}
	if s.broken == nil {
		s.tearDown()
	}
}

// process returns one of the two, after replacing it if it has crashed.
func (s *simulation) process(i int) *process {
	if p := s.processes[i]; p == nil || p.cluster.Crashed() {
		cache := pick[deploy.Reader](s.dice, nil, nil, s.cluster.Cache(), s.cache, s.cache)
		s.processes[i] = s.start([]string{"left", "right"}[i], cache)
	}
	return s.processes[i]
}

// step is one call, and what happens until the next.
func (s *simulation) step() {
	p, r := s.process(s.IntN(2)), request{verb: pick(s.dice, maintain, maintain, compare, correct)}
	if !s.oneIn(8) {
		r = s.deliver(s.wish)
	}
	disarm := func() {}
	if s.oneIn(2) {
		disarm = s.arm(p)
	} else if s.oneIn(2) {
		disarm = s.race(p)
	}
	result, err := p.do(r)
	disarm()
	if r.delivery != nil && !p.cluster.Crashed() && s.oneIn(3) {
		s.report(p)
	}

	switch held := errors.Is(err, deploy.ErrHeld); {
	case held && r.same(s.wish) && (s.sabotage.approveAll || s.oneIn(2)):
		s.wish.approval, s.wish.approved = result.Plan.Approval, !s.sabotage.approveAll
		s.approved = s.wish
	case s.tend && s.latest().status == deploy.StatusUninstalling && s.oneIn(2): // too rare to leave to decide
		s.wish = request{verb: reconcile, input: s.mistake(s.sound), settings: s.choices}
	case result.RequeueAfter == 0 && !deploy.Retryable(err) && !s.oneIn(8), s.oneIn(5):
		s.decide()
	}
	s.pass(pick(s.dice, result.RequeueAfter, result.RequeueAfter, result.RequeueAfter, lockTTL, 6*time.Minute))
	if p.cluster.Crashed() && !s.oneIn(4) {
		s.sleep(lockTTL)
	}
}

// pass is the time between two calls.
func (s *simulation) pass(d time.Duration) {
	s.sleep(d)
	switch s.IntN(24) {
	case 0, 1, 2, 3:
		s.meddle("")
	case 4, 5:
		s.relent()
	case 6:
		s.groupDown = !s.groupDown && s.oneIn(2)
		s.logf("the custom API group is down: %t", s.groupDown)
		s.cluster.SetAvailable(customGroup, !s.groupDown)
	case 7:
		if ref := deploytest.Ref("batch/v1", "Job", namespace, pick(s.dice, "migrate", "verify", "backup")); s.live[ref.Key] != nil {
			s.logf("an outsider deletes %s", ref.Key)
			s.outside(func() { check(s.cluster.Remove(ref)) })
		}
	case 8, 9, 10, 11, 12:
		s.cache.catchUp(s.world)
	case 13, 14, 15, 16, 17:
		s.cache.catchUpSecrets(s.world)
	}
	if s.oneIn(5) {
		s.changeDependents()
	}
	if s.oneIn(24) {
		s.moveKubernetes()
	}
	if s.helm && (s.oneIn(6) || len(s.unfinished) > 0 && s.oneIn(3)) {
		s.runHelm()
	}
}

// deliver returns the request that a controller makes of a wish.
func (s *simulation) deliver(wish request) request {
	if s.pull && (wish.verb == reconcile || wish.verb == uninstall) {
		return s.transmit(wish)
	} else if s.saved {
		return s.throughReview(wish)
	}
	return s.deliverReliably(wish)
}

// deliverReliably is deliver with a network that loses nothing.
func (s *simulation) deliverReliably(wish request) request {
	if s.pull && (wish.verb == reconcile || wish.verb == uninstall) {
		s.publish(wish)
		return s.hub.newest()
	}
	wish.tend = s.tend && wish.verb == reconcile
	return wish
}

func (s *simulation) token() string {
	s.tokens++
	return fmt.Sprint("t", s.tokens)
}

// decide has the user wish for something else.
func (s *simulation) decide() {
	if s.oneIn(8) {
		s.choices = s.settings()
	}
	r := request{verb: reconcile, input: s.sound, settings: s.choices}
	switch n := s.IntN(40); {
	case n < 15:
		s.sound = s.edit(s.sound)
		r.input = s.sound
	case n < 26:
		r.input = s.spoil(s.sound)
	case n < 27: // back to the last good input
	case n < 28:
		r.renderToken = s.token()
	case n < 30:
		r = s.wish
		r.token = s.token()
	case n < 31:
		r.verb, r.input = plan, s.spoil(s.sound)
	case n < 35:
		r = request{verb: rollback, token: s.token(), revision: pick(s.dice, 0, 0, s.IntN(s.latest().number+1))}
	case n < 36:
		r = request{verb: test, token: s.token()}
	case n < 37:
		r = request{verb: abandon, history: !s.oneIn(3)}
	default:
		r = request{verb: uninstall, history: s.oneIn(2), delete: s.deletions()}
	}
	// An old token that is left in place must approve nothing but its own input.
	if old := s.approved; r.verb == reconcile && old.verb == reconcile {
		r.approval, r.approved = old.approval, old.input.String() == r.input.String()
	}
	s.wish = r
}

// converge turns the faults off, and expects the last good input to be deployed
// with no help but an approval and a retry.
func (s *simulation) converge() {
	s.relent()
	s.sleep(11 * time.Minute) // past any lock, and the wait for a revision that another tool left pending
	s.cache.follow(s.world)
	if s.kubernetesMoved {
		s.processes[0] = nil // a real client's discovery would have expired
	}
	choices := s.choices
	choices.Recreate, choices.Drift, choices.Default.MaxAttempts = []string{"Deployment"}, safety.DriftCorrect, 2
	r, p := request{verb: reconcile, input: s.sound, settings: choices, token: s.token()}, s.process(0)
	result, err := p.finish(s.deliverReliably(r))
	// What was under way may have been undermined, and may yet fail once.
	if errors.Is(err, deploy.ErrFailed) {
		r.token = s.token()
		result, err = p.finish(s.deliverReliably(r))
	}
	// Tend goes on with what was under way while its input is held, which can change the plan and its token.
	for i := 0; errors.Is(err, deploy.ErrHeld) && (i == 0 || i == 1 && s.tend); i++ {
		r.approval, r.approved = result.Plan.Approval, true
		result, err = p.finish(s.deliverReliably(r))
	}
	if err == nil {
		result, err = p.finish(s.deliverReliably(r)) // corrects what was changed after it had been applied
	}
	if err != nil || result.Phase != safety.Deployed {
		s.fail(converges, "it is %s: %v", result.Phase, err)
	}
	s.checkObjects(s.sound)
	s.checkRecords()
	if !s.pull { // a hub knows only what was last reported
		s.checkVersion(s.sound)
	}
	r = s.deliverReliably(r)
	if len(s.namedByNeighbour()) > 0 && s.oneIn(2) {
		s.checkQuiet(p, r)
		s.moveOut()
		_, _ = p.finish(r)
	}
	s.checkPruned()
	s.checkQuiet(p, r)
	s.checkQuietForOthers(r)
}

// checkQuietForOthers fails unless a new process writes nothing, and then needs only its cache.
func (s *simulation) checkQuietForOthers(r request) {
	p := s.start("fresh", s.cluster.Cache())
	s.checkQuiet(p, r)
	if s.checkQuiet(p, r); p.previous.requests > 0 {
		s.fail(cacheAnswers, "it made %d requests", p.previous.requests)
	}
}

// checkQuiet fails unless a request finds the release deployed, and writes nothing.
func (s *simulation) checkQuiet(p *process, r request) {
	result, err := p.do(r)
	if err != nil || len(p.previous.sent) > 0 || result.RequeueAfter != 0 || result.Phase != safety.Deployed {
		s.fail(converges, "it is not quiet: %s", result.Message)
	}
	for _, d := range result.Drift {
		if len(d.Diff) > 0 || d.Unknown {
			s.fail(converges, "it has drifted: %s", d)
		}
	}
}

// tearDown uninstalls the release and deletes its parent, which must take
// nothing that the gate has retained.
func (s *simulation) tearDown() {
	if result, err := s.process(1).finish(s.deliverReliably(request{verb: uninstall})); err != nil || result.Phase != safety.Uninstalled {
		s.fail(converges, "the uninstall is %s: %v", result.Phase, err)
	}
	s.checkObjects(input{})
	for key := range s.live {
		if key == stateKey && !s.pull || recordNumber(key) > 0 { // an agent keeps the state for its sequence
			s.fail(converges, "%s is left over", key)
		}
	}
	retained := s.live
	s.logf("the parent is deleted")
	s.outside(func() { check(s.cluster.Remove(parent)) })
	for _, part := range objectParts {
		if key := objects[part].Key; present(retained[key]) && !present(s.live[key]) && !s.parts[part].stray && !s.parts[part].leftByHelm {
			s.fail(protectedStays, "%s was retained, and went with its owner", key)
		}
	}
	if key := (bundle.Key{Kind: claimKind, Namespace: namespace, Name: "scratch"}); present(retained[key]) && !present(s.live[key]) {
		s.fail(protectedStays, "hook %s went with its owner", key)
	}
}
