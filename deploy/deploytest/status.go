package deploytest

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A statusFunc returns the status that an outcome gives obj, or nil to leave it.
type statusFunc func(obj *stored, outcome Outcome, now string) map[string]any

// controller returns what writes the status of a kind, and whether the kind
// runs containers.
func controller(gk schema.GroupKind) (_ statusFunc, workload bool) {
	switch gk.String() {
	case "Deployment.apps":
		return deploymentStatus, true
	case "StatefulSet.apps":
		return statefulSetStatus, true
	case "DaemonSet.apps":
		return daemonSetStatus, true
	case "ReplicaSet.apps", "ReplicationController":
		return replicaSetStatus, true
	case "Job.batch":
		return jobStatus, true
	case "Pod":
		return podStatus, true
	case "PersistentVolumeClaim":
		return claimStatus, false
	case "Service":
		return serviceStatus, false
	case "PodDisruptionBudget.policy":
		return budgetStatus, false
	case "APIService.apiregistration.k8s.io":
		return apiServiceStatus, false
	case "CustomResourceDefinition.apiextensions.k8s.io":
		return crdStatus, false
	}
	return nil, false
}

func condition(name string, holds bool, reason, now string) map[string]any {
	status := "False"
	if holds {
		status = "True"
	}
	return map[string]any{"type": name, "status": status, "reason": reason, "lastTransitionTime": now}
}

// extend adds fields to a condition. The times that its Go type writes even
// when they are zero must be among them, or the next write would add them.
func extend(c map[string]any, pairs ...string) map[string]any {
	for pair := range slices.Chunk(pairs, 2) {
		c[pair[0]] = pair[1]
	}
	return c
}

func hasCondition(obj *stored, name string) bool {
	conditions, _ := at(obj.Object, "status", "conditions").([]any)
	return slices.ContainsFunc(conditions, func(c any) bool { return at(c, "type") == name && at(c, "status") == "True" })
}

// finished reports whether a Job or Pod has ended, which is for good.
func finished(obj *stored) bool {
	switch obj.key.GroupKind() {
	case jobKind:
		return hasCondition(obj, "Complete") || hasCondition(obj, "Failed")
	case podKind:
		phase := at(obj.Object, "status", "phase")
		return phase == "Succeeded" || phase == "Failed"
	}
	return false
}

// replicas returns how many Pods obj wants and how many are ready.
func replicas(obj *stored, outcome Outcome) (want, ready int64) {
	want, ok := at(obj.Object, "spec", "replicas").(int64)
	if !ok {
		want = 1 // a DaemonSet, on the one node
	}
	if outcome == Ready {
		return want, want
	}
	return want, 0
}

// omitZero drops the named counts if they are zero, as their Go types do.
func omitZero(status map[string]any, names ...string) map[string]any {
	maps.DeleteFunc(status, func(name string, value any) bool { return value == int64(0) && slices.Contains(names, name) })
	return status
}

