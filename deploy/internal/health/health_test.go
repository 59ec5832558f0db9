package health_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/safehelm/safehelm/deploy/internal/health"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/safety"
)

func TestOf(t *testing.T) {
	const (
		deployment, set = "apiVersion: apps/v1, kind: Deployment, ", "apiVersion: apps/v1, kind: StatefulSet, "
		daemons, widget = "apiVersion: apps/v1, kind: DaemonSet, ", "apiVersion: example.com/v1, kind: Widget, "
		down            = "conditions: [{type: Ready, status: 'False', reason: Expired}]"
		ok, onTheWay    = health.Healthy, health.Progressing
		bad             = health.Unhealthy
	)
	for fields, want := range map[string]struct{ deployed, rollingOut health.Status }{
		deployment + "spec: {replicas: 2}":                                                                                   {onTheWay, onTheWay},
		deployment + "spec: {replicas: 2}, status: {observedGeneration: 2, replicas: 2}":                                     {bad, onTheWay},
		deployment + "spec: {replicas: 2}, status: {observedGeneration: 2, replicas: 2, readyReplicas: 1}":                   {onTheWay, onTheWay},
		deployment + "spec: {replicas: 2, paused: true}, status: {observedGeneration: 2}":                                    {bad, onTheWay},
		deployment + "spec: {replicas: 2, paused: true}, status: {observedGeneration: 2, readyReplicas: 2}":                  {ok, ok},
		deployment + "spec: {replicas: 0}, status: {observedGeneration: 2, conditions: [{type: Available, status: 'True'}]}": {ok, ok},
		set + "spec: {replicas: 1, updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2, replicas: 1}":          {bad, onTheWay},
		daemons + "spec: {updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2, desiredNumberScheduled: 3}":     {bad, onTheWay},
		daemons + "spec: {updateStrategy: {rollingUpdate: {maxUnavailable: 1}}}, " +
			"status: {observedGeneration: 2, desiredNumberScheduled: 3, updatedNumberScheduled: 3, numberReady: 2}": {ok, ok},
		"apiVersion: v1, kind: ReplicationController, spec: {replicas: 1}, status: {observedGeneration: 2}": {bad, onTheWay},
		widget + "status: {" + down + "}":                                                                       {bad, onTheWay},
		widget + "status: {observedGeneration: 1, " + down + "}":                                                {onTheWay, onTheWay},
		"apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Failed, status: 'True'}]}":               {bad, bad},
		"apiVersion: v1, kind: PersistentVolumeClaim, spec: {storageClassName: late}, status: {phase: Pending}": {ok, ok},
	} {
		live := new(unstructured.Unstructured)
		require.NoError(t, yaml.Unmarshal([]byte("{metadata: {generation: 2}, "+fields+"}"), &live.Object))
		require.Equal(t, want.deployed, health.Of(live, false).Status, "deployed: %s", fields)
		require.Equal(t, want.rollingOut, health.Of(live, true).Status, "rolling out: %s", fields)
	}
}

func TestOfMissing(t *testing.T) {
	for _, c := range []struct {
		kind  string
		phase safety.Phase
		entry state.Entry
		want  health.Status
	}{
		{"CronJob", safety.Deployed, state.Entry{}, health.Unhealthy},
		{"CronJob", safety.PreHooks, state.Entry{}, health.Unhealthy},
		{"CronJob", safety.PreHooks, state.Entry{Provisional: true}, health.Progressing},
		{"CronJob", safety.Waiting, state.Entry{Provisional: true, Applied: 2}, health.Unhealthy},
		{"CronJob", safety.Stalled, state.Entry{Provisional: true}, health.Unhealthy},
		{"Job", safety.Deployed, state.Entry{}, health.Healthy},
		{"Job", safety.Waiting, state.Entry{Applied: 2, Finished: 2}, health.Healthy},
		{"Job", safety.Waiting, state.Entry{Applied: 2}, health.Unhealthy},
	} {
		s := new(state.State)
		s.Op.Phase, s.Op.Revision, c.entry.Group, c.entry.Kind = c.phase, 2, "batch", c.kind
		require.Equal(t, c.want, health.OfMissing(s, &c.entry).Status, "%+v", c)
	}
}
