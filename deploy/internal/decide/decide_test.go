package decide_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// release returns the state of revision 2 of input "a", bound to its record.
func release(action safety.Action, phase safety.Phase, changes ...func(*state.State)) *state.State {
	s := &state.State{Op: state.Operation{
		Progress: safety.Progress{Action: action, Phase: phase, Since: now},
		Binding:  state.Binding{Revision: 2, UID: "uid", ResourceVersion: "7", Manifest: "digest"},
		ID:       "op", Input: "a",
	}}
	for _, change := range changes {
		change(s)
	}
	return s
}

func deployed(changes ...func(*state.State)) *state.State {
	return release(safety.Upgrade, safety.Deployed, changes...)
}

func rolledBack() *state.State {
	return release(safety.Rollback, safety.RolledBack, func(s *state.State) { s.Op.Automatic, s.Op.FailedInput, s.Op.Target = true, "bad", 1 })
}

func TestClassify(t *testing.T) {
	revision := func(number int, status state.RecordStatus, version string) state.Revision {
		return state.Revision{Number: number, Status: status, UID: "uid", ResourceVersion: version}
	}
	same, other := &state.Record{Manifest: "digest", LastDeployed: now}, &state.Record{Manifest: "other", LastDeployed: now}
	intending := deployed(func(s *state.State) {
		s.Next = release(safety.Upgrade, safety.Preparing, func(s *state.State) { s.Op.Binding = state.Binding{Revision: 3, Manifest: "digest"} })
	})
	for name, tc := range map[string]struct {
		state  *state.State
		latest state.Revision
		record *state.Record
		want   decide.Class
	}{
		"nothing is stored":             {new(state.State), state.Revision{}, nil, decide.Absent},
		"Helm has uninstalled it":       {deployed(), state.Revision{}, nil, decide.Absent},
		"our records are gone":          {release(safety.Uninstall, safety.Forgetting), state.Revision{}, nil, decide.HalfUninstalled},
		"our record is yet to say so":   {release(safety.Uninstall, safety.Uninstalled), revision(2, state.StatusUninstalling, "7"), nil, decide.HalfUninstalled},
		"the record is as we left it":   {deployed(), revision(2, state.StatusDeployed, "7"), nil, decide.Ours},
		"the record was written to":     {deployed(), revision(2, state.StatusDeployed, "8"), nil, decide.NeedsRecord},
		"and has our manifest":          {deployed(), revision(2, state.StatusDeployed, "8"), same, decide.Ours},
		"and has another manifest":      {deployed(), revision(2, state.StatusDeployed, "8"), other, decide.Foreign},
		"Helm is uninstalling it":       {deployed(), revision(2, state.StatusUninstalling, "8"), nil, decide.ForeignPending},
		"Helm has upgraded it":          {deployed(), revision(3, state.StatusDeployed, "9"), nil, decide.Foreign},
		"Helm is upgrading it":          {deployed(), revision(3, state.StatusPendingUpgrade, "9"), nil, decide.ForeignPending},
		"a namesake has the number":     {deployed(func(s *state.State) { s.Op.UID = "old" }), revision(2, state.StatusDeployed, "7"), nil, decide.Foreign},
		"the next record was not made":  {intending, revision(2, state.StatusDeployed, "7"), nil, decide.Ours},
		"the next record was made":      {intending, revision(3, state.StatusPendingUpgrade, "9"), same, decide.Begun},
		"Helm made it, of the same one": {intending, revision(3, state.StatusPendingUpgrade, "9"), &state.Record{Manifest: "digest", LastDeployed: now.Add(time.Minute)}, decide.ForeignPending},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, tc.want, decide.Classify(tc.state, tc.latest, tc.record)) })
	}
}

