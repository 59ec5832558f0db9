package deploytest_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/internal/testenv"
)

// workload is a document whose pods have one container, with more fields of the pod's and the workload's spec.
func workload(kind, container, podSpec, spec string) string {
	if kind == "Job" {
		return fmt.Sprintf("{apiVersion: batch/v1, kind: Job, metadata: {name: web}, spec: {template: {spec: {containers: [{name: c, image: %s}], %s}}, %s}}", container, podSpec, spec)
	}
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: %s}], %s}}, %s}}`, kind, container, podSpec, spec)
}

func core(kind, name, rest string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: %s}, %s}", kind, name, rest)
}

const (
	storage       = "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}"
	claimTemplate = "volumeClaimTemplates: [{metadata: {name: data}, spec: {" + storage + "}}]"
	mountsData    = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]"
)

// A step is a write, and some of what must follow from it.
type step struct{ verb, doc, want string }

var rollouts = map[string][]step{
	"a Deployment fails and is rolled back": {
		{"apply", workload("Deployment", "a", "", "replicas: 2"), "NewReplicaSetAvailable"},
		{"apply", workload("Deployment", "a:crash", "", "replicas: 2"), "CrashLoopBackOff"},
		{"apply", workload("Deployment", "a:crash", "", "replicas: 2, revisionHistoryLimit: 5"), "observed 3 of 3, pods 3/1/2 [Available MinimumReplicasAvailable Progressing ProgressDeadlineExceeded]"},
		{"apply", workload("Deployment", "a", "", "replicas: 2"), "ReplicaSet revision 3 wants 2"},
		{"delete", workload("Deployment", "a", "", ""), ""},
	},
	"a Deployment is fixed by a new image": {
		{"apply", workload("Deployment", "a:missing", "", ""), "ImagePullBackOff"},
		{"apply", workload("Deployment", "a:hang", "", ""), "ReplicaSetUpdated"},
		{"apply", workload("Deployment", "b", "", "revisionHistoryLimit: 1"), "NewReplicaSetAvailable"},
		{"apply", workload("Deployment", "b", "", "replicas: 0"), "pods 0/0/0"},
	},
	"a Deployment adopts an orphan, and replaces its pods all at once": {
		{"apply", workload("Deployment", "a", "", ""), "NewReplicaSetAvailable"},
		{"orphan", workload("Deployment", "a", "", ""), "ReplicaSet revision 1 wants 1"},
		{"apply", workload("Deployment", "a", "", "strategy: {type: Recreate}"), "NewReplicaSetAvailable"},
		{"apply", workload("Deployment", "a:hang", "", "strategy: {type: Recreate}"), "MinimumReplicasUnavailable"},
		{"apply", workload("Deployment", "b", "", "strategy: {type: Recreate}, paused: true"), "DeploymentPaused"},
	},
	"pods wait for what they name": {
		{"apply", workload("Deployment", "a, envFrom: [{secretRef: {name: keys}}]", "serviceAccountName: web, volumes: [{name: v, configMap: {name: conf}}]", ""), `serviceaccount "web" not found`},
		{"apply", core("ServiceAccount", "web", ""), "FailedMount"},
		{"apply", core("ConfigMap", "conf", ""), `CreateContainerConfigError: secret "keys" not found`},
		{"apply", core("Secret", "keys", ""), "NewReplicaSetAvailable"},
	},
	"a claim outlives its deletion while it is mounted": {
		{"apply", workload("Deployment", "a", mountsData, ""), `persistentvolumeclaim "data" not found`},
		{"apply", core("PersistentVolumeClaim", "data", "spec: {"+storage+"}"), "NewReplicaSetAvailable"},
		{"delete", core("PersistentVolumeClaim", "data", ""), "claim data Bound, terminating true"},
		{"delete", workload("Deployment", "a", "", ""), ""},
	},
	"a StatefulSet is stuck on a pod that never was ready": {
		{"apply", workload("StatefulSet", "a", "", "replicas: 2"), "pods 2/2/2"},
		{"apply", workload("StatefulSet", "a:hang", "", "replicas: 2"), "pods 2/1/1"},
		{"apply", workload("StatefulSet", "a", "", "replicas: 2"), "a:hang"},
		{"delete", core("Pod", "web-1", ""), "pods 2/2/2"},
	},
	"a parallel StatefulSet is not": {
		{"apply", workload("StatefulSet", "a:hang", "", "podManagementPolicy: Parallel, replicas: 2"), "pods 2/2/0"},
		{"apply", workload("StatefulSet", "a", "", "podManagementPolicy: Parallel, replicas: 2"), "pods 2/2/2"},
		{"apply", workload("StatefulSet", "b", "", "podManagementPolicy: Parallel, replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}"), "pods 2/1/2"},
	},
	"a StatefulSet adopts orphans, and may own its claims": {
		{"apply", workload("StatefulSet", "a", "", claimTemplate), "claim data-web-0 Bound"},
		{"orphan", workload("StatefulSet", "a", "", ""), "Pod of nothing"},
		{"apply", workload("StatefulSet", "b", "", "updateStrategy: {type: OnDelete}, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, "+claimTemplate), "pods 1/0/1"},
		{"delete", workload("StatefulSet", "a", "", ""), ""},
	},
	"a DaemonSet replaces a pod that is not ready": {
		{"apply", workload("DaemonSet", "a:missing", "", ""), "pods 1/1/0"},
		{"apply", workload("DaemonSet", "a", "", ""), "pods 1/1/1"},
	},
	"Jobs end": {
		{"apply", workload("Job", "a:crash", "restartPolicy: Never", "backoffLimit: 0"), "BackoffLimitExceeded"},
		{"delete", workload("Job", "a", "", ""), ""},
		{"apply", workload("Job", "a", "restartPolicy: Never", ""), "Succeeded"},
		{"apply", workload("Job", "a", "restartPolicy: Never", "ttlSecondsAfterFinished: 0"), ""},
		{"apply", workload("Job", "a:hang", "restartPolicy: Never", ""), "active 1"},
	},
	"a quota stops pods and calls": {
		{"apply", core("ResourceQuota", "small", "spec: {hard: {pods: 1, services: 0, requests.cpu: 1, count/deployments.apps: 1}}"), "pods=0"},
		{"apply", core("Service", "web", "spec: {ports: [{port: 80}]}"), "exceeded quota: small, requested: services=1, used: services=0, limited: services=0"},
		{"apply", core("Pod", "p", "spec: {containers: [{name: c, image: a}]}"), "must specify requests.cpu for: c"},
		{"apply", workload("Deployment", "a, resources: {limits: {cpu: 600m}}", "", "replicas: 2"), "requested: pods=1,requests.cpu=600m"},
		{"delete", workload("Deployment", "a", "", ""), "pods=0"},
	},
	"a namespace takes its workloads": {
		{"apply", workload("StatefulSet", "a", "", claimTemplate), "pods 1/1/1"},
		{"delete", core("Namespace", "NS", ""), ""},
	},
}

// TestControllerParity plays each script under the real controllers and under
// their models, and compares the namespace after every step.
func TestControllerParity(t *testing.T) {
	for name, steps := range rollouts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			memory := deploytest.NewCluster(deploytest.Options{Controllers: true, Namespaces: []string{"shop"}, Outcomes: byTag})
			var replies, states []string
			for i, step := range steps {
				replies = append(replies, step.play(t, memory, "shop"))
				memory.Advance(time.Second)
				states = append(states, describeNamespace(t, memory, "shop"))
				require.Contains(t, replies[i]+states[i], step.want, "step %d", i)
				if step.want == "" {
					require.NotRegexp(t, "(?m)^[^e]", states[i], "step %d leaves only events", i)
				}
			}
			t.Run("real", func(t *testing.T) { replay(t, steps, replies, states) })
		})
	}
}

func replay(t *testing.T, steps []step, replies, states []string) {
	env := testenv.WithControllers(t)
	cluster, err := kube.New(env.Config(), kube.Options{})
	require.NoError(t, err)
	namespace := env.Namespace(t)
	settler := env.Settler(namespace)
	for i, step := range steps {
		require.Equal(t, replies[i], step.play(t, cluster, namespace), "step %d", i)
		settler.Wait(t)
		settler.PassDeadlines(t, func(d *appsv1.Deployment) bool { return d.Spec.Template.Spec.Containers[0].Image == "a:crash" })
		// Events, retries and the deletion of a namespace take longer.
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			assert.Equal(c, states[i], describeNamespace(t, cluster, namespace))
		}, time.Minute, 250*time.Millisecond, "step %d", i)
	}
}

// byTag is the rule of the control plane's kubelet.
func byTag(obj *unstructured.Unstructured) deploytest.Outcome {
	containers, _, _ := unstructured.NestedSlice(obj.Object, "spec", "template", "spec", "containers")
	if obj.GetKind() == "Pod" {
		containers, _, _ = unstructured.NestedSlice(obj.Object, "spec", "containers")
	}
	_, tag, _ := strings.Cut(containers[0].(map[string]any)["image"].(string), ":")
	return map[string]deploytest.Outcome{"hang": deploytest.Pending, "crash": deploytest.Failed, "missing": deploytest.ImageMissing}[tag]
}

func (s step) play(t *testing.T, cluster deploy.Cluster, namespace string) string {
	obj := parse(t, strings.Replace(s.doc, "NS", namespace, 1))
	obj.SetNamespace(namespace)
	var err error
	switch s.verb {
	case "apply":
		_, err = cluster.Apply(t.Context(), obj, asHelm)
	case "delete":
		err = cluster.Delete(t.Context(), deploy.RefOf(obj), deploy.DeleteOptions{Propagation: metav1.DeletePropagationBackground})
	case "orphan":
		err = cluster.Delete(t.Context(), deploy.RefOf(obj), deploy.DeleteOptions{Propagation: metav1.DeletePropagationOrphan})
	}
	if err != nil {
		return describeError(err)
	}
	return ""
}

var generatedNames = regexp.MustCompile(`pods "[^"]*"|pod=\S*`)

