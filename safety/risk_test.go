package safety_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

func unmounts(claim string) safety.Risk {
	return safety.Risk{
		Kind: safety.RiskStorage, Object: key("Deployment.apps shop/web"), Subject: claim,
		Message: "Deployment shop/web stops mounting claim " + claim,
	}
}

// reviewed returns the plan of [upgrade] with risks, as a policy leaves it.
func reviewed(policy safety.Policy, words, token string, risks ...safety.Risk) *safety.Plan {
	plan, stakes := upgrade(words)
	plan.Risks = risks
	safety.Gate{Name: "web", Namespace: "shop", Policy: policy}.Review(plan, stakes, token)
	return plan
}

func TestWhichRisksHold(t *testing.T) {
	sign := []string{"the values are empty"}
	for name, test := range map[string]struct {
		risk safety.Risk
		held bool
	}{
		"storage":               {safety.Risk{Kind: safety.RiskStorage}, true},
		"credential":            {safety.Risk{Kind: safety.RiskCredential}, true},
		"address":               {safety.Risk{Kind: safety.RiskAddress}, true},
		"route":                 {safety.Risk{Kind: safety.RiskRoute}, false},
		"capacity":              {safety.Risk{Kind: safety.RiskCapacity}, false},
		"reference":             {safety.Risk{Kind: safety.RiskReference}, false},
		"route with a sign":     {safety.Risk{Kind: safety.RiskRoute, Signs: sign}, true},
		"asked for":             {safety.Risk{Kind: safety.RiskStorage, Asked: true}, false},
		"asked for with a sign": {safety.Risk{Kind: safety.RiskStorage, Asked: true, Signs: sign}, false},
		"generated":             {safety.Risk{Kind: safety.RiskCredential, Generated: true}, false},
		"generated with a sign": {safety.Risk{Kind: safety.RiskCredential, Generated: true, Signs: sign}, true},
	} {
		for mode, want := range map[safety.RiskMode]bool{"": test.held, safety.HoldUnasked: test.held, safety.HoldAll: true, safety.HoldNone: false} {
			plan := reviewed(safety.Policy{HoldRisks: mode}, "update:web", "", test.risk)
			assert.Equal(t, want, len(plan.Holds) > 0, "%s, mode %q", name, mode)
			assert.Equal(t, want, plan.Risks[0].Held, "%s, mode %q", name, mode)
		}
	}
}

func TestGoingBackIsNotHeldForItsRisks(t *testing.T) {
	for action, reverts := range map[safety.Action]bool{safety.Rollback: false, safety.Upgrade: true} {
		plan := &safety.Plan{Action: action, Risks: []safety.Risk{unmounts("data")}}
		safety.Gate{Policy: safety.Policy{HoldRisks: safety.HoldAll}}.Review(plan, safety.Stakes{Reverts: reverts}, "")
		assert.Empty(t, plan.Holds, action)
		assert.Len(t, plan.Risks, 1)
	}
}

func TestTokenCoversTheHeldRisks(t *testing.T) {
	var policy safety.Policy
	token := reviewed(policy, "update:web", "", unmounts("data"), unmounts("logs")).Approval
	require.NotEmpty(t, token)

	approved := reviewed(policy, "update:web", token, unmounts("logs"), unmounts("data"))
	assert.Empty(t, approved.Holds)
	assert.False(t, approved.Risks[0].Held)
	assert.NotEmpty(t, reviewed(policy, "update:web", token, unmounts("data"), unmounts("logs"), unmounts("keys")).Holds)

	listed := safety.Risk{Kind: safety.RiskRoute}
	assert.Equal(t, reviewed(policy, wipe, "").Approval, reviewed(policy, wipe, "", listed).Approval, "a risk that is only listed changes no token")
}

