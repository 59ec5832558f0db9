package readiness_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/deploy/internal/readiness"
)

func objectOf(t *testing.T, format string, args ...any) *unstructured.Unstructured {
	t.Helper()
	data, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))
	require.NoError(t, err)
	obj := new(unstructured.Unstructured)
	require.NoError(t, obj.UnmarshalJSON(data))
	return obj
}

func verdictOf(waiting string, err error) string {
	switch {
	case err != nil:
		return "failed"
	case waiting != "":
		return "waiting"
	}
	return "ready"
}

func TestWhatKstatusMisjudges(t *testing.T) {
	const manual = "spec: {replicas: 2, updateStrategy: {type: OnDelete}}, "
	for _, c := range []struct{ apiVersion, kind, rest, want string }{
		{"apps/v1", "StatefulSet", manual + "status: {observedGeneration: 2, readyReplicas: 2}", "ready"},
		{"apps/v1", "StatefulSet", manual + "status: {observedGeneration: 2, readyReplicas: 1}", "waiting"},
		{"apps/v1", "StatefulSet", manual + "status: {observedGeneration: 1, readyReplicas: 2}", "waiting"},
		{"apps/v1", "DaemonSet", manual + "status: {observedGeneration: 2, desiredNumberScheduled: 3, numberReady: 1}", "ready"},
		{"apps/v1", "DaemonSet", manual + "status: {observedGeneration: 2, desiredNumberScheduled: 3, numberReady: 0}", "waiting"},
		{"apps/v1", "DaemonSet", manual + "status: {observedGeneration: 2, desiredNumberScheduled: 0}", "ready"},
		{"v1", "ReplicationController", "spec: {replicas: 2}, status: {observedGeneration: 2, readyReplicas: 1}", "waiting"},
		{"v1", "ReplicationController", "spec: {replicas: 2}, status: {observedGeneration: 2, readyReplicas: 2}", "ready"},
		{"v1", "Pod", "status: {phase: Failed}", "failed"},
		{"v1", "Pod", "status: {phase: Succeeded}", "ready"},
		{"example.com/v1", "Rollout", "status: {observedGeneration: '2'}", "ready"},
		{"example.com/v1", "Rollout", "status: {observedGeneration: '1'}", "waiting"},
		{"example.com/v1", "Rollout", "status: {observedGeneration: 7c5f8d9b}", "ready"},
		{"example.com/v1", "Rollout", "status: {observedGeneration: '2', conditions: [{type: Stalled, status: 'True'}]}", "failed"},
	} {
		live := objectOf(t, "{apiVersion: %s, kind: %s, metadata: {name: a, generation: 2}, %s}", c.apiVersion, c.kind, c.rest)
		before := live.DeepCopy()
		assert.Equal(t, c.want, verdictOf(readiness.Object(live)), "%s %s", c.kind, c.rest)
		assert.Equal(t, before, live)
	}
}