// describeNamespace has a line for each object, without the names that a server chooses.
func describeNamespace(t *testing.T, cluster deploy.Cluster, namespace string) string {
	lines := slices.Concat(
		describeAll(t, cluster, namespace, "apps/v1", "Deployment", describeDeployment),
		describeAll(t, cluster, namespace, "apps/v1", "ReplicaSet", func(o *appsv1.ReplicaSet) string {
			return fmt.Sprintf("ReplicaSet revision %s wants %d, has %d, ready %d",
				o.Annotations["deployment.kubernetes.io/revision"], *o.Spec.Replicas, o.Status.Replicas, o.Status.ReadyReplicas)
		}),
		describeAll(t, cluster, namespace, "apps/v1", "StatefulSet", func(o *appsv1.StatefulSet) string {
			s := o.Status
			return fmt.Sprintf("StatefulSet observed %d of %d, pods %d/%d/%d, current %d, one revision %t",
				s.ObservedGeneration, o.Generation, s.Replicas, s.UpdatedReplicas, s.ReadyReplicas, s.CurrentReplicas, s.CurrentRevision == s.UpdateRevision)
		}),
		describeAll(t, cluster, namespace, "apps/v1", "DaemonSet", func(o *appsv1.DaemonSet) string {
			s := o.Status
			return fmt.Sprintf("DaemonSet observed %d of %d, pods %d/%d/%d", s.ObservedGeneration, o.Generation, s.DesiredNumberScheduled, s.UpdatedNumberScheduled, s.NumberReady)
		}),
		describeAll(t, cluster, namespace, "batch/v1", "Job", describeJob),
		describeAll(t, cluster, namespace, "v1", "Pod", describePod),
		describeAll(t, cluster, namespace, "v1", "PersistentVolumeClaim", func(o *corev1.PersistentVolumeClaim) string {
			return fmt.Sprintf("claim %s %s, terminating %t, owners %d", o.Name, o.Status.Phase, o.DeletionTimestamp != nil, len(o.OwnerReferences))
		}),
		describeAll(t, cluster, namespace, "v1", "ResourceQuota", func(o *corev1.ResourceQuota) string {
			var used []string
			for name, amount := range o.Status.Used {
				used = append(used, fmt.Sprint(name, "=", &amount))
			}
			return fmt.Sprint("quota used ", slices.Sorted(slices.Values(used)))
		}),
		slices.Compact(describeAll(t, cluster, namespace, "v1", "Event", describeEvent)),
	)
	text := strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
	return generatedNames.ReplaceAllString(strings.ReplaceAll(text, namespace+"/", "NS/"), "(pod)")
}