func TestStandingApprovalOfRisks(t *testing.T) {
	web := bundle.Key{Kind: "Deployment", Name: "web"}
	accepts := func(kind safety.RiskKind) []safety.AcceptedRisk {
		return []safety.AcceptedRisk{{Kind: kind, Object: web}}
	}
	for name, test := range map[string]struct {
		approval safety.StandingApproval
		words    string
		passes   bool
	}{
		"the risk":                     {safety.StandingApproval{ChartDigest: "chart", Risks: accepts(safety.RiskStorage)}, "update:web", true},
		"another kind":                 {safety.StandingApproval{ChartDigest: "chart", Risks: accepts(safety.RiskRoute)}, "update:web", false},
		"another chart":                {safety.StandingApproval{ChartDigest: "other", Risks: accepts(safety.RiskStorage)}, "update:web", false},
		"the object's deletion":        {safety.StandingApproval{ChartDigest: "chart", Deletions: []bundle.Key{web}}, "worker a delete:web", true},
		"a deletion that is not in it": {safety.StandingApproval{ChartDigest: "chart", Deletions: []bundle.Key{web}}, "update:web", false},
	} {
		plan := reviewed(safety.Policy{Approvals: []safety.StandingApproval{test.approval}}, test.words, "", unmounts("data"))
		assert.Equal(t, test.passes, len(plan.Holds) == 0, name)
	}
}

func TestNamingStorageForDeletionAcceptsItsLoss(t *testing.T) {
	data := key("PersistentVolumeClaim shop/data")
	for claim, held := range map[string]bool{"data": false, "logs": true} {
		plan := &safety.Plan{Changes: []safety.Change{{Op: safety.OpDelete, Object: data}}, Risks: []safety.Risk{unmounts(claim)}}
		safety.Gate{Namespace: "shop", Policy: safety.Policy{Delete: []bundle.Key{data}}}.Review(plan, safety.Stakes{}, "")
		assert.Equal(t, held, plan.Risks[0].Held, claim)
	}
}

func TestMistakesHoldWithoutARisk(t *testing.T) {
	stakes := safety.Stakes{Mistakes: []string{"encrypted"}, ChartMistakes: []string{"another chart"}}
	plan := &safety.Plan{Action: safety.Upgrade, ChartDigest: "chart"}
	gate := safety.Gate{Policy: safety.Policy{HoldRisks: safety.HoldNone}}
	gate.Review(plan, stakes, "")
	assert.Equal(t, []string{"encrypted", "another chart"}, plan.Holds)

	gate.Policy.Approvals = []safety.StandingApproval{{ChartDigest: "chart"}}
	gate.Review(plan, stakes, "")
	assert.Equal(t, []string{"encrypted"}, plan.Holds)
	gate.Review(plan, stakes, plan.Approval)
	assert.Empty(t, plan.Holds)
}

func TestRisksComeFirstInTheText(t *testing.T) {
	r := unmounts("data")
	r.Causes = []safety.Cause{{Path: "/persistence/enabled", Message: "/persistence/enabled is no longer set"}}
	r.Signs = []string{"the values are empty"}
	plan := reviewed(safety.Policy{}, "update:web", "", r, safety.Risk{Kind: safety.RiskRoute, Message: "a host\x1b goes", Asked: true})
	assert.Equal(t, `Upgrade shop/web (, revision 0): 1 to update
risk (storage): Deployment shop/web stops mounting claim data
  because /persistence/enabled is no longer set
risk (route, asked for): a host\x1b goes
  ~ update Deployment shop/web
held: Deployment shop/web stops mounting claim data
held: it looks like a mistake: the values are empty
approval token: `+plan.Approval+"\n", plan.String())
	assert.Equal(t, "risk (storage): Deployment shop/web stops mounting claim data, because /persistence/enabled is no longer set", r.String())
}

func TestMalformedRiskSettings(t *testing.T) {
	assert.ErrorContains(t, safety.Policy{HoldRisks: "all"}.Validate(), "holdRisks")
	for _, accepted := range []safety.AcceptedRisk{{Kind: safety.RiskStorage}, {Kind: "disk", Object: key("Service shop/web")}} {
		policy := safety.Policy{Approvals: []safety.StandingApproval{{ChartDigest: "chart", Risks: []safety.AcceptedRisk{accepted}}}}
		assert.ErrorContains(t, policy.Validate(), "risk")
	}
}
