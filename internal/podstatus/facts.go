package podstatus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Facts are what decides a pod's status, beside its spec.
type Facts struct {
	Behavior func(image string) Behavior
	// Unschedulable says why the pod has no node.
	Unschedulable string
	// MountError says why a volume cannot be mounted.
	MountError string
	// ConfigErrors say why a container's environment cannot be built, by its name.
	ConfigErrors map[string]string
}

// A Lookup finds an object in the pod's namespace by its resource, such as
// "secrets", and its name. Of those that exist, only an unbound claim is not usable.
type Lookup func(resource, name string) (exists, usable bool)

// Check notes which of the claims, Secrets and ConfigMaps that pod needs are lacking.
func (f *Facts) Check(pod *corev1.Pod, lookup Lookup) {
	absent := func(resource, name string, optional *bool) string {
		if optional != nil && *optional {
			return ""
		}
		if exists, _ := lookup(resource, name); exists {
			return ""
		}
		return fmt.Sprintf("%s %q not found", strings.TrimSuffix(resource, "s"), name)
	}
	for _, v := range pod.Spec.Volumes {
		var problem string
		switch {
		case v.Secret != nil:
			problem = absent("secrets", v.Secret.SecretName, v.Secret.Optional)
		case v.ConfigMap != nil:
			problem = absent("configmaps", v.ConfigMap.Name, v.ConfigMap.Optional)
		case v.PersistentVolumeClaim != nil && pod.Spec.NodeName == "":
			f.Unschedulable = cmp.Or(f.Unschedulable, claimProblem(v.PersistentVolumeClaim.ClaimName, lookup))
		}
		if problem != "" {
			f.MountError = fmt.Sprintf("MountVolume.SetUp failed for volume %q : %s", v.Name, problem)
		}
	}
	f.ConfigErrors = map[string]string{}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		var problems []string
		for _, from := range c.EnvFrom {
			if ref := from.SecretRef; ref != nil {
				problems = append(problems, absent("secrets", ref.Name, ref.Optional))
			} else if ref := from.ConfigMapRef; ref != nil {
				problems = append(problems, absent("configmaps", ref.Name, ref.Optional))
			}
		}
		for _, env := range c.Env {
			if from := env.ValueFrom; from != nil && from.SecretKeyRef != nil {
				problems = append(problems, absent("secrets", from.SecretKeyRef.Name, from.SecretKeyRef.Optional))
			} else if from != nil && from.ConfigMapKeyRef != nil {
				problems = append(problems, absent("configmaps", from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional))
			}
		}
		f.ConfigErrors[c.Name] = cmp.Or(problems...)
	}
}

func claimProblem(name string, lookup Lookup) string {
	switch exists, bound := lookup("persistentvolumeclaims", name); {
	case !exists:
		return fmt.Sprintf("0/1 nodes are available: persistentvolumeclaim %q not found.", name)
	case !bound:
		return "0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims."
	}
	return ""
}

// Warning returns the event that goes with a status, or empty strings.
func (f *Facts) Warning(status *corev1.PodStatus) (reason, message string) {
	switch {
	case f.Unschedulable != "":
		return "FailedScheduling", f.Unschedulable
	case f.MountError != "":
		return "FailedMount", f.MountError
	}
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		switch waiting := cmp.Or(c.State.Waiting, &corev1.ContainerStateWaiting{}); waiting.Reason {
		case "ImagePullBackOff":
			return "Failed", fmt.Sprintf("Failed to pull image %q: not found", c.Image)
		case "CreateContainerConfigError":
			return "Failed", "Error: " + waiting.Message
		case "CrashLoopBackOff":
			return "BackOff", "Back-off restarting failed container " + c.Name
		}
	}
	return "", ""
}