func TestAdmit(t *testing.T) {
	owned := deployed(func(s *state.State) { s.Owner = "blue" })
	locked := func(left time.Duration) *state.State {
		return deployed(func(s *state.State) { s.Lock = state.Lock{Holder: "other", Expires: now.Add(left)} })
	}
	awaiting := func(id state.Identity) decide.Caller { return decide.Caller{Awaited: []state.Identity{id}} }
	for name, tc := range map[string]struct {
		state  *state.State
		class  decide.Class
		caller decide.Caller
		want   error
	}{
		"no owners":                    {deployed(), decide.Ours, decide.Caller{}, nil},
		"its owner":                    {owned, decide.Ours, decide.Caller{Owner: "blue"}, nil},
		"another owner":                {owned, decide.Ours, decide.Caller{Owner: "green", HasInput: true}, errkind.ErrNotOwner},
		"no owner of an owned one":     {owned, decide.Ours, decide.Caller{}, errkind.ErrNotOwner},
		"its owner's successor":        {owned, decide.Ours, decide.Caller{Owner: "green", PreviousOwners: []string{"blue"}}, nil},
		"input claims an unowned one":  {deployed(), decide.Foreign, decide.Caller{Owner: "blue", HasInput: true}, nil},
		"nothing else does":            {deployed(), decide.Foreign, decide.Caller{Owner: "blue"}, errkind.ErrNotOwner},
		"a lock":                       {locked(time.Second), decide.Ours, decide.Caller{}, errkind.ErrBusy},
		"an expired lock":              {locked(0), decide.Ours, decide.Caller{}, nil},
		"Helm is at work":              {deployed(), decide.ForeignPending, decide.Caller{TakeOverAfter: time.Minute}, errkind.ErrBusy},
		"Helm has stopped":             {deployed(func(s *state.State) { s.Op.Since = now.Add(-time.Hour) }), decide.ForeignPending, decide.Caller{TakeOverAfter: time.Minute}, nil},
		"the awaited revision":         {deployed(), decide.Ours, awaiting(state.Identity{Revision: 2, Input: "a"}), nil},
		"its automatic rollback":       {rolledBack(), decide.Ours, awaiting(state.Identity{Revision: 1, Input: "bad"}), nil},
		"a later revision":             {deployed(), decide.Ours, awaiting(state.Identity{Revision: 1, Input: "b"}), errkind.ErrStale},
		"an install after the removal": {deployed(), decide.Ours, awaiting(state.Identity{Revision: 1, Uninstall: true}), errkind.ErrStale},
		"the removal has ended":        {new(state.State), decide.Absent, awaiting(state.Identity{Revision: 1, Uninstall: true}), nil},
	} {
		t.Run(name, func(t *testing.T) {
			require.ErrorIs(t, decide.Admit(tc.state, tc.class, state.Revision{Number: 2}, tc.caller, now), tc.want)
		})
	}
}

func TestInOrder(t *testing.T) {
	for name, tc := range map[string]struct {
		last, offered state.Receipt
		want          error
	}{
		"no hub":                         {state.Receipt{Sequence: 5, Delivered: "a"}, state.Receipt{}, nil},
		"newer":                          {state.Receipt{Sequence: 5, Delivered: "a"}, state.Receipt{Sequence: 6, Delivered: "b"}, nil},
		"the same again":                 {state.Receipt{Sequence: 5, Delivered: "a"}, state.Receipt{Sequence: 5, Delivered: "a"}, nil},
		"older":                          {state.Receipt{Sequence: 5, Delivered: "a"}, state.Receipt{Sequence: 4, Delivered: "a"}, errkind.ErrStale},
		"a tie":                          {state.Receipt{Sequence: 5, Delivered: "a"}, state.Receipt{Sequence: 5, Delivered: "b"}, errkind.ErrStale},
		"a removal that has been undone": {state.Receipt{Sequence: 5, Delivered: state.Removal}, state.Receipt{Sequence: 5, Delivered: state.Removal}, errkind.ErrStale},
	} {
		t.Run(name, func(t *testing.T) {
			require.ErrorIs(t, decide.InOrder(deployed(func(s *state.State) { s.Receipt = tc.last }), tc.offered), tc.want)
		})
	}
}

