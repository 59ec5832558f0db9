package diagnosis_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/safehelm/safehelm/deploy/internal/diagnosis"
)

type objects = []*unstructured.Unstructured

func parse(format string, args ...any) *unstructured.Unstructured {
	obj := new(unstructured.Unstructured)
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{"+format+"}", args...), &obj.Object); err != nil {
		panic(err)
	}
	return obj
}

func pod(restartPolicy, status string) *unstructured.Unstructured {
	return parse("apiVersion: v1, kind: Pod, metadata: {name: p, uid: p}, spec: {restartPolicy: %s}, status: {%s}", restartPolicy, status)
}

func waiting(reason, message string) string {
	return fmt.Sprintf("phase: Pending, containerStatuses: [{name: c, state: {waiting: {reason: %s, message: %q}}}]", reason, message)
}

// brief leaves out the objects and the time of a cause.
func brief(c diagnosis.Cause) diagnosis.Cause {
	return diagnosis.Cause{Reason: c.Reason, Message: c.Message, Output: c.Output, Log: c.Log, Class: c.Class}
}

func TestAPodsFault(t *testing.T) {
	type cause = diagnosis.Cause
	const killed, loop = "terminated: {exitCode: 137, reason: OOMKilled, message: last words}", "state: {waiting: {reason: CrashLoopBackOff}}"
	const looping = "pod p: container c: CrashLoopBackOff: it exited with status 137 (OOMKilled)"
	log := diagnosis.Log{Container: "c"}
	for _, c := range []struct {
		policy, status string
		want           cause
	}{
		{"Always", "phase: Running, conditions: [{type: Ready, status: 'True'}]", cause{}},
		{"Never", "phase: Succeeded", cause{}},
		{"Never", "phase: Running", cause{}},
		{"Always", waiting("ContainerCreating", ""), cause{Message: "pod p: it has not started"}},
		{"Always", "phase: Running", cause{Message: "pod p: it is running and not ready"}},
		{"Never", "phase: Failed, reason: Evicted, message: low on memory", cause{Reason: "Evicted", Message: "pod p: Evicted: low on memory"}},
		{
			"Always", "conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, message: Insufficient cpu}]",
			cause{Reason: "Unschedulable", Message: "pod p: Unschedulable: Insufficient cpu"},
		},
		{"Always", waiting("InvalidImageName", ""), cause{Reason: "InvalidImageName", Message: "pod p: container c: InvalidImageName", Class: diagnosis.Permanent}},
		{"Always", waiting("ErrImagePull", "not found"), cause{Reason: "ErrImagePull", Message: "pod p: container c: ErrImagePull: not found", Class: diagnosis.Permanent}},
		{"Always", waiting("ErrImagePull", "429 Too Many Requests"), cause{Reason: "ErrImagePull", Message: "pod p: container c: ErrImagePull: 429 Too Many Requests"}},
		{"Always", waiting("RunContainerError", "exec: hunter2"), cause{Reason: "RunContainerError", Message: "pod p: container c: RunContainerError", Output: "exec: hunter2"}},
		{
			"Always", "initContainerStatuses: [{name: c, restartCount: 3, " + loop + ", lastState: {" + killed + "}}]",
			cause{Reason: "CrashLoopBackOff", Message: looping, Output: "last words", Log: log, Class: diagnosis.NeedsDependency},
		},
		{ // between two back-offs, and too early to give up
			"Always", "containerStatuses: [{name: c, restartCount: 1, state: {" + killed + "}}]",
			cause{Reason: "CrashLoopBackOff", Message: looping, Output: "last words", Log: log},
		},
		{
			"OnFailure", "containerStatuses: [{name: c, restartCount: 5, " + loop + ", lastState: {" + killed + "}}]",
			cause{Reason: "CrashLoopBackOff", Message: looping, Output: "last words", Log: log},
		},
		{
			"Always", "containerStatuses: [{name: c, restartCount: 5, state: {running: {}}, lastState: {" + killed + "}}]",
			cause{Reason: "OOMKilled", Message: "pod p: container c: it exited with status 137 (OOMKilled)", Output: "last words", Log: diagnosis.Log{Container: "c", Previous: true}},
		},
		{
			"Always", "phase: Pending, initContainerStatuses: [{name: proxy, state: {running: {}}}, {name: await-db, state: {running: {}}}]",
			cause{Message: "pod p: init container await-db has not finished"},
		},
		{ // the kubelet stops a sidecar once the pod has failed
			"Never", "phase: Failed, initContainerStatuses: [{name: proxy, state: {terminated: {exitCode: 143}}}], containerStatuses: [{name: c, state: {" + killed + "}}]",
			cause{Reason: "OOMKilled", Message: "pod p: container c: it exited with status 137 (OOMKilled)", Output: "last words", Log: log},
		},
		{ // a migration is under way beside it
			"Never", "containerStatuses: [{name: m, state: {running: {}}}, {name: c, state: {waiting: {reason: InvalidImageName}}}]",
			cause{Reason: "InvalidImageName", Message: "pod p: container c: InvalidImageName"},
		},
	} {
		require.Equal(t, c.want, brief(diagnosis.Of(pod(c.policy, c.status), nil, nil)), c.status)
	}
}

