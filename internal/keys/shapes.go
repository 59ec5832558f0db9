package keys

import (
	"reflect"
	"slices"
	"strings"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/safehelm/safehelm/internal/spelling"
)

// By convention, charts name a map after the Kubernetes field that they copy it
// into. The templates say nothing of its inside, but Kubernetes does.

// foreign reports whether Kubernetes has no place for key in the free-form map
// v, judging by the name that the map stands under.
func foreign(v view, holder, key string, value any) bool {
	holder = spelling.Fold(holder)
	if strings.HasSuffix(holder, "annotations") || strings.HasSuffix(holder, "labels") || holder == "nodeselector" {
		return kindOf(value)&(kindMap|kindList) != 0
	}
	types := typesFor(holder)
	// Charts add a switch of their own, and omit it from the copy.
	outside := func(name string) bool { return name != "enabled" && !hasField(types, name) }
	// A chart with other keys there means something else by the name.
	return len(types) > 0 && outside(key) && !slices.ContainsFunc(v.names(), outside)
}

// mayDescribeAPod reports whether key could be right in the map even though the
// chart has it further out too, as a sidecar has resources of its own.
func mayDescribeAPod(holder, key string) bool {
	words := stems(holder)
	others := []string{"config", "env", "var", "arg", "flag", "label", "annotation", "selector"}
	if len(words) > 0 && slices.Contains(others, words[len(words)-1]) {
		return false
	}
	parts := []reflect.Type{reflect.TypeFor[core.Container](), reflect.TypeFor[core.PodSpec](), reflect.TypeFor[meta.ObjectMeta]()}
	return hasField(parts, key)
}

func typesFor(holder string) []reflect.Type {
	switch {
	case strings.HasSuffix(holder, "securitycontext"):
		return []reflect.Type{reflect.TypeFor[core.SecurityContext](), reflect.TypeFor[core.PodSecurityContext]()}
	case strings.HasSuffix(holder, "probe"):
		return []reflect.Type{reflect.TypeFor[core.Probe](), reflect.TypeFor[core.ProbeHandler]()}
	case holder == "resources":
		return []reflect.Type{reflect.TypeFor[core.ResourceRequirements]()}
	case holder == "affinity":
		return []reflect.Type{reflect.TypeFor[core.Affinity]()}
	case holder == "lifecycle":
		return []reflect.Type{reflect.TypeFor[core.Lifecycle]()}
	case holder == "dnsconfig":
		return []reflect.Type{reflect.TypeFor[core.PodDNSConfig]()}
	case holder == "strategy" || holder == "updatestrategy" || holder == "deploymentstrategy":
		return []reflect.Type{reflect.TypeFor[apps.DeploymentStrategy]()}
	}
	return nil
}

func hasField(types []reflect.Type, key string) bool {
	for _, t := range types {
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == key {
				return true
			}
		}
	}
	return false
}
