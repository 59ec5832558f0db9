package risk

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

const gatewayGroup = "gateway.networking.k8s.io"

var (
	// balancerAnnotation matches the annotations by which providers fix a load
	// balancer's address, or choose the network that it comes from.
	balancerAnnotation = regexp.MustCompile(`(?i)(load-?balancer-?(ips?|ipv[46]|ip-addresses|eip-allocations|id|name|internal|internal-subnet|subnet|scheme|type)` +
		`|(metallb|lbipam|lb-ipam).*/(ips|address-pool)|azure-(pip|dns-label)-name|elb\.id)$`)
	// ingressAnnotation matches such annotations on an Ingress that gets a load
	// balancer of its own.
	ingressAnnotation = regexp.MustCompile(`static-ip-name$|^alb\.ingress\.kubernetes\.io/(scheme|group\.name|load-balancer-name)$`)
)

// decidesAddress reports whether an annotation of an object affects its address.
func decidesAddress(key bundle.Key, obj *unstructured.Unstructured, name, value string) bool {
	first, _, _ := strings.Cut(value, ",")
	_, err := netip.ParseAddr(first)
	switch {
	case value == "", value == "false":
		return false
	case key.Kind == "Ingress":
		return ingressAnnotation.MatchString(name)
	}
	return isLoadBalancer(key, obj) && (err == nil || balancerAnnotation.MatchString(name))
}

func serviceType(obj *unstructured.Unstructured) string {
	return cmp.Or(object.Text(obj.Object, "spec", "type"), "ClusterIP")
}

func isLoadBalancer(key bundle.Key, obj *unstructured.Unstructured) bool {
	return object.IsCore(key, "Service") && serviceType(obj) == "LoadBalancer" || key.Group == gatewayGroup && key.Kind == "Gateway"
}

// fixedAddresses returns the addresses that a Service or Gateway asks for.
func fixedAddresses(obj *unstructured.Unstructured) []string {
	addresses := texts(object.Field(obj.Object, "spec", "externalIPs"))
	if ip := object.Text(obj.Object, "spec", "loadBalancerIP"); ip != "" && serviceType(obj) == "LoadBalancer" {
		addresses = append(addresses, ip)
	}
	for _, address := range object.Items(obj.Object, "spec", "addresses") {
		addresses = append(addresses, object.Text(address, "value"))
	}
	return addresses
}

// asksFor reports whether some load balancer or Service asks for an IP address,
// in its spec or by an annotation.
func (o Objects) asksFor(address string) bool {
	for key, obj := range o {
		if (object.IsCore(key, "Service") || isLoadBalancer(key, obj)) && slices.Contains(fixedAddresses(obj), address) {
			return true
		}
		for name, value := range obj.GetAnnotations() {
			if isLoadBalancer(key, obj) && balancerAnnotation.MatchString(name) && slices.Contains(strings.Split(value, ","), address) {
				return true
			}
		}
	}
	return false
}

// releasedAddresses finds the load balancers and fixed addresses that are given
// up. Each loss has its own subject, so that each is traced separately. Otherwise
// an address or annotation that the provider wrote, and that no render has, would
// hide the cause of another loss.
func releasedAddresses(c Change) (losses []Loss) {
	for key, live := range c.Live.sorted() {
		if !object.IsCore(key, "Service") && !isLoadBalancer(key, live) && key.Kind != "Ingress" || c.Retained[key] || c.Planned[key] == live {
			continue
		}
		fixed := fixedAddresses(live)
		lost := slices.DeleteFunc(slices.Clone(fixed), c.Planned.asksFor)
		if loss, released := c.releasedBalancer(key); released {
			// Its successor gets the address, but only after a gap, and if the provider has kept it.
			loss.Routine = len(fixed) > 0 && len(lost) == 0
			losses = append(losses, loss)
			continue
		}
		for _, address := range lost {
			losses = append(losses, lossf(safety.RiskAddress, key, address, "loses its address %s", address))
		}
		if c.Planned[key] != nil {
			losses = append(losses, c.changedAnnotations(key)...)
		}
	}
	return losses
}

func (c Change) releasedBalancer(key bundle.Key) (loss Loss, released bool) {
	switch planned := c.Planned[key]; {
	case !isLoadBalancer(key, c.Live[key]):
		return Loss{}, false
	case planned == nil:
		loss = lossf(safety.RiskAddress, key, "", "is dropped, which releases its load balancer")
	case !isLoadBalancer(key, planned):
		loss = lossf(safety.RiskAddress, key, "", "becomes a %s, which releases its load balancer", serviceType(planned))
	default:
		return lossf(safety.RiskAddress, key, "", "is recreated, which releases its load balancer"), c.Recreated[key]
	}
	loss.Value = "LoadBalancer"
	return loss, true
}

