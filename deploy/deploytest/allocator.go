package deploytest

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func hasNodePorts(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || spec.Type == corev1.ServiceTypeLoadBalancer
}

const firstNodePort, nodePorts = 30000, 2768

// An allocator gives the Service of a write its cluster IP and node ports.
type allocator struct{ *write }

func (a allocator) completeService(service *corev1.Service) field.ErrorList {
	spec, old := &service.Spec, &corev1.ServiceSpec{}
	if live, ok := a.live.(*corev1.Service); ok {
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
	} else if err := a.allocateIP(spec, old); err != nil {
		return field.ErrorList{err}
	}
	return a.allocatePorts(spec, old)
}

func (a allocator) taken(address string) bool {
	holder, ok := a.allocated[address]
	return ok && holder != a.ref.Key
}

func (a allocator) random() int {
	b := a.entropy(a.ref.Key, "address")
	return int(binary.BigEndian.Uint32(b[:]) >> 2)
}

func (a allocator) allocateIP(spec, old *corev1.ServiceSpec) *field.Error {
	path := field.NewPath("spec", "clusterIPs")
	fill(&spec.ClusterIP, old.ClusterIP)
	switch {
	case old.ClusterIP != "" && spec.ClusterIP != old.ClusterIP:
		return field.Invalid(path.Index(0), []string{spec.ClusterIP}, "may not change once set")
	case a.taken(spec.ClusterIP):
		return field.Invalid(path, []string{spec.ClusterIP}, fmt.Sprintf("failed to allocate IP %s: provided IP is already allocated", spec.ClusterIP))
	case spec.ClusterIP == "":
		for n := a.random(); spec.ClusterIP == "" || a.taken(spec.ClusterIP); n++ {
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

func (a allocator) allocatePorts(spec, old *corev1.ServiceSpec) field.ErrorList {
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
		if err := a.allocatePort(spec, &port.NodePort, path); err != nil {
			return err
		}
	}
	if spec.Type != corev1.ServiceTypeLoadBalancer || spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal {
		spec.HealthCheckNodePort = 0
		return nil
	}
	fill(&spec.HealthCheckNodePort, old.HealthCheckNodePort)
	return a.allocatePort(spec, &spec.HealthCheckNodePort, field.NewPath("spec", "healthCheckNodePort"))
}

func uses(spec *corev1.ServiceSpec, number int32) bool {
	return slices.ContainsFunc(spec.Ports, func(p corev1.ServicePort) bool { return p.NodePort == number })
}

// allocatePort chooses a node port if it is zero, and checks it.
func (a allocator) allocatePort(spec *corev1.ServiceSpec, port *int32, path *field.Path) field.ErrorList {
	// Like the server, keep the lowest ports for those who ask for them.
	const reserved = 86
	for n, start := 0, a.random(); *port == 0 && n < nodePorts-reserved; n++ {
		if number := firstNodePort + reserved + (start+n)%(nodePorts-reserved); !a.taken(strconv.Itoa(number)) && !uses(spec, int32(number)) {
			*port = int32(number)
		}
	}
	switch {
	case *port == 0:
		return field.ErrorList{field.Invalid(path, *port, "range is full")}
	case *port < firstNodePort || *port >= firstNodePort+nodePorts:
		return field.ErrorList{field.Invalid(path, *port, "provided port is not in the valid range. The range of valid ports is 30000-32767")}
	case a.taken(strconv.Itoa(int(*port))):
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