func TestOnlyANewFailureEndsARollout(t *testing.T) {
	late := func(generation int, at string) *unstructured.Unstructured {
		return objectOf(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, generation: %d}, status: {observedGeneration: %[1]d,
			conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded, lastUpdateTime: "2026-01-01T%s:00Z"}]}}`, generation, at)
	}
	stalled := func(generation int) *unstructured.Unstructured {
		return objectOf(t, `{apiVersion: example.com/v1, kind: Widget, metadata: {name: a, generation: %d},
			status: {observedGeneration: %[1]d, conditions: [{type: Stalled, status: "True"}]}}`, generation)
	}
	inPhase := func(phase string) *unstructured.Unstructured {
		return objectOf(t, "{apiVersion: example.com/v1, kind: Widget, status: {phase: %s}}", phase)
	}
	for name, c := range map[string]struct {
		before, after *unstructured.Unstructured
		want          bool
	}{
		"a new object":                       {nil, late(1, "10:00"), false},
		"an unchanged Deployment":            {late(1, "10:00"), late(1, "10:00"), true},
		"a Deployment just rolled back":      {late(1, "10:00"), late(2, "10:00"), true},
		"a Deployment that is late again":    {late(1, "10:00"), late(2, "10:20"), false},
		"an unchanged custom resource":       {stalled(1), stalled(1), true},
		"one that is stalled on a new spec":  {stalled(1), stalled(2), false},
		"one that a custom check had failed": {inPhase("Broken"), inPhase("Broken"), true},
		"one that has broken since":          {inPhase("Up"), inPhase("Broken"), false},
	} {
		assert.Equal(t, c.want, readiness.FailedBefore(c.after, readiness.FailureMark(c.before)), name)
	}
}

func TestStuckPod(t *testing.T) {
	const (
		ready    = "conditions: [{type: Ready, status: 'True'}]"
		starting = "containerStatuses: [{state: {waiting: {reason: ContainerCreating}}}]"
		crashing = "containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}}]"
		unplaced = "conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]"
		rolling  = "updateStrategy: {rollingUpdate: {partition: 0}}"
	)
	const firstInstall = "of a first install that got halfway"
	type pod struct{ revision, status string }
	for name, c := range map[string]struct {
		spec string
		pods []pod
		want string
	}{
		"of an abandoned rollout":         {rolling, []pod{{"old", ready}, {"bad", ""}}, "db-1"},
		"of the new revision":             {rolling, []pod{{"old", ready}, {"new", crashing}}, ""},
		"behind a new one that starts":    {rolling, []pod{{"new", starting}, {"bad", ""}}, ""},
		"of a first install":              {rolling, []pod{{"old", ""}}, "db-0"},
		firstInstall:                      {rolling, []pod{{"old", ready}, {"old", ""}}, "db-1"},
		"that is restarting":              {rolling, []pod{{"old", starting}, {"old", ready}}, ""},
		"that cannot start":               {rolling, []pod{{"old", crashing}, {"old", ready}}, "db-0"},
		"that fits on no node":            {rolling, []pod{{"old", ready}, {"old", unplaced}}, "db-1"},
		"that would come back as it is":   {"", []pod{{"old", crashing}, {"old", ready}}, ""},
		"below the partition":             {"updateStrategy: {rollingUpdate: {partition: 2}}", []pod{{"old", ready}, {"bad", ""}}, ""},
		"under OnDelete":                  {"updateStrategy: {type: OnDelete}", []pod{{"bad", ""}}, ""},
		"that the controller will delete": {"podManagementPolicy: Parallel", []pod{{"bad", ""}}, ""},
	} {
		var pods []*unstructured.Unstructured
		counts := map[string]int{}
		for i, p := range c.pods {
			counts[p.revision]++
			counts[p.status]++
			pods = append(pods, objectOf(t, `{apiVersion: v1, kind: Pod, metadata: {name: db-%d, labels: {controller-revision-hash: %s},
				ownerReferences: [{uid: set, controller: true}]}, status: {%s}}`, i, p.revision, p.status))
		}
		set := objectOf(t, `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, uid: set}, spec: {%s}, status: {replicas: %d,
			readyReplicas: %d, currentRevision: old, currentReplicas: %d, updateRevision: new, updatedReplicas: %d}}`,
			c.spec, len(pods), counts[ready], counts["old"], counts["new"])
		got := ""
		if stuck := readiness.StuckPod(set, pods, name == firstInstall); stuck != nil && readiness.MayBeStuck(set) {
			got = stuck.GetName()
		}
		assert.Equal(t, c.want, got, name)
		assert.False(t, readiness.MayGetStuck(set), name)
		set.SetGeneration(1)
		assert.False(t, readiness.MayBeStuck(set), "%s, before the controller has seen it", name)
		assert.True(t, c.want == "" || readiness.MayGetStuck(set), name)
		set.SetUID("another")
		assert.Nil(t, readiness.StuckPod(set, pods, false), "%s, in another set", name)
	}
}