func describeAll[T any](t *testing.T, cluster deploy.Cluster, namespace, apiVersion, kind string, describe func(*T) string) (lines []string) {
	objects, err := cluster.List(t.Context(), deploy.Query{Kind: deploytest.Ref(apiVersion, kind, "", "").GroupVersionKind(), Namespace: namespace})
	assert.NoError(t, err)
	for _, obj := range objects {
		typed := new(T)
		assert.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed))
		lines = append(lines, describe(typed))
	}
	slices.Sort(lines)
	return lines
}

func describeDeployment(o *appsv1.Deployment) string {
	var conditions []string
	for _, c := range o.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure {
			c.Reason += ": " + c.Message
		}
		conditions = append(conditions, fmt.Sprint(c.Type, " ", c.Reason))
	}
	slices.Sort(conditions)
	s := o.Status
	return fmt.Sprintf("Deployment revision %s, observed %d of %d, pods %d/%d/%d %s, unavailable %d", o.Annotations["deployment.kubernetes.io/revision"],
		s.ObservedGeneration, o.Generation, s.Replicas, s.UpdatedReplicas, s.ReadyReplicas, conditions, s.UnavailableReplicas)
}

func describeJob(o *batchv1.Job) string {
	text := fmt.Sprintf("Job active %d, succeeded %d, failed %d", o.Status.Active, o.Status.Succeeded, o.Status.Failed)
	for _, c := range o.Status.Conditions {
		if c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed {
			text += fmt.Sprint(", ", c.Type, " ", c.Reason)
		}
	}
	return text
}

