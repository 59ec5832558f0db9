package deploytest

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// complete sets the fields that the server chooses. No manager owns them.
func (w *write) complete(obj object) field.ErrorList {
	switch o := obj.(type) {
	case *corev1.Service:
		return w.completeService(o)
	case *corev1.Namespace:
		setKey(&o.Labels, corev1.LabelMetadataName, o.Name)
		o.Spec.Finalizers = []corev1.FinalizerName{corev1.FinalizerKubernetes}
		fill(&o.Status.Phase, corev1.NamespaceActive)
	case *corev1.PersistentVolumeClaim:
		fill(&o.Status.Phase, corev1.ClaimPending)
		if w.old == nil && !slices.Contains(o.Finalizers, claimFinalizer) {
			o.Finalizers = append(o.Finalizers, claimFinalizer)
		}
	case *corev1.Pod:
		completePod(o)
	case *appsv1.DaemonSet:
		generation := 1
		if old, ok := w.live.(*appsv1.DaemonSet); ok {
			if generation, _ = strconv.Atoi(old.Annotations[appsv1.DeprecatedTemplateGeneration]); !equality.Semantic.DeepEqual(old.Spec.Template, o.Spec.Template) {
				generation++
			}
		}
		setKey(&o.Annotations, appsv1.DeprecatedTemplateGeneration, strconv.Itoa(generation))
	case *batchv1.Job:
		if w.old == nil && !*o.Spec.ManualSelector {
			for _, prefix := range []string{"", "batch.kubernetes.io/"} {
				setKey(&o.Spec.Template.Labels, prefix+"job-name", o.Name)
				setKey(&o.Spec.Template.Labels, prefix+"controller-uid", string(o.UID))
			}
			o.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{batchv1.ControllerUidLabel: string(o.UID)}}
			if len(o.Labels) == 0 {
				o.Labels = o.Spec.Template.Labels
			}
		}
	case *apiextensionsv1.CustomResourceDefinition:
		for _, version := range o.Spec.Versions {
			if version.Storage && !slices.Contains(o.Status.StoredVersions, version.Name) {
				o.Status.StoredVersions = append(slices.Clip(o.Status.StoredVersions), version.Name)
			}
		}
	}
	return nil
}

// completePod does what the server's own admission does to a Pod.
func completePod(pod *corev1.Pod) {
	fill(&pod.Status.Phase, corev1.PodPending)
	fillPointer(&pod.Spec.Priority, 0)
	fillPointer(&pod.Spec.PreemptionPolicy, corev1.PreemptLowerPriority)
	for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		if !slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
			return (t.Key == taint || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
		}) {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
				Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
			})
		}
	}
}

func hasNodePorts(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || spec.Type == corev1.ServiceTypeLoadBalancer
}

const firstNodePort, nodePorts = 30000, 2768

func (w *write) completeService(service *corev1.Service) field.ErrorList {
	spec, old := &service.Spec, &corev1.ServiceSpec{}
	if live, ok := w.live.(*corev1.Service); ok {
		old = &live.Spec
	}
	if !hasNodePorts(spec) && spec.ExternalTrafficPolicy == old.ExternalTrafficPolicy && len(spec.ExternalIPs) == 0 {
		spec.ExternalTrafficPolicy = ""
	}
	if spec.Type != corev1.ServiceTypeLoadBalancer && old.Type == corev1.ServiceTypeLoadBalancer {
		spec.AllocateLoadBalancerNodePorts = nil
	}
	if spec.Type == corev1.ServiceTypeExternalName {
		if spec.ClusterIP == old.ClusterIP {
			spec.ClusterIP, spec.ClusterIPs, spec.IPFamilies, spec.IPFamilyPolicy, spec.InternalTrafficPolicy = "", nil, nil, nil, nil
		}
	} else if err := w.allocateIP(spec, old); err != nil {
		return field.ErrorList{err}
	}
	return w.allocatePorts(spec, old)
}

func (w *write) taken(address string) bool {
	holder, ok := w.allocated[address]
	return ok && holder != w.ref.Key
}

func (w *write) random() int {
	b := w.entropy(w.ref.Key, "address")
	return int(binary.BigEndian.Uint32(b[:]) >> 2)
}