func deploymentStatus(obj *stored, outcome Outcome, now string) map[string]any {
	want, ready := replicas(obj, outcome)
	available := condition("Available", true, "MinimumReplicasAvailable", now)
	progress := condition("Progressing", true, "NewReplicaSetAvailable", now)
	if ready < want {
		available = condition("Available", false, "MinimumReplicasUnavailable", now)
		progress = condition("Progressing", true, "ReplicaSetUpdated", now)
		if outcome == Failed {
			progress = extend(condition("Progressing", false, "ProgressDeadlineExceeded", now),
				"message", fmt.Sprintf("ReplicaSet %q has timed out progressing.", revision(obj)))
		}
	}
	return omitZero(map[string]any{
		"observedGeneration": obj.GetGeneration(), "replicas": want, "updatedReplicas": want,
		"readyReplicas": ready, "availableReplicas": ready, "unavailableReplicas": want - ready,
		"conditions": []any{extend(available, "lastUpdateTime", now), extend(progress, "lastUpdateTime", now)},
	}, "replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "unavailableReplicas")
}

func revision(obj *stored) string { return fmt.Sprintf("%s-%d", obj.key.Name, obj.GetGeneration()) }

func statefulSetStatus(obj *stored, outcome Outcome, _ string) map[string]any {
	want, ready := replicas(obj, outcome)
	return omitZero(map[string]any{
		"observedGeneration": obj.GetGeneration(), "replicas": want, "currentReplicas": want, "updatedReplicas": want,
		"readyReplicas": ready, "availableReplicas": ready, "currentRevision": revision(obj), "updateRevision": revision(obj),
	}, "currentReplicas", "updatedReplicas", "readyReplicas")
}

func daemonSetStatus(obj *stored, outcome Outcome, _ string) map[string]any {
	want, ready := replicas(obj, outcome)
	return omitZero(map[string]any{
		"observedGeneration": obj.GetGeneration(), "desiredNumberScheduled": want, "currentNumberScheduled": want,
		"updatedNumberScheduled": want, "numberMisscheduled": int64(0),
		"numberReady": ready, "numberAvailable": ready, "numberUnavailable": want - ready,
	}, "numberAvailable", "numberUnavailable")
}

func replicaSetStatus(obj *stored, outcome Outcome, _ string) map[string]any {
	want, ready := replicas(obj, outcome)
	return omitZero(map[string]any{
		"observedGeneration": obj.GetGeneration(), "replicas": want, "fullyLabeledReplicas": want,
		"readyReplicas": ready, "availableReplicas": ready,
	}, "fullyLabeledReplicas", "readyReplicas", "availableReplicas")
}

func startTime(obj *stored, now string) any {
	if started := at(obj.Object, "status", "startTime"); started != nil {
		return started
	}
	return now
}

func jobStatus(obj *stored, outcome Outcome, now string) map[string]any {
	holds := func(name, reason, message string) []any {
		return []any{extend(condition(name, true, reason, now), "message", message, "lastProbeTime", now)}
	}
	if at(obj.Object, "spec", "suspend") == true {
		return map[string]any{"conditions": holds("Suspended", "JobSuspended", "Job suspended")}
	}
	status := map[string]any{"startTime": startTime(obj, now)}
	switch outcome {
	case Ready:
		completions, _ := at(obj.Object, "spec", "completions").(int64)
		status["succeeded"], status["completionTime"] = max(completions, 1), now
		status["conditions"] = holds("Complete", "CompletionsReached", "Reached expected number of succeeded pods")
	case Failed:
		status["failed"] = int64(1)
		status["conditions"] = holds("Failed", "BackoffLimitExceeded", "Job has reached the specified backoff limit")
	default:
		status["active"] = int64(1)
	}
	return status
}

func podStatus(obj *stored, outcome Outcome, now string) map[string]any {
	ends := at(obj.Object, "spec", "restartPolicy") != "Always" || at(obj.metadata(), "annotations", "helm.sh/hook") != nil
	terminated := func(code int64, reason string) map[string]any {
		return map[string]any{"terminated": map[string]any{"exitCode": code, "reason": reason, "startedAt": now, "finishedAt": now}}
	}
	phase, reason, state := "Running", "ContainersNotReady", map[string]any{"running": map[string]any{"startedAt": startTime(obj, now)}}
	switch {
	case outcome == Ready && ends:
		phase, reason, state = "Succeeded", "PodCompleted", terminated(0, "Completed")
	case outcome == Failed && ends:
		phase, reason, state = "Failed", "PodFailed", terminated(1, "Error")
	case outcome == Failed:
		state = map[string]any{"waiting": map[string]any{"reason": "CrashLoopBackOff"}}
	case outcome == ImageMissing:
		phase, state = "Pending", map[string]any{"waiting": map[string]any{"reason": "ImagePullBackOff"}}
	case outcome == Ready:
		reason = "ContainersReady"
	}
	ready := outcome == Ready && !ends
	var statuses []any
	containers, _ := at(obj.Object, "spec", "containers").([]any)
	for _, c := range containers {
		statuses = append(statuses, map[string]any{
			"name": at(c, "name"), "image": at(c, "image"), "imageID": "", "ready": ready,
			"restartCount": int64(0), "state": state, "lastState": map[string]any{},
		})
	}
	return map[string]any{
		"observedGeneration": obj.GetGeneration(), "phase": phase, "startTime": startTime(obj, now), "containerStatuses": statuses,
		"conditions": []any{extend(condition("Ready", ready, reason, now), "lastProbeTime", now)},
	}
}

func claimStatus(obj *stored, outcome Outcome, _ string) map[string]any {
	switch outcome {
	case Ready:
		return map[string]any{
			"phase": "Bound", "accessModes": at(obj.Object, "spec", "accessModes"), "capacity": at(obj.Object, "spec", "resources", "requests"),
		}
	case Failed:
		return map[string]any{"phase": "Lost"}
	default:
		return map[string]any{"phase": "Pending"}
	}
}

func serviceStatus(obj *stored, outcome Outcome, _ string) map[string]any {
	balancer := map[string]any{}
	if outcome == Ready && at(obj.Object, "spec", "type") == "LoadBalancer" {
		balancer["ingress"] = []any{map[string]any{"hostname": obj.key.Name + "." + obj.key.Namespace + ".example"}}
	}
	return map[string]any{"loadBalancer": balancer}
}

func budgetStatus(obj *stored, _ Outcome, _ string) map[string]any {
	status := maps.Clone(obj.Object["status"].(map[string]any))
	status["observedGeneration"] = obj.GetGeneration()
	return status
}

func apiServiceStatus(_ *stored, outcome Outcome, now string) map[string]any {
	if outcome != Ready {
		return map[string]any{"conditions": []any{condition("Available", false, "FailedDiscoveryCheck", now)}}
	}
	return map[string]any{"conditions": []any{condition("Available", true, "Passed", now)}}
}

func crdStatus(obj *stored, outcome Outcome, now string) map[string]any {
	status := maps.Clone(obj.Object["status"].(map[string]any))
	switch {
	case outcome == Ready || hasCondition(obj, "Established"):
		status["acceptedNames"] = at(obj.Object, "spec", "names")
		status["conditions"] = []any{condition("NamesAccepted", true, "NoConflicts", now), condition("Established", true, "InitialNamesAccepted", now)}
	case outcome == Failed:
		status["conditions"] = []any{condition("NamesAccepted", false, "KindConflict", now), condition("Established", false, "NotAccepted", now)}
	default:
		return nil
	}
	return status
}