func describePod(o *corev1.Pod) string {
	owner := "nothing"
	if ref := metav1.GetControllerOf(o); ref != nil {
		owner = ref.Kind
	}
	text := fmt.Sprintf("Pod of %s, image %s, %s", owner, o.Spec.Containers[0].Image, o.Status.Phase)
	for _, c := range o.Status.Conditions {
		if c.Status != corev1.ConditionTrue {
			text += fmt.Sprint(", not ", c.Type, " ", c.Message)
		}
	}
	for _, c := range o.Status.ContainerStatuses {
		if waiting := c.State.Waiting; waiting != nil {
			text += fmt.Sprint(", ", waiting.Reason, ": ", waiting.Message)
		}
	}
	return text
}

// describeEvent leaves out what depends on timing, such as a pod that is a moment ahead of its claim.
func describeEvent(o *corev1.Event) string {
	if !slices.Contains([]string{"FailedCreate", "FailedMount", "Failed", "BackOff"}, o.Reason) {
		return ""
	}
	return fmt.Sprint("event ", o.InvolvedObject.Kind, " ", o.Reason)
}

// The real controller passes through this state too, for some milliseconds.
func TestARollbackShowsTheLastRolloutsFailureUntilTheClockMoves(t *testing.T) {
	cluster := deploytest.NewCluster(deploytest.Options{Controllers: true, Outcomes: byTag})
	var web deploy.Ref
	for _, image := range []string{"a", "a:hang"} {
		web = apply(t, cluster, parse(t, workload("Deployment", image, "", "")))
		cluster.Advance(10 * time.Minute)
	}
	require.Contains(t, reasons(cluster.Object(web)), "ReplicaSetUpdated")
	cluster.Advance(time.Second)
	require.Contains(t, reasons(cluster.Object(web)), "ProgressDeadlineExceeded")

	apply(t, cluster, parse(t, workload("Deployment", "a", "", "")))
	require.Regexp(t, "observed 3 of 3.*ProgressDeadlineExceeded", describeNamespace(t, cluster, "default"))
	cluster.Advance(0)
	require.Contains(t, reasons(cluster.Object(web)), "NewReplicaSetAvailable")
}

func TestThePodsOfADeploymentHaveItsOutcomeAndLog(t *testing.T) {
	cluster := deploytest.NewCluster(deploytest.Options{Controllers: true})
	web := apply(t, cluster, parse(t, workload("Deployment", "a", "", "")))
	cluster.SetLogs(web, "no such table\n")
	cluster.SetOutcome(web, deploytest.Failed)
	pods, err := cluster.List(t.Context(), deploy.Query{Kind: corev1.SchemeGroupVersion.WithKind("Pod")})
	require.NoError(t, err)
	require.Len(t, pods, 1)
	assert.Contains(t, describeNamespace(t, cluster, "default"), "CrashLoopBackOff")
	text, err := cluster.Logs(t.Context(), deploy.LogQuery{Namespace: "default", Pod: pods[0].GetName()})
	require.NoError(t, err)
	assert.Equal(t, "no such table\n", text)
}
