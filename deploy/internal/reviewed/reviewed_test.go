package reviewed

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/observed"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

func TestDifferences(t *testing.T) {
	web := bundle.Key{Kind: "Service", Name: "web"}
	changesAfter := func(edit func(*safety.Plan)) Changes {
		plan := &safety.Plan{Action: safety.Upgrade, Changes: []safety.Change{
			{Op: safety.OpUpdate, Object: web, Diff: drift.Diff{{Type: drift.Changed, Path: "/port", Live: 1, Desired: 2}}},
		}}
		edit(plan)
		return ChangesOf(plan, desired.Release{Namespace: "shop"}, nil, Render{})
	}
	adding := func(op safety.Op, kind, name string) func(*safety.Plan) {
		return func(p *safety.Plan) {
			p.Changes = append(p.Changes, safety.Change{Op: op, Object: bundle.Key{Kind: kind, Name: name}})
		}
	}
	saved := changesAfter(func(*safety.Plan) {})
	for name, c := range map[string]struct {
		edit func(*safety.Plan)
		want string
	}{
		"what the server fills in": {func(p *safety.Plan) { p.Changes[0].Diff[0].Desired = 3 }, ""},
		"an excluded field":        {adding(safety.OpNone, "Deployment", "web"), ""},
		"only field ownership":     {adding(safety.OpUpdate, "Deployment", "web"), ""},
		"its own namespace":        {adding(safety.OpCreate, "Namespace", "shop"), ""},
		"another namespace":        {adding(safety.OpCreate, "Namespace", "other"), "would now create it"},
		"a live value":             {func(p *safety.Plan) { p.Changes[0].Diff[0].Live = 3 }, "at /port"},
		"a change that is gone":    {func(p *safety.Plan) { p.Changes = nil }, "was to update it, and would now leave it"},
		"a hook":                   {func(p *safety.Plan) { p.Hooks = []safety.Hook{{Event: bundle.PreUpgrade, Object: web}} }, "run it at pre-upgrade"},
		"a risk":                   {func(p *safety.Plan) { p.Risks = []safety.Risk{{Kind: safety.RiskReference, Object: web}} }, "now a risk"},
		"the action":               {func(p *safety.Plan) { p.Action = safety.Install }, "another action"},
	} {
		now := changesAfter(c.edit)
		require.Equal(t, c.want == "", saved.token(new(safety.Plan), "") == now.token(new(safety.Plan), ""), name)
		if problems := saved.differences(now); c.want == "" {
			require.Empty(t, problems, name)
		} else {
			require.Len(t, problems, 1, name)
			require.Contains(t, problems[0].Message, c.want, name)
		}
	}
}

func TestNext(t *testing.T) {
	base, second := Base{Revision: 1, UID: "one"}, Base{Revision: 2, UID: "two"}
	own := state.Settings{Policy: safety.Policy{Drift: safety.DriftOff}}
	op := func(revision int, action safety.Action, phase safety.Phase, savedPlan string) state.Operation {
		return state.Operation{ID: "op", SavedPlan: savedPlan, Progress: safety.Progress{Action: action, Phase: phase}, Binding: state.Binding{Revision: revision}}
	}
	deployed, deleting := op(1, safety.Install, safety.Deployed, ""), op(1, safety.Uninstall, safety.Deleting, "")
	for name, c := range map[string]struct {
		planned safety.Action
		op      state.Operation
		now     Base
		want    decide.Step // empty if it is stale
	}{
		"as it was":                    {safety.Upgrade, deployed, base, decide.Plan},
		"only its settings are stored": {safety.Upgrade, deployed, Base{Revision: 1, UID: "one", Settings: own}, decide.Plan},
		"begun":                        {safety.Upgrade, op(2, safety.Upgrade, safety.Waiting, "plan"), second, decide.Resume},
		"another plan has begun":       {safety.Upgrade, op(2, safety.Upgrade, safety.Waiting, "other"), second, ""},
		"being uninstalled":            {safety.Upgrade, deleting, Base{Revision: 1, UID: "one", Uninstalled: true}, ""},
		"gone":                         {safety.Upgrade, state.Operation{}, Base{}, ""},
		"an uninstall, as it was":      {safety.Uninstall, deployed, base, decide.Plan},
		"an uninstall, begun":          {safety.Uninstall, deleting, base, decide.Resume},
		"an uninstall, ended":          {safety.Uninstall, state.Operation{}, Base{}, decide.Nothing},
		"an uninstall, of a namesake":  {safety.Uninstall, deployed, Base{Revision: 1, UID: "new"}, ""},
	} {
		saved := Saved{ID: "plan", Base: base, Plan: &safety.Plan{Action: c.planned, Revision: 2}}
		step, err := saved.Next(&state.State{Op: c.op}, c.now, own)
		if require.Equal(t, c.want, step, name); c.want == "" {
			require.ErrorIs(t, err, errkind.ErrStale, name)
		}
	}
}

func TestUnverifiable(t *testing.T) {
	down, read, unread := errors.New("down"), bundle.Key{Name: "read"}, bundle.Key{Name: "unread"}
	live := observed.Objects{unread: {Err: down}}
	for name, c := range map[string]struct {
		problems []safety.Problem
		want     error
	}{
		"no problem":               {nil, nil},
		"only what was not read":   {[]safety.Problem{{Object: unread, Reason: safety.ProblemStale}}, down},
		"a real difference too":    {[]safety.Problem{{Object: unread, Reason: safety.ProblemStale}, {Object: read, Reason: safety.ProblemStale}}, nil},
		"a problem of other kinds": {[]safety.Problem{{Object: unread, Reason: safety.ProblemOwnership}}, nil},
	} {
		require.ErrorIs(t, Unverifiable(&safety.Plan{Problems: c.problems}, live), c.want, name)
	}
}
