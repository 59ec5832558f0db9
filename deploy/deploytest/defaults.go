package deploytest

import (
	"cmp"
	"maps"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// fill sets a field that is zero.
func fill[T comparable](field *T, value T) { *field = cmp.Or(*field, value) }

// fillPointer sets an optional field that is absent.
func fillPointer[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}

func setKey[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

// setDefaults sets the defaults that charts commonly meet. The server's own
// are in k8s.io/kubernetes, which cannot be imported.
func (k *kind) setDefaults(obj object) {
	switch o := obj.(type) {
	case *unstructured.Unstructured:
		if k.custom != nil {
			conform(o.Object, k.custom.versions[o.GroupVersionKind().Version].schema, true, true)
		}
	case *apiextensionsv1.CustomResourceDefinition:
		apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(o)
	case *corev1.Secret:
		fill(&o.Type, corev1.SecretTypeOpaque)
		for key, value := range o.StringData {
			setKey(&o.Data, key, []byte(value))
		}
		o.StringData = nil
	case *corev1.Service:
		defaultService(&o.Spec)
	case *corev1.Namespace:
		if o.Name != "" {
			setKey(&o.Labels, corev1.LabelMetadataName, o.Name)
		}
	case *corev1.PersistentVolumeClaim:
		defaultClaim(o)
	case *corev1.PersistentVolume:
		fill(&o.Spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
		fillPointer(&o.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	case *rbacv1.RoleBinding:
		defaultBinding(&o.RoleRef, o.Subjects)
	case *rbacv1.ClusterRoleBinding:
		defaultBinding(&o.RoleRef, o.Subjects)
	case *networkingv1.NetworkPolicy:
		defaultNetworkPolicy(&o.Spec)
	case *storagev1.StorageClass:
		fillPointer(&o.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete)
		fillPointer(&o.VolumeBindingMode, storagev1.VolumeBindingImmediate)
	case *autoscalingv1.HorizontalPodAutoscaler:
		fillPointer(&o.Spec.MinReplicas, 1)
	case *autoscalingv2.HorizontalPodAutoscaler:
		fillPointer(&o.Spec.MinReplicas, 1)
		if len(o.Spec.Metrics) == 0 {
			o.Spec.Metrics = []autoscalingv2.MetricSpec{{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
				Name: corev1.ResourceCPU, Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(80))},
			}}}
		}
	case *schedulingv1.PriorityClass:
		fillPointer(&o.PreemptionPolicy, corev1.PreemptLowerPriority)
	default:
		defaultWebhooks(obj)
		defaultWorkload(obj)
	}
}

func defaultWorkload(obj object) {
	switch o := obj.(type) {
	case *appsv1.Deployment:
		fillPointer(&o.Spec.Replicas, 1)
		fillPointer(&o.Spec.RevisionHistoryLimit, 10)
		fillPointer(&o.Spec.ProgressDeadlineSeconds, 600)
		strategy := &o.Spec.Strategy
		if fill(&strategy.Type, appsv1.RollingUpdateDeploymentStrategyType); strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
			fillPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
			fillPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
			fillPointer(&strategy.RollingUpdate.MaxSurge, intstr.FromString("25%"))
		}
	case *appsv1.StatefulSet:
		defaultStatefulSet(&o.Spec)
	case *appsv1.DaemonSet:
		fillPointer(&o.Spec.RevisionHistoryLimit, 10)
		strategy := &o.Spec.UpdateStrategy
		if fill(&strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType); strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
			fillPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
			fillPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
			fillPointer(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
		}
	case *appsv1.ReplicaSet:
		fillPointer(&o.Spec.Replicas, 1)
	case *corev1.ReplicationController:
		fillPointer(&o.Spec.Replicas, 1)
	case *batchv1.Job:
		defaultJob(o)
	case *batchv1.CronJob:
		fill(&o.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
		fillPointer(&o.Spec.Suspend, false)
		fillPointer(&o.Spec.SuccessfulJobsHistoryLimit, 3)
		fillPointer(&o.Spec.FailedJobsHistoryLimit, 1)
	case *corev1.Pod:
		fillPointer(&o.Spec.EnableServiceLinks, true)
		defaultPod(&o.Spec)
		requestLimits(o.Spec.InitContainers)
		requestLimits(o.Spec.Containers)
	}
	if template, _ := templateOf(obj); template != nil {
		defaultPod(&template.Spec)
	}
}

// requestLimits has a limit stand for a missing request, in a Pod but not in a template.
func requestLimits(containers []corev1.Container) {
	for i := range containers {
		if r := &containers[i].Resources; len(r.Limits) > 0 {
			requests := maps.Clone(r.Limits)
			maps.Copy(requests, r.Requests)
			r.Requests = requests
		}
	}
}

func defaultStatefulSet(spec *appsv1.StatefulSetSpec) {
	fillPointer(&spec.Replicas, 1)
	fillPointer(&spec.RevisionHistoryLimit, 10)
	fill(&spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	strategy := &spec.UpdateStrategy
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		fillPointer(&strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if strategy.RollingUpdate != nil {
		fillPointer(&strategy.RollingUpdate.Partition, 0)
	}
	fillPointer(&spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	fill(&spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	fill(&spec.PersistentVolumeClaimRetentionPolicy.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	for i := range spec.VolumeClaimTemplates {
		spec.VolumeClaimTemplates[i].TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
		defaultClaim(&spec.VolumeClaimTemplates[i])
	}
}

func defaultJob(job *batchv1.Job) {
	spec := &job.Spec
	if spec.Parallelism == nil {
		fillPointer(&spec.Completions, 1)
	}
	fillPointer(&spec.Parallelism, 1)
	fillPointer(&spec.BackoffLimit, 6)
	fillPointer(&spec.CompletionMode, batchv1.NonIndexedCompletion)
	fillPointer(&spec.Suspend, false)
	fillPointer(&spec.ManualSelector, false)
	if spec.PodFailurePolicy != nil {
		fillPointer(&spec.PodReplacementPolicy, batchv1.Failed)
	}
	fillPointer(&spec.PodReplacementPolicy, batchv1.TerminatingOrFailed)
	if len(job.Labels) == 0 {
		job.Labels = spec.Template.Labels
	}
}

func defaultClaim(claim *corev1.PersistentVolumeClaim) {
	fillPointer(&claim.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	fill(&claim.Status.Phase, corev1.ClaimPending)
}

func defaultPod(spec *corev1.PodSpec) {
	fill(&spec.RestartPolicy, corev1.RestartPolicyAlways)
	fill(&spec.DNSPolicy, corev1.DNSClusterFirst)
	fill(&spec.SchedulerName, corev1.DefaultSchedulerName)
	fillPointer(&spec.SecurityContext, corev1.PodSecurityContext{})
	fillPointer(&spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	fill(&spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			defaultContainer(&containers[i])
		}
	}
	const mode = 0o644
	for i := range spec.Volumes {
		switch v := &spec.Volumes[i].VolumeSource; {
		case *v == corev1.VolumeSource{}:
			v.EmptyDir = &corev1.EmptyDirVolumeSource{}
		case v.ConfigMap != nil:
			fillPointer(&v.ConfigMap.DefaultMode, mode)
		case v.Secret != nil:
			fillPointer(&v.Secret.DefaultMode, mode)
		case v.Projected != nil:
			fillPointer(&v.Projected.DefaultMode, mode)
		case v.DownwardAPI != nil:
			fillPointer(&v.DownwardAPI.DefaultMode, mode)
		case v.HostPath != nil:
			fillPointer(&v.HostPath.Type, corev1.HostPathUnset)
		}
	}
}

func defaultContainer(c *corev1.Container) {
	name := c.Image[strings.LastIndex(c.Image, "/")+1:]
	if c.Image != "" && (!strings.Contains(name, ":") || strings.HasSuffix(name, ":latest")) {
		fill(&c.ImagePullPolicy, corev1.PullAlways)
	}
	fill(&c.ImagePullPolicy, corev1.PullIfNotPresent)
	fill(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	fill(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	for i := range c.Ports {
		fill(&c.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, env := range c.Env {
		if env.ValueFrom != nil && env.ValueFrom.FieldRef != nil {
			fill(&env.ValueFrom.FieldRef.APIVersion, "v1")
		}
	}
	for _, probe := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe} {
		if probe == nil {
			continue
		}
		fill(&probe.TimeoutSeconds, 1)
		fill(&probe.PeriodSeconds, 10)
		fill(&probe.SuccessThreshold, 1)
		fill(&probe.FailureThreshold, 3)
		if probe.HTTPGet != nil {
			fill(&probe.HTTPGet.Path, "/")
			fill(&probe.HTTPGet.Scheme, corev1.URISchemeHTTP)
		}
	}
}

func defaultService(spec *corev1.ServiceSpec) {
	fill(&spec.Type, corev1.ServiceTypeClusterIP)
	fill(&spec.SessionAffinity, corev1.ServiceAffinityNone)
	for i := range spec.Ports {
		fill(&spec.Ports[i].Protocol, corev1.ProtocolTCP)
		fill(&spec.Ports[i].TargetPort, intstr.FromInt32(spec.Ports[i].Port))
	}
	if spec.Type != corev1.ServiceTypeExternalName {
		fillPointer(&spec.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster)
	}
	if hasNodePorts(spec) {
		fill(&spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if spec.Type == corev1.ServiceTypeLoadBalancer {
		fillPointer(&spec.AllocateLoadBalancerNodePorts, true)
	}
}

func defaultBinding(role *rbacv1.RoleRef, subjects []rbacv1.Subject) {
	fill(&role.APIGroup, rbacv1.GroupName)
	for i, subject := range subjects {
		if subject.Kind != rbacv1.ServiceAccountKind {
			fill(&subjects[i].APIGroup, rbacv1.GroupName)
		}
	}
}

func defaultNetworkPolicy(spec *networkingv1.NetworkPolicySpec) {
	if len(spec.PolicyTypes) == 0 {
		spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
		if len(spec.Egress) > 0 {
			spec.PolicyTypes = append(spec.PolicyTypes, networkingv1.PolicyTypeEgress)
		}
	}
	ports := func(ports []networkingv1.NetworkPolicyPort) {
		for i := range ports {
			fillPointer(&ports[i].Protocol, corev1.ProtocolTCP)
		}
	}
	for _, rule := range spec.Ingress {
		ports(rule.Ports)
	}
	for _, rule := range spec.Egress {
		ports(rule.Ports)
	}
}

func defaultWebhooks(obj object) {
	target := func(client admissionv1.WebhookClientConfig, rules []admissionv1.RuleWithOperations, selectors ...**metav1.LabelSelector) {
		if client.Service != nil {
			fillPointer(&client.Service.Port, 443)
		}
		for i := range rules {
			fillPointer(&rules[i].Scope, admissionv1.AllScopes)
		}
		for _, selector := range selectors {
			fillPointer(selector, metav1.LabelSelector{})
		}
	}
	switch o := obj.(type) {
	case *admissionv1.ValidatingWebhookConfiguration:
		for i := range o.Webhooks {
			hook := &o.Webhooks[i]
			fillPointer(&hook.FailurePolicy, admissionv1.Fail)
			fillPointer(&hook.MatchPolicy, admissionv1.Equivalent)
			fillPointer(&hook.TimeoutSeconds, 10)
			target(hook.ClientConfig, hook.Rules, &hook.NamespaceSelector, &hook.ObjectSelector)
		}
	case *admissionv1.MutatingWebhookConfiguration:
		for i := range o.Webhooks {
			hook := &o.Webhooks[i]
			fillPointer(&hook.FailurePolicy, admissionv1.Fail)
			fillPointer(&hook.MatchPolicy, admissionv1.Equivalent)
			fillPointer(&hook.TimeoutSeconds, 10)
			fillPointer(&hook.ReinvocationPolicy, admissionv1.NeverReinvocationPolicy)
			target(hook.ClientConfig, hook.Rules, &hook.NamespaceSelector, &hook.ObjectSelector)
		}
	}
}

// templateOf returns a workload's Pod template and, where it must match the
// template, its selector.
func templateOf(obj object) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
	switch o := obj.(type) {
	case *appsv1.Deployment:
		return &o.Spec.Template, o.Spec.Selector
	case *appsv1.StatefulSet:
		return &o.Spec.Template, o.Spec.Selector
	case *appsv1.DaemonSet:
		return &o.Spec.Template, o.Spec.Selector
	case *appsv1.ReplicaSet:
		return &o.Spec.Template, o.Spec.Selector
	case *batchv1.Job:
		return &o.Spec.Template, o.Spec.Selector
	case *batchv1.CronJob:
		return &o.Spec.JobTemplate.Spec.Template, nil
	}
	return nil, nil
}
