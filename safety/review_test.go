package safety_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// upgrade builds a plan and its stakes from words such as "delete:a". The names
// web and worker are Deployments, cron is a CronJob, and the rest are ConfigMaps.
// A bare name is an object that stays as it is.
func upgrade(words string) (*safety.Plan, safety.Stakes) {
	plan := &safety.Plan{Name: "web", Namespace: "shop", Action: safety.Upgrade, Input: "input", ChartDigest: "chart"}
	var stakes safety.Stakes
	for word := range strings.FieldsSeq(words) {
		op, name, changed := strings.Cut(word, ":")
		if !changed {
			op, name = "", word
		}
		kind, ok := map[string]string{"web": "Deployment.apps", "worker": "Deployment.apps", "cron": "CronJob.batch"}[name]
		if !ok {
			kind = "ConfigMap"
		}
		object := key(kind + " shop/" + name)
		if changed {
			plan.Changes = append(plan.Changes, safety.Change{Op: safety.Op(op), Object: object})
		}
		if op != "create" {
			stakes.Running = append(stakes.Running, object)
		}
		if !slices.Contains([]string{"delete", "retain", "leave", "unknown"}, op) {
			stakes.Desired = append(stakes.Desired, object)
		}
	}
	return plan, stakes
}

const wipe = "web delete:a delete:b"

func TestReviewHolds(t *testing.T) {
	for words, want := range map[string]string{
		"":                                      "",
		"create:web create:a":                   "",
		"web delete:a":                          "",
		"a delete:b":                            "",
		"web a delete:b delete:c":               "",
		"recreate:web recreate:a":               "",
		"web leave:a leave:b":                   "",
		"leave:web":                             "",
		"a b delete:web create:cron":            "",
		"a worker delete:web":                   "",
		"delete:a":                              "it renders nothing, and would drop all 1 of the release's objects",
		"retain:a delete:web":                   "it renders nothing, and would drop all 2 of the release's objects",
		wipe:                                    "it would drop 2 of the release's 3 objects",
		"web retain:a retain:b":                 "it would drop 2 of the release's 3 objects",
		"web unknown:a delete:b":                "it would drop 2 of the release's 3 objects",
		wipe + " create:c create:d create:cron": "it would drop 2 of the release's 3 objects",
		"a b delete:web":                        "it would leave the release with no workload",
		"a b retain:cron":                       "it would leave the release with no workload",
	} {
		t.Run(words, func(t *testing.T) {
			plan, stakes := upgrade(words)
			gate(safety.Policy{}).Review(plan, stakes, "")
			assert.Equal(t, want, strings.Join(plan.Holds, "; "))
			assert.Equal(t, want != "", plan.Approval != "")

			gate(safety.Policy{}).Review(plan, stakes, plan.Approval)
			assert.Empty(t, plan.Holds)
			assert.Empty(t, plan.Approval)
		})
	}
}

func TestReviewCountsOnlyWhatRuns(t *testing.T) {
	plan, stakes := upgrade(wipe)
	stakes.Running = stakes.Running[:2]
	gate(safety.Policy{}).Review(plan, stakes, "")
	assert.Empty(t, plan.Holds)

	gate(safety.Policy{}).Review(plan, safety.Stakes{}, "")
	assert.Empty(t, plan.Holds, "an uninstall has no stakes")
}

func TestReviewUnknownKeys(t *testing.T) {
	for words, want := range map[string][]string{
		"web update:a":   nil,
		"web a delete:b": {`the values add /crds/replicaCount, /a\nb, which nothing reads, and it would drop ConfigMap shop/b`},
	} {
		plan, stakes := upgrade(words)
		stakes.NewUnknownKeys = []string{"/crds/replicaCount", "/a\nb"}
		gate(safety.Policy{}).Review(plan, stakes, "")
		assert.Equal(t, want, plan.Holds, words)
	}
}