// changedAnnotations finds the annotations that decide an object's address, and
// that are removed or changed.
func (c Change) changedAnnotations(key bundle.Key) (losses []Loss) {
	after := c.Planned[key].GetAnnotations()
	for name, old := range c.Live[key].GetAnnotations() {
		if old == after[name] || !decidesAddress(key, c.Live[key], name, old) {
			continue
		}
		// A provider may rename its annotation, and an address may move to the spec or to another Service.
		_, err := netip.ParseAddr(old)
		renamed := slices.ContainsFunc(slices.Collect(maps.Keys(after)), func(other string) bool {
			return after[other] == old && decidesAddress(key, c.Planned[key], other, old) && c.Live[key].GetAnnotations()[other] != old
		})
		if !renamed && (err != nil || !c.Planned.asksFor(old)) {
			loss := lossf(safety.RiskAddress, key, name, "loses or changes the annotation %s, which decides its address", name)
			loss.Value = old
			losses = append(losses, loss)
		}
	}
	return losses
}

// hostsOf returns the hosts that an Ingress or a route serves, and those of them that have TLS.
func hostsOf(key bundle.Key, obj *unstructured.Unstructured) (hosts, secure []string) {
	switch {
	case key.Kind == "Ingress":
		for _, rule := range object.Items(obj.Object, "spec", "rules") {
			hosts = append(hosts, cmp.Or(object.Text(rule, "host"), "*"))
		}
		for _, tls := range object.Items(obj.Object, "spec", "tls") {
			secure = append(secure, texts(tls["hosts"])...)
		}
	case key.Group == gatewayGroup && strings.HasSuffix(key.Kind, "Route"):
		if hosts = texts(object.Field(obj.Object, "spec", "hostnames")); hosts == nil {
			hosts = []string{"*"}
		}
	case key.Group == "route.openshift.io":
		if host := object.Text(obj.Object, "spec", "host"); host != "" {
			if hosts = []string{host}; object.Field(obj.Object, "spec", "tls") != nil {
				secure = hosts
			}
		}
	}
	return hosts, secure
}

// certifiedHosts returns the hosts for which an Ingress names a certificate. The
// others that have TLS get the controller's default one.
func certifiedHosts(obj *unstructured.Unstructured) (hosts []string) {
	for _, tls := range object.Items(obj.Object, "spec", "tls") {
		if object.Text(tls, "secretName") != "" {
			hosts = append(hosts, texts(tls["hosts"])...)
		}
	}
	return hosts
}

// droppedHosts finds the hosts that the release stops serving, or serves without TLS or their certificate.
func droppedHosts(c Change) (losses []Loss) {
	var served, plain, certified []string
	for key, planned := range c.Planned {
		hosts, secure := hostsOf(key, planned)
		served, certified = append(served, hosts...), append(certified, certifiedHosts(planned)...)
		// A route's TLS is configured on its Gateway.
		if key.Group != gatewayGroup {
			plain = append(plain, slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return slices.Contains(secure, host) })...)
		}
	}
	for key, live := range c.Live.sorted() {
		if c.Retained[key] || live == c.Planned[key] {
			continue
		}
		hosts, secure := hostsOf(key, live)
		for _, host := range hosts {
			switch {
			case !slices.Contains(served, host):
				losses = append(losses, lossf(safety.RiskRoute, key, host, "stops serving host %s", host))
			case slices.Contains(secure, host) && slices.Contains(plain, host):
				losses = append(losses, lossf(safety.RiskRoute, key, host, "serves host %s without TLS", host))
			case c.Planned[key] != nil && slices.Contains(certifiedHosts(live), host) && !slices.Contains(certified, host):
				losses = append(losses, lossf(safety.RiskRoute, key, host, "no longer names a certificate for host %s", host))
			}
		}
	}
	return losses
}

// exposedPorts maps the ports of a Service that are reached from outside the
// cluster to the node ports that clients use, or to 0.
func exposedPorts(obj *unstructured.Unstructured) map[string]int64 {
	ports := map[string]int64{}
	if obj != nil && (serviceType(obj) == "LoadBalancer" || serviceType(obj) == "NodePort") {
		for _, port := range object.Items(obj.Object, "spec", "ports") {
			var nodePort int64
			if serviceType(obj) == "NodePort" {
				nodePort, _ = number(port["nodePort"])
			}
			ports[fmt.Sprintf("%v/%s", port["port"], cmp.Or(object.Text(port, "protocol"), "TCP"))] = nodePort
		}
	}
	return ports
}

// droppedPorts finds the ports that a Service stops exposing, or moves on the nodes.
func droppedPorts(c Change) (losses []Loss) {
	for key, live := range c.Live.sorted() {
		if !object.IsCore(key, "Service") || c.Retained[key] {
			continue
		}
		after := exposedPorts(c.Planned[key])
		if len(after) == 0 && isLoadBalancer(key, live) {
			continue // releasedAddresses reports it
		}
		for port, from := range exposedPorts(live) {
			if to, kept := after[port]; !kept {
				losses = append(losses, lossf(safety.RiskRoute, key, port, "stops exposing port %s", port))
			} else if from != 0 && to != 0 && from != to {
				losses = append(losses, lossf(safety.RiskRoute, key, port, "moves port %s from node port %d to %d", port, from, to))
			}
		}
	}
	return losses
}
