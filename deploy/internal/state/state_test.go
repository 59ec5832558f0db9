package state_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/fixture"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func configMaps(t *testing.T, names ...string) []*desired.Object {
	var docs []string
	for _, name := range names {
		docs = append(docs, fixture.Doc("v1", "ConfigMap", name, ""))
	}
	return fixture.Revision(t, docs...).Objects
}

func key(name string) bundle.Key { return bundle.Key{Kind: "ConfigMap", Namespace: "shop", Name: name} }

func inventory(s *state.State) (lines []string) {
	for _, e := range s.All() {
		lines = append(lines, strings.TrimSpace(e.Name+" "+string(e.Standing)))
	}
	return lines
}

func TestTheInventorySpansRevisions(t *testing.T) {
	first := new(state.State).Begin(state.NewOperation(safety.Install, nil, now), configMaps(t, "a", "b", "c"))
	require.True(t, first.Entry(key("a")).Provisional)
	first.Op.Revision = 1
	first.Commit()
	first.Entry(key("c")).RecordRetained(object.Ref{})

	second := first.Begin(state.NewOperation(safety.Upgrade, nil, now.Add(time.Hour)), configMaps(t, "d", "b"))
	require.Equal(t, []string{"a dropped", "c retained", "d", "b"}, inventory(second))
	require.Equal(t, []string{"a", "b", "c retained"}, inventory(first), "beginning changes nothing")
	require.Equal(t, now, second.FirstDeployed)
	require.True(t, second.Entry(key("d")).Provisional)
	require.False(t, second.Entry(key("b")).Provisional)

	second.Forget(second.With(state.Dropped))
	data, err := second.Encode()
	require.NoError(t, err)
	decoded, err := state.Decode(data)
	require.NoError(t, err)
	for _, s := range []*state.State{second, decoded} {
		require.Nil(t, s.Entry(key("a")))
		require.Nil(t, s.CurrentEntry(key("c")))
		require.Equal(t, "b", s.CurrentEntry(key("b")).Name)
	}
}

func TestAHookThatOutlastsItsAttempt(t *testing.T) {
	const id = "0.0/pre-upgrade"
	timeOut := func(s *state.State) {
		s.Enter(s.After(safety.Observation{Outcome: safety.Pending}, now.Add(time.Hour)), now)
	}
	for name, tc := range map[string]struct {
		attempts int
		then     func(*state.State)
		phase    safety.Phase
		hook     state.HookPhase
	}{
		"is awaited by the next":        {2, func(*state.State) {}, safety.Backoff, state.HookRunning},
		"fails with the last":           {1, func(*state.State) {}, safety.Stalled, state.HookFailed},
		"is given up by a retry":        {2, func(s *state.State) { s.Retry(now) }, safety.Preparing, state.HookFailed},
		"is given up by a new token":    {2, func(s *state.State) { s.UseRetryToken("new", now) }, safety.Preparing, state.HookFailed},
		"is not given up by an old one": {2, func(s *state.State) { s.UseRetryToken("old", now) }, safety.Backoff, state.HookRunning},
	} {
		t.Run(name, func(t *testing.T) {
			s := &state.State{Tokens: state.Tokens{Retry: "old"}, Op: state.NewOperation(safety.Upgrade, &safety.Steps{MaxAttempts: tc.attempts}, now)}
			s.Op.Phase = safety.PreHooks
			s.Op.StartHook(id, now)
			timeOut(s)
			tc.then(s)
			require.Equal(t, tc.phase, s.Op.Phase)
			require.Equal(t, tc.hook, s.Op.Hooks[id].Phase)
			require.Equal(t, tc.hook == state.HookFailed, s.Op.HookCleanupDue == bundle.PreUpgrade)
		})
	}
}

