package readiness

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
)

// Contended returns what an old workload holds that the unready workloads need:
// whether there is such a host port, and which claims.
func Contended(old *unstructured.Unstructured, unready []*unstructured.Unstructured) (hostPort bool, claims []bundle.Key) {
	ports := hostPorts(old)
	for _, obj := range unready {
		hostPort = hostPort || slices.ContainsFunc(hostPorts(obj), func(port string) bool { return slices.Contains(ports, port) })
		for _, claim := range claimsOf(obj) {
			if workload.Names(old, claim) {
				claims = append(claims, claim)
			}
		}
	}
	return hostPort, claims
}

// NeedsExclusive reports whether a workload's pods use a host port or a claim.
func NeedsExclusive(obj *unstructured.Unstructured) bool {
	return len(hostPorts(obj)) > 0 || len(claimsOf(obj)) > 0
}

// Shareable reports whether a claim can serve two nodes at once.
func Shareable(claim *unstructured.Unstructured) bool {
	modes, _, _ := unstructured.NestedStringSlice(claim.Object, "spec", "accessModes")
	return slices.Contains(modes, "ReadWriteMany") || slices.Contains(modes, "ReadOnlyMany")
}

func hostPorts(obj *unstructured.Unstructured) (ports []string) {
	spec := workload.PodSpec(obj)
	for _, container := range workload.Containers(spec) {
		for _, port := range object.Items(container, "ports") {
			number := port["hostPort"]
			if number == nil && spec["hostNetwork"] == true {
				number = port["containerPort"]
			}
			if number != nil {
				ports = append(ports, fmt.Sprintf("%v/%v", number, port["protocol"]))
			}
		}
	}
	return ports
}

func claimsOf(obj *unstructured.Unstructured) (claims []bundle.Key) {
	for _, ref := range workload.References(obj) {
		if ref.Kind == "PersistentVolumeClaim" {
			claims = append(claims, ref.Key)
		}
	}
	return claims
}