func TestReconcile(t *testing.T) {
	used := func(s *state.State) { s.Tokens = state.Tokens{Render: "used", Retry: "used"} }
	stalled := release(safety.Upgrade, safety.Stalled, used)
	needsRecreation := release(safety.Upgrade, safety.Stalled, func(s *state.State) {
		s.Op.Immutable, s.Settings.Policy.Recreate = []bundle.Key{{Kind: "Job", Name: "a"}}, []string{"Job"}
	})
	asked := func(s *state.State) { s.Op.APIs, s.Sequence = map[string]bool{"a/v1": false}, 5 }
	aliases := func() []string { return []string{"a", "bad"} }
	served := []string{"a/v1"}
	foreign := func(s *state.State) { s.Op.Input = "" }
	for name, tc := range map[string]struct {
		state *state.State
		req   decide.Request
		want  decide.Step
	}{
		"a first install":                {new(state.State), decide.Request{Input: "a"}, decide.Plan},
		"the same input":                 {deployed(), decide.Request{Input: "a"}, decide.Resume},
		"new input":                      {deployed(), decide.Request{Input: "b"}, decide.Plan},
		"input during an uninstall":      {release(safety.Uninstall, safety.Deleting), decide.Request{Input: "a"}, decide.Plan},
		"a new render token":             {deployed(used), decide.Request{Input: "a", RenderToken: "new"}, decide.Plan},
		"tokens that were used":          {stalled, decide.Request{Input: "a", RenderToken: "used", RetryToken: "used"}, decide.Resume},
		"a new retry token":              {stalled, decide.Request{Input: "a", RetryToken: "new"}, decide.Retry},
		"a retry that must recreate":     {needsRecreation, decide.Request{Input: "a", RetryToken: "new"}, decide.Plan},
		"another tool's revision":        {deployed(foreign), decide.Request{Input: "a"}, decide.TryAdopt},
		"the same while it is tested":    {release(safety.Test, safety.Testing, foreign), decide.Request{Input: "a"}, decide.TryAdopt},
		"another tool's failed revision": {release(safety.Upgrade, safety.Stalled, foreign), decide.Request{Input: "a"}, decide.Plan},
		"input that was rolled back":     {rolledBack(), decide.Request{Input: "bad"}, decide.Resume},
		"the same with a retry token":    {rolledBack(), decide.Request{Input: "bad", RetryToken: "new"}, decide.Plan},
		"another Kubernetes":             {deployed(), decide.Request{Input: "a2", Aliases: aliases}, decide.Compare},
		"the same for a failed input":    {rolledBack(), decide.Request{Input: "bad2", Aliases: aliases}, decide.Resume},
		"an API has come":                {deployed(asked), decide.Request{Input: "a", Served: served}, decide.Compare},
		"the same in mid-rollout":        {release(safety.Upgrade, safety.Waiting, asked), decide.Request{Input: "a", Served: served}, decide.Resume},
		"the same for an agent":          {deployed(asked), decide.Request{Input: "a", Served: served, Sequence: 5}, decide.Resume},
		"its next bundle":                {deployed(asked), decide.Request{Input: "a", Sequence: 6}, decide.Compare},
		"the input rolled back to":       {rolledBack(), decide.Request{Input: "a"}, decide.Accept},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, tc.want, decide.Reconcile(tc.state, tc.req)) })
	}
}

func TestRollback(t *testing.T) {
	toFirst := func(s *state.State) { s.Op.Target, s.Tokens.Rollback = 1, "used" }
	for name, tc := range map[string]struct {
		state  *state.State
		target int
		token  string
		want   decide.Step
	}{
		"after an upgrade":             {deployed(), 0, "", decide.Plan},
		"after an automatic rollback":  {rolledBack(), 0, "", decide.Plan},
		"a repeated call":              {release(safety.Rollback, safety.Waiting, toFirst), 1, "used", decide.Resume},
		"a repeated call with none":    {release(safety.Rollback, safety.Deployed, toFirst), 0, "", decide.Resume},
		"another target":               {release(safety.Rollback, safety.Waiting, toFirst), 3, "", decide.Plan},
		"a new token for a failed one": {release(safety.Rollback, safety.Stalled, toFirst), 0, "new", decide.Retry},
		"a new token for a made one":   {release(safety.Rollback, safety.Deployed, toFirst), 0, "new", decide.Plan},
		"an old token":                 {deployed(toFirst), 0, "used", decide.Nothing},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, tc.want, decide.Rollback(tc.state, tc.target, tc.token)) })
	}
}

func TestUninstallTestAndCorrection(t *testing.T) {
	for name, tc := range map[string]struct {
		state           *state.State
		uninstall, test decide.Step
		testErr, fixErr error
	}{
		"deployed":           {deployed(), decide.Plan, decide.Plan, nil, nil},
		"tested":             {release(safety.Test, safety.Deployed), decide.Plan, decide.Resume, nil, nil},
		"rolling out":        {release(safety.Upgrade, safety.Waiting), decide.Plan, decide.Nothing, errkind.ErrBusy, errkind.ErrBusy},
		"stalled":            {release(safety.Upgrade, safety.Stalled), decide.Plan, decide.Nothing, errkind.ErrFailed, errkind.ErrFailed},
		"being uninstalled":  {release(safety.Uninstall, safety.Deleting), decide.Resume, decide.Nothing, errkind.ErrBusy, errkind.ErrBusy},
		"left so by another": {release(safety.Uninstall, safety.Stalled, func(s *state.State) { s.Op.ID = "" }), decide.Plan, decide.Nothing, errkind.ErrFailed, errkind.ErrFailed},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, tc.uninstall, decide.Uninstall(tc.state))
			step, err := decide.Test(tc.state, "")
			require.Equal(t, tc.test, step)
			require.ErrorIs(t, err, tc.testErr)
			require.ErrorIs(t, decide.Correctable(tc.state), tc.fixErr)
		})
	}
	require.Equal(t, decide.Nothing, decide.Uninstall(new(state.State)))
}
