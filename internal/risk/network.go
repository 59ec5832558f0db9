package risk

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

const gatewayGroup = "gateway.networking.k8s.io"

// addressAnnotation matches the annotations by which providers fix a load
// balancer's address, or choose the network that it comes from.
var addressAnnotation = regexp.MustCompile(`(?i)(load-?balancer-?(ips?|ipv[46]|ip-addresses|private-ipv4-addresses|eip-allocations|id|name|internal|scheme|type)` +
	`|(metallb|lbipam|lb-ipam).*/(ips|address-pool)|azure-pip-name)$`)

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

// asksFor reports whether a planned Service or Gateway asks for an address, in
// its spec or by an annotation.
func (o Objects) asksFor(address string) bool {
	for key, obj := range o {
		if (object.IsCore(key, "Service") || isLoadBalancer(key, obj)) && slices.Contains(fixedAddresses(obj), address) {
			return true
		}
		for name, value := range obj.GetAnnotations() {
			if isLoadBalancer(key, obj) && addressAnnotation.MatchString(name) && slices.Contains(strings.Split(value, ","), address) {
				return true
			}
		}
	}
	return false
}

// releasedAddresses finds the load balancers and fixed addresses that are given up.
func releasedAddresses(c Change) (losses []Loss) {
	for key, live := range c.Live.sorted() {
		if !object.IsCore(key, "Service") && !isLoadBalancer(key, live) || c.Retained[key] || c.Planned[key] == live {
			continue
		}
		if how, value := c.addressChange(key); how != "" {
			loss := lossf(safety.RiskAddress, key, "", "%s", how)
			loss.Value = value
			losses = append(losses, loss)
		}
	}
	return losses
}

// addressChange says how an object loses its address, and which value goes.
func (c Change) addressChange(key bundle.Key) (how, value string) {
	live, planned := c.Live[key], c.Planned[key]
	fixed := fixedAddresses(live)
	lost := slices.DeleteFunc(slices.Clone(fixed), c.Planned.asksFor)
	if isLoadBalancer(key, live) && (len(fixed) == 0 || len(lost) > 0) {
		switch {
		case planned == nil:
			return "is dropped, which releases its load balancer", "LoadBalancer"
		case !isLoadBalancer(key, planned):
			return fmt.Sprintf("becomes a %s, which releases its load balancer", serviceType(planned)), "LoadBalancer"
		case c.Recreated[key]:
			return "is recreated, which releases its load balancer", ""
		}
	}
	if len(lost) > 0 {
		return "loses its address " + lost[0], lost[0]
	}
	if planned == nil || !isLoadBalancer(key, live) {
		return "", ""
	}
	before, after := live.GetAnnotations(), planned.GetAnnotations()
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if old := before[name]; addressAnnotation.MatchString(name) && old != after[name] && old != "" && old != "false" && !c.Planned.asksFor(old) {
			return fmt.Sprintf("loses or changes the annotation %s, which decides its address", name), old
		}
	}
	return "", ""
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

// droppedHosts finds the hosts that the release stops serving, or serves without TLS.
func droppedHosts(c Change) (losses []Loss) {
	var served, plain []string
	for key, planned := range c.Planned {
		hosts, secure := hostsOf(key, planned)
		served = append(served, hosts...)
		// The TLS of a Gateway's routes is the Gateway's.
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
			if !slices.Contains(served, host) {
				losses = append(losses, lossf(safety.RiskRoute, key, host, "stops serving host %s", host))
			} else if slices.Contains(secure, host) && slices.Contains(plain, host) {
				losses = append(losses, lossf(safety.RiskRoute, key, host, "serves host %s without TLS", host))
			}
		}
	}
	return losses
}

// exposedPorts returns the ports of a Service that are reached from outside the cluster.
func exposedPorts(obj *unstructured.Unstructured) (ports []string) {
	if obj != nil && (serviceType(obj) == "LoadBalancer" || serviceType(obj) == "NodePort") {
		for _, port := range object.Items(obj.Object, "spec", "ports") {
			ports = append(ports, fmt.Sprintf("%v/%s", port["port"], cmp.Or(object.Text(port, "protocol"), "TCP")))
		}
	}
	return ports
}

// droppedPorts finds the ports that a Service stops exposing.
func droppedPorts(c Change) (losses []Loss) {
	for key, live := range c.Live.sorted() {
		if !object.IsCore(key, "Service") || c.Retained[key] {
			continue
		}
		after := exposedPorts(c.Planned[key])
		if len(after) == 0 && isLoadBalancer(key, live) {
			continue // releasedAddresses has said so
		}
		for _, port := range exposedPorts(live) {
			if !slices.Contains(after, port) {
				losses = append(losses, lossf(safety.RiskRoute, key, port, "stops exposing port %s", port))
			}
		}
	}
	return losses
}

// emptiedSelectors finds the Services that select some of the release's pods, and would select none.
func emptiedSelectors(c Change) (losses []Loss) {
	for key, live := range c.Live.sorted() {
		planned := c.Planned[key]
		if object.IsCore(key, "Service") && planned != nil && child(planned.Object, "spec", "selector") != nil &&
			c.Live.selects(live) && !c.Planned.selects(planned) {
			losses = append(losses, lossf(safety.RiskRoute, key, "selector", "selects none of the release's pods any more"))
		}
	}
	return losses
}

func (o Objects) selects(service *unstructured.Unstructured) bool {
	selector := child(service.Object, "spec", "selector")
	for key, obj := range o {
		if len(selector) == 0 || key.Namespace != service.GetNamespace() || workload.PodSpec(obj) == nil {
			continue
		}
		labels := child(obj.Object, "spec", "template", "metadata", "labels")
		if key.Kind == "Pod" {
			labels = child(obj.Object, "metadata", "labels")
		}
		if !slices.ContainsFunc(slices.Collect(maps.Keys(selector)), func(name string) bool { return !valuetree.Equal(labels[name], selector[name]) }) {
			return true
		}
	}
	return false
}