func TestARefusedLoginMayOnlyLackItsPullSecret(t *testing.T) {
	for _, c := range []struct {
		secrets, answer string
		want            diagnosis.FaultClass
	}{
		{"[{name: login}]", "401 Unauthorized", diagnosis.NeedsObject},
		{"[{name: login}]", "pull access denied", diagnosis.NeedsObject},
		{"[{name: login}]", "not found", diagnosis.Permanent},
		{"[]", "401 Unauthorized", diagnosis.Permanent},
	} {
		live := parse("apiVersion: v1, kind: Pod, spec: {imagePullSecrets: %s}, status: {%s}", c.secrets, waiting("ErrImagePull", c.answer))
		require.Equal(t, c.want, diagnosis.Of(live, nil, nil).Class, "%+v", c)
	}
}

func TestAReplicationControllerIsDiagnosed(t *testing.T) {
	live := parse("apiVersion: v1, kind: ReplicationController, spec: {selector: {app: web}, template: {spec: {containers: []}}}")
	require.True(t, diagnosis.Possible(live))
	labels, _ := diagnosis.PodLabels(live)
	require.Equal(t, map[string]string{"app": "web"}, labels)
}

func event(uid string, second int, kind, reason, message string) *unstructured.Unstructured {
	return parse("involvedObject: {uid: %s}, lastTimestamp: '2026-01-01T00:00:%02dZ', type: %s, reason: %s, message: %q", uid, second, kind, reason, message)
}

func TestEventsCountOnlyWhileTheyBearOnTheObject(t *testing.T) {
	creating, running, pulling := pod("Always", "phase: Pending"), pod("Always", "phase: Running"), pod("Always", waiting("ImagePullBackOff", ""))
	set := parse("apiVersion: apps/v1, kind: StatefulSet, metadata: {uid: p}")
	mount, quota := event("p", 1, "Warning", "FailedMount", `secret "s" not found`), event("p", 1, "Warning", "FailedCreate", "exceeded quota")
	for name, c := range map[string]struct {
		live   *unstructured.Unstructured
		events objects
		reason string
		class  diagnosis.FaultClass
	}{
		"a missing Secret":     {creating, objects{mount}, "FailedMount", diagnosis.NeedsObject},
		"a slow disk":          {creating, objects{event("p", 1, "Warning", "FailedMount", "timed out")}, "FailedMount", diagnosis.Transient},
		"mounted since":        {creating, objects{event("p", 2, "Normal", "Pulling", ""), mount}, "", diagnosis.Transient},
		"started since":        {running, objects{mount}, "", diagnosis.Transient},
		"scheduled since":      {creating, objects{event("p", 1, "Warning", "FailedScheduling", "")}, "", diagnosis.Transient},
		"another pod's":        {creating, objects{event("q", 1, "Warning", "FailedMount", "")}, "", diagnosis.Transient},
		"a probe":              {running, objects{event("p", 1, "Warning", "Unhealthy", "503")}, "", diagnosis.Transient},
		"a registry is down":   {pulling, objects{event("p", 1, "Warning", "Failed", "Failed to pull image: 503 Service Unavailable")}, "ImagePullBackOff", diagnosis.Transient},
		"no right to events":   {pulling, nil, "ImagePullBackOff", diagnosis.Permanent},
		"a quota":              {set, objects{quota}, "FailedCreate", diagnosis.NeedsObject},
		"a pod was made since": {set, objects{quota, event("p", 2, "Normal", "SuccessfulCreate", "")}, "", diagnosis.Transient},
		"a policy":             {set, objects{event("p", 1, "Warning", "FailedCreate", `webhook "w" denied the request`)}, "FailedCreate", diagnosis.Permanent},
		"a limit range":        {set, objects{event("p", 1, "Warning", "FailedCreate", "maximum cpu usage per Container is 1, but limit is 2")}, "FailedCreate", diagnosis.Permanent},
		"a limit's ratio":      {set, objects{event("p", 1, "Warning", "FailedCreate", "cpu max limit to request ratio per Pod is 2")}, "FailedCreate", diagnosis.Permanent},
		"a webhook is down":    {set, objects{event("p", 1, "Warning", "FailedCreate", `failed calling webhook "w": service "s" not found`)}, "FailedCreate", diagnosis.Transient},
	} {
		got := diagnosis.Of(c.live, nil, nil).WithEvents(c.events)
		require.Equal(t, []any{c.reason, c.class}, []any{got.Reason, got.Class}, name)
	}
	probed := diagnosis.Of(running, nil, nil).WithEvents(objects{event("p", 1, "Warning", "Unhealthy", "hunter2")})
	require.Equal(t, diagnosis.Cause{Message: "pod p: it is running and not ready", Output: "hunter2"}, brief(probed))
}

