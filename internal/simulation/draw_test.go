package simulation

import (
	"math/rand/v2"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// dice draw from small sets, so that histories collide with themselves and the
// cluster can reuse its merges.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

// some picks each item with a chance of one in n.
func (d dice) some(n int, from []string) (picked []string) {
	for _, item := range from {
		if d.oneIn(n) {
			picked = append(picked, item)
		}
	}
	return picked
}

var workloads = []string{"web", "web", "web", "migrate", "warm", "verify", "smoke", "backup"}

// input draws one that can be deployed.
func (d dice) input() input {
	in := inputOf("web").with(d.some(2, objectParts)...).with(d.some(4, hookParts)...)
	in.Keep, in.Reads = d.oneIn(4), d.some(4, readable)
	for range 5 {
		in.lasting = d.restate(in.lasting)
	}
	return in.running(slow, d.some(6, workloads)...)
}

// edit returns an input that can be deployed, as a user might change one.
func (d dice) edit(in input) input {
	if d.oneIn(8) {
		in.lasting = d.restate(d.restate(in.lasting))
		return in
	}
	for range 1 + d.IntN(3) {
		switch d.IntN(16) {
		case 0, 1:
			in = in.with(pick(d, objectParts...), "web")
		case 2, 3, 4:
			in = in.without(d.some(5, objectParts)...)
		case 5:
			in = in.with(pick(d, hookParts...)).without(pick(d, hookParts...))
		case 6, 7:
			in.Text = pick(d, "one", "two", "three")
		case 8:
			in = in.running(pick(d, quick, slow), pick(d, workloads...))
		case 9:
			in.Selector = pick(d, "blue", "green")
		case 10:
			in.Replicas = pick[int64](d, 2, 3)
		case 11:
			in.lasting = d.restate(in.lasting)
		case 12:
			in.Keep = !in.Keep
		case 13:
			in = d.input()
		case 14:
			in.lasting = d.forget(in.lasting)
		case 15:
			in.Reads = d.some(3, readable)
		}
	}
	return in
}

// spoil returns an input that is refused, held, or bound to fail.
func (d dice) spoil(in input) input {
	switch d.IntN(10) {
	case 0, 1:
		in = d.mistake(in)
	case 2:
		in = in.without(objectParts...).with(pick(d, nil, []string{"a"}, []string{"web"})...)
	case 3:
		in = in.without(pick(d, objectParts...))
		in.Typo = true
	case 4, 5:
		in.lasting = d.forget(in.lasting)
	default:
		broken := pick(d, workloads...)
		in = d.edit(in).with(broken).running(pick(d, fails, hangs), broken)
	}
	return in
}

// mistake returns an input that is refused whatever the cluster holds.
func (d dice) mistake(in input) input {
	in = in.with("secret")
	in.Mistake = pick(d, mistakes...)
	return in
}

func (d dice) settings() settings {
	return settings{ExcludeReplicas: d.oneIn(2), Policy: safety.Policy{
		Default: safety.Steps{
			Timeout: metav1.Duration{Duration: pick(d, 0, 20*time.Second)},
			NoWait:  d.oneIn(8), NoHooks: d.oneIn(12), EarlyPostHooks: d.oneIn(8),
			CRDs:        pick(d, "", "", safety.CRDsUpgrade),
			Tests:       pick(d, "", "", safety.TestsReport, safety.TestsRequire),
			MaxAttempts: pick(d, 0, 1, 2),
			OnFailure:   pick(d, "", safety.FailureRollback, safety.FailureCleanUp),
			Propagation: pick(d, "", "", metav1.DeletePropagationForeground),
			MaxHistory:  pick(d, 0, 1, 2),
		},
		TakeOwnership: d.oneIn(6),
		Recreate:      pick(d, nil, []string{"Deployment"}),
		Retain:        pick(d, nil, nil, nil, []string{"Secret"}),
		Delete:        d.deletions(),
		Drift:         pick(d, "", safety.DriftCorrect, safety.DriftCorrect, safety.DriftOff),
	}}
}

func (d dice) deletions() (keys []bundle.Key) {
	for _, part := range d.some(8, []string{"a", "data", "gadgets", "secret"}) {
		keys = append(keys, objects[part].Key)
	}
	return keys
}