func TestTokenBinding(t *testing.T) {
	plan, stakes := upgrade(wipe)
	gate(safety.Policy{}).Review(plan, stakes, "")
	token := plan.Approval
	// Users store tokens in their resources, so a new release of the library must give the same.
	require.Equal(t, "33c8909fc3926bc4a6eb", token)

	add := func(op safety.Op) func(*safety.Gate, *safety.Plan) {
		return func(_ *safety.Gate, p *safety.Plan) {
			p.Changes = append(p.Changes, safety.Change{Op: op, Object: key("Secret shop/more")})
		}
	}
	for name, c := range map[string]struct {
		change func(*safety.Gate, *safety.Plan)
		passes bool
	}{
		"another release":        {func(g *safety.Gate, _ *safety.Plan) { g.Name = "db" }, false},
		"another namespace":      {func(g *safety.Gate, _ *safety.Plan) { g.Namespace = "staging" }, false},
		"the same letters":       {func(g *safety.Gate, _ *safety.Plan) { g.Namespace, g.Name = "shopw", "eb" }, false},
		"another input":          {func(_ *safety.Gate, p *safety.Plan) { p.Input = "other" }, false},
		"one more deletion":      {add(safety.OpDelete), false},
		"a recreation":           {add(safety.OpRecreate), false},
		"a deletion for later":   {add(safety.OpUnknown), false},
		"one deletion less":      {func(_ *safety.Gate, p *safety.Plan) { p.Changes[0].Op = safety.OpRetain }, false},
		"another order":          {func(_ *safety.Gate, p *safety.Plan) { slices.Reverse(p.Changes) }, true},
		"another revision":       {func(_ *safety.Gate, p *safety.Plan) { p.Revision++ }, true},
		"an update":              {add(safety.OpUpdate), true},
		"another random value":   {func(_ *safety.Gate, p *safety.Plan) { p.Changes[0].Diff = drift.Diff{{Path: "/data/x"}} }, true},
		"an API that went quiet": {func(_ *safety.Gate, p *safety.Plan) { p.Changes[0].Op = safety.OpUnknown }, true},
	} {
		t.Run(name, func(t *testing.T) {
			g := gate(safety.Policy{})
			plan, stakes := upgrade(wipe)
			c.change(&g, plan)
			g.Review(plan, stakes, token)
			assert.Equal(t, c.passes, len(plan.Holds) == 0, plan.Holds)
		})
	}
}

func TestStandingApproval(t *testing.T) {
	of := func(chart string, objects ...string) []safety.StandingApproval {
		return []safety.StandingApproval{{ChartDigest: chart, Deletions: keys(objects...)}}
	}
	const a, b = "ConfigMap shop/a", "ConfigMap shop/b"
	for name, c := range map[string]struct {
		words     string
		approvals []safety.StandingApproval
		passes    bool
	}{
		"exact":                  {wipe, of("chart", a, b), true},
		"more than is needed":    {wipe, of("chart", a, b, "Secret shop/c"), true},
		"in any namespace":       {wipe, of("chart", "ConfigMap a", "ConfigMap b"), true},
		"the second of two":      {wipe, append(of("older", a, b), of("chart", a, b)...), true},
		"another chart":          {wipe, of("older", a, b), false},
		"another namespace":      {wipe, of("chart", a, "ConfigMap staging/b"), false},
		"another kind":           {wipe, of("chart", a, "Secret shop/b"), false},
		"part of it":             {wipe, of("chart", a), false},
		"two halves":             {wipe, append(of("chart", a), of("chart", b)...), false},
		"an unlisted retention":  {"web delete:a retain:b", of("chart", a), false},
		"an unlisted recreation": {"recreate:web delete:a delete:b", of("chart", a, b), false},
	} {
		t.Run(name, func(t *testing.T) {
			plan, stakes := upgrade(c.words)
			gate(safety.Policy{Approvals: c.approvals}).Review(plan, stakes, "")
			assert.Equal(t, c.passes, len(plan.Holds) == 0, plan.Holds)
		})
	}
}

func TestOnlyATokenLiftsGuardsAndGeneratedSecrets(t *testing.T) {
	plan, stakes := upgrade(wipe)
	stakes.Regenerated = []bundle.Key{key("Secret shop/db")}
	stakes.Objections = []string{"web is frozen\n"}
	g := gate(safety.Policy{Approvals: []safety.StandingApproval{{ChartDigest: "chart", Deletions: stakes.Running}}})
	g.Review(plan, stakes, "")
	assert.Equal(t, []string{
		"it would replace a generated value in Secret shop/db",
		`web is frozen\n`,
	}, plan.Holds)

	g.Review(plan, stakes, plan.Approval)
	assert.Empty(t, plan.Holds)
}