func TestOnlyAPodOfThePresentTemplateCanBeIncurable(t *testing.T) {
	const template = "spec: {template: {metadata: {labels: {app: web%s}}, spec: {containers: [{image: %s}]}}}"
	deployment := parse("apiVersion: apps/v1, kind: Deployment, metadata: {name: web, uid: d}, "+template, "", "new")
	set := func(hash string) *unstructured.Unstructured {
		return parse("metadata: {uid: %s, ownerReferences: [{uid: d, controller: true}]}, "+template, hash, ", pod-template-hash: "+hash, hash)
	}
	of := func(owner, hash, status string) *unstructured.Unstructured {
		return parse("metadata: {name: %s, labels: {pod-template-hash: %[1]s}, ownerReferences: [{kind: ReplicaSet, name: %s-%[1]s, uid: %[1]s, controller: true}]}, "+
			"spec: {restartPolicy: Always}, status: {%[3]s}", hash, owner, status)
	}
	broken, sets := waiting("InvalidImageName", ""), objects{set("a"), set("new")}
	for name, c := range map[string]struct {
		pods, sets objects
		pod        string
		class      diagnosis.FaultClass
	}{
		"a new pod":               {objects{of("web", "a", broken), of("web", "new", broken)}, sets, "new", diagnosis.Permanent},
		"an old pod":              {objects{of("web", "a", broken), of("web", "new", "phase: Pending")}, sets, "a", diagnosis.Transient},
		"no right to ReplicaSets": {objects{of("web", "new", broken)}, nil, "new", diagnosis.Transient},
		"another Deployment's":    {objects{of("web-canary", "a", broken), of("web", "new", "phase: Pending")}, sets, "new", diagnosis.Transient},
		"an evicted pod":          {objects{of("web", "a", "phase: Failed, reason: Evicted"), of("web", "new", "phase: Pending")}, sets, "new", diagnosis.Transient},
	} {
		got := diagnosis.Of(deployment, c.pods, c.sets)
		require.Equal(t, []any{c.pod, c.class}, []any{got.Pod.GetName(), got.Class}, name)
	}
}

func TestIncurable(t *testing.T) {
	member := func(apiVersion, kind, spec, subresource string, second int) diagnosis.Member {
		return diagnosis.Member{Live: parse("apiVersion: %s, kind: %s, spec: {%s}, metadata: {managedFields: [{subresource: %q, time: '2026-01-01T00:00:%02dZ'}]}",
			apiVersion, kind, spec, subresource, second)}
	}
	secret := func(second int) diagnosis.Member { return member("v1", "Secret", "", "", second) }
	database := func(second int) diagnosis.Member { return member("v1", "Pod", "containers: []", "status", second) }
	starting := database(0)
	starting.Unready = true
	const lasts, object, dependency = diagnosis.Permanent, diagnosis.NeedsObject, diagnosis.NeedsDependency
	for name, c := range map[string]struct {
		other diagnosis.Member
		want  []diagnosis.FaultClass
	}{
		"all was in place":           {secret(10), []diagnosis.FaultClass{object, dependency, lasts}},
		"a Secret has changed since": {secret(11), nil},
		"a database is starting":     {starting, []diagnosis.FaultClass{lasts}},
		"a database has come up":     {database(11), []diagnosis.FaultClass{object, lasts}},
		"a Job that is not awaited":  {member("batch/v1", "Job", "template: {spec: {containers: []}}", "", 0), []diagnosis.FaultClass{lasts}},
		"an operator may act":        {member("cert-manager.io/v1", "Certificate", "", "", 0), []diagnosis.FaultClass{lasts}},
	} {
		var got []diagnosis.FaultClass
		for _, class := range []diagnosis.FaultClass{diagnosis.Transient, object, dependency, lasts} {
			web := database(20)
			web.Unready, web.Cause = true, diagnosis.Cause{Class: class, At: time.Date(2026, 1, 1, 0, 0, 10, 0, time.UTC)}
			if len(diagnosis.Incurable([]diagnosis.Member{c.other, web})) > 0 {
				got = append(got, class)
			}
		}
		require.Equal(t, c.want, got, name)
	}
}