func TestRecordStatus(t *testing.T) {
	for _, tc := range []struct {
		action safety.Action
		phase  safety.Phase
		want   state.RecordStatus
	}{
		{safety.Install, safety.Applying, state.StatusPendingInstall},
		{safety.Upgrade, safety.Waiting, state.StatusPendingUpgrade},
		{safety.Rollback, safety.PreHooks, state.StatusPendingRollback},
		{safety.Upgrade, safety.Backoff, state.StatusFailed},
		{safety.Upgrade, safety.RollingBack, state.StatusFailed},
		{safety.Upgrade, safety.Committing, state.StatusDeployed},
		{safety.Rollback, safety.RolledBack, state.StatusDeployed},
		{safety.Test, safety.Testing, state.StatusDeployed},
		{safety.Uninstall, safety.Stalled, state.StatusUninstalling},
		{safety.Uninstall, safety.Uninstalled, state.StatusUninstalled},
	} {
		op := state.Operation{Progress: safety.Progress{Action: tc.action, Phase: tc.phase}}
		require.Equal(t, tc.want, op.RecordStatus(), "%s %s", tc.action, tc.phase)
	}
}

func TestRevisions(t *testing.T) {
	for history, want := range map[string]struct {
		good    int
		running []int
	}{
		"superseded deployed":                         {2, []int{2}},
		"superseded deployed failed pending-upgrade":  {2, []int{2, 3, 4}},
		"superseded superseded failed":                {2, []int{2, 3}},
		"failed":                                      {0, []int{1}},
		"superseded uninstalled failed":               {0, []int{3}},
		"deployed uninstalled superseded uninstalled": {0, []int{1, 4}},
	} {
		var revisions state.Revisions
		for i, status := range strings.Fields(history) {
			revisions = append(revisions, state.Revision{Number: i + 1, Status: state.RecordStatus(status)})
		}
		var running []int
		for _, revision := range revisions.MayBeRunning() {
			running = append(running, revision.Number)
		}
		require.Equal(t, want.good, revisions.LastGood(), history)
		require.Equal(t, want.running, running, history)
	}
}

func TestTakeOverKeepsNothingForANamesake(t *testing.T) {
	for firstDeployed, owner := range map[time.Time]string{now: "blue", now.Add(time.Hour): ""} {
		s := &state.State{Owner: "blue", FirstDeployed: now, Receipt: state.Receipt{Sequence: 5}}
		s.TakeOver(state.Revisions{{Number: 1, Status: state.StatusDeployed}}, state.Record{FirstDeployed: firstDeployed})
		require.Equal(t, owner, s.Owner)
		require.EqualValues(t, 5, s.Sequence)
		require.Equal(t, safety.Deployed, s.Op.Phase)
	}
}

func TestCorrectionsBackOff(t *testing.T) {
	var e state.Entry
	var waits []time.Duration
	for at := now; len(waits) < 5; at = e.NextCorrection() {
		e.RecordCorrection(at)
		waits = append(waits, e.NextCorrection().Sub(at))
	}
	require.Equal(t, []time.Duration{0, 0, 30 * time.Second, time.Minute, 2 * time.Minute}, waits)
	e.RecordCorrection(now.Add(time.Hour))
	require.Equal(t, 1, e.Corrections)
}

func TestOtherOwner(t *testing.T) {
	const of = ", uid: u, annotations: {meta.helm.sh/release-namespace: shop, meta.helm.sh/release-name: "
	for _, tc := range []struct {
		metadata string
		entry    *state.Entry
		want     string
	}{
		{of + "web}}", nil, ""},
		{of + "blog}}", &state.Entry{UID: "u"}, "belongs to release shop/blog"},
		{", uid: u}", &state.Entry{UID: "u", Provisional: true}, ""},
		{", uid: u}", &state.Entry{UID: "replaced"}, ""},
		{", uid: u}", &state.Entry{Provisional: true}, "belongs to no release"},
		{", labels: {app.kubernetes.io/managed-by: kustomize}}", nil, "belongs to no release (it is managed by kustomize)"},
	} {
		require.Equal(t, tc.want, state.OtherOwner(fixture.Release, fixture.Object(t, fixture.Doc("v1", "ConfigMap", "a", tc.metadata)), tc.entry), tc.metadata)
	}
}