func (w *write) allocateIP(spec, old *corev1.ServiceSpec) *field.Error {
	path := field.NewPath("spec", "clusterIPs")
	fill(&spec.ClusterIP, old.ClusterIP)
	switch {
	case old.ClusterIP != "" && spec.ClusterIP != old.ClusterIP:
		return field.Invalid(path.Index(0), []string{spec.ClusterIP}, "may not change once set")
	case w.taken(spec.ClusterIP):
		return field.Invalid(path, []string{spec.ClusterIP}, fmt.Sprintf("failed to allocate IP %s: provided IP is already allocated", spec.ClusterIP))
	case spec.ClusterIP == "":
		for n := w.random(); spec.ClusterIP == "" || w.taken(spec.ClusterIP); n++ {
			spec.ClusterIP = fmt.Sprintf("10.%d.%d.%d", 96+n>>16&15, n>>8&255, n&255)
		}
	}
	spec.ClusterIPs = []string{spec.ClusterIP}
	if len(spec.IPFamilies) == 0 {
		spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}
	}
	fillPointer(&spec.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack)
	return nil
}

func (w *write) allocatePorts(spec, old *corev1.ServiceSpec) field.ErrorList {
	for i := range spec.Ports {
		port, path := &spec.Ports[i], field.NewPath("spec", "ports").Index(i).Child("nodePort")
		if !hasNodePorts(spec) {
			if port.NodePort != 0 && !uses(old, port.NodePort) {
				return field.ErrorList{field.Forbidden(path, fmt.Sprintf("may not be used when `type` is '%s'", spec.Type))}
			}
			port.NodePort = 0
			continue
		}
		for _, previous := range old.Ports {
			if previous.Name == port.Name && !uses(spec, previous.NodePort) {
				fill(&port.NodePort, previous.NodePort)
			}
		}
		if port.NodePort == 0 && spec.AllocateLoadBalancerNodePorts != nil && !*spec.AllocateLoadBalancerNodePorts {
			continue
		}
		if err := w.allocatePort(spec, &port.NodePort, path); err != nil {
			return err
		}
	}
	if spec.Type != corev1.ServiceTypeLoadBalancer || spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal {
		spec.HealthCheckNodePort = 0
		return nil
	}
	fill(&spec.HealthCheckNodePort, old.HealthCheckNodePort)
	return w.allocatePort(spec, &spec.HealthCheckNodePort, field.NewPath("spec", "healthCheckNodePort"))
}

func uses(spec *corev1.ServiceSpec, number int32) bool {
	return slices.ContainsFunc(spec.Ports, func(p corev1.ServicePort) bool { return p.NodePort == number })
}

// allocatePort chooses a node port if it is zero, and checks it.
func (w *write) allocatePort(spec *corev1.ServiceSpec, port *int32, path *field.Path) field.ErrorList {
	// Like the server, keep the lowest ports for those who ask for them.
	const reserved = 86
	for n, start := 0, w.random(); *port == 0 && n < nodePorts-reserved; n++ {
		if number := firstNodePort + reserved + (start+n)%(nodePorts-reserved); !w.taken(strconv.Itoa(number)) && !uses(spec, int32(number)) {
			*port = int32(number)
		}
	}
	switch {
	case *port == 0:
		return field.ErrorList{field.Invalid(path, *port, "range is full")}
	case *port < firstNodePort || *port >= firstNodePort+nodePorts:
		return field.ErrorList{field.Invalid(path, *port, "provided port is not in the valid range. The range of valid ports is 30000-32767")}
	case w.taken(strconv.Itoa(int(*port))):
		return field.ErrorList{field.Invalid(path, *port, "provided port is already allocated")}
	}
	return nil
}

// addresses returns the cluster IP and node ports that obj holds.
func addresses(obj *stored) (held []string) {
	if obj.key.GroupKind() != serviceKind {
		return nil
	}
	if ip, ok := at(obj.Object, "spec", "clusterIP").(string); ok && ip != corev1.ClusterIPNone {
		held = append(held, ip)
	}
	if number, ok := at(obj.Object, "spec", "healthCheckNodePort").(int64); ok {
		held = append(held, strconv.FormatInt(number, 10))
	}
	ports, _ := at(obj.Object, "spec", "ports").([]any)
	for _, port := range ports {
		if number, ok := at(port, "nodePort").(int64); ok {
			held = append(held, strconv.FormatInt(number, 10))
		}
	}
	return held
}
