package keys

import (
	"reflect"
	"slices"
	"strings"

	apps "k8s.io/api/apps/v1"
	autoscaling "k8s.io/api/autoscaling/v2"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/safehelm/safehelm/internal/spelling"
)

// declareKubernetesFields adds keys to the free-form maps that are named after a
// Kubernetes field. Charts copy such a map whole, so only the field's type tells
// which keys it takes.
func (t *tree) declareKubernetesFields() {
	// A chart may have a hundred lists of containers and volumes, so they share their items' nodes.
	items := map[reflect.Type]*node{}
	for _, n := range t.nodes {
		if n.facts&apiField != 0 || len(t.nodes) > maxNodes {
			continue
		}
		for _, typ := range kubernetesTypes(n.key) {
			switch v := n.view(); {
			case typ.Kind() != reflect.Slice:
				if v.has(whole) && (v.kinds() == 0 || v.kinds()&(kindMap|kindList) != 0) {
					t.declareType(n, typ, 0)
				}
			case (v.has(whole) || v.each().has(whole)) && (v.kinds() == 0 || v.kinds()&kindList != 0):
				if items[typ] == nil {
					items[typ] = t.node(nil, "")
					t.declareType(items[typ], typ.Elem(), 0)
				}
				t.each(n).facts |= whole
				n.each.flowTo(items[typ])
			}
		}
	}
}

// fieldTypes gives the Kubernetes types that a folded key stands for. A name that
// starts with "*" is the end of a key, as in extraVolumeMounts.
var fieldTypes = []struct {
	names []string
	types []reflect.Type
}{
	{[]string{"*securitycontext"}, typesOf(core.SecurityContext{}, core.PodSecurityContext{})},
	{[]string{"*probe"}, typesOf(core.Probe{})},
	{[]string{"resources"}, typesOf(core.ResourceRequirements{})},
	{[]string{"affinity"}, typesOf(core.Affinity{})},
	{[]string{"lifecycle"}, typesOf(core.Lifecycle{})},
	{[]string{"dnsconfig"}, typesOf(core.PodDNSConfig{})},
	{[]string{"poddisruptionbudget", "pdb"}, typesOf(policy.PodDisruptionBudgetSpec{})},
	{[]string{"behavior"}, typesOf(autoscaling.HorizontalPodAutoscalerBehavior{})},
	{[]string{"strategy", "updatestrategy", "deploymentstrategy"}, typesOf(apps.DeploymentStrategy{}, apps.StatefulSetUpdateStrategy{})},
	{[]string{"tolerations"}, typesOf([]core.Toleration{})},
	{[]string{"topologyspreadconstraints"}, typesOf([]core.TopologySpreadConstraint{})},
	{[]string{"hostaliases"}, typesOf([]core.HostAlias{})},
	{[]string{"*env", "*envs", "*envvars", "*environmentvariables"}, typesOf([]core.EnvVar{})},
	{[]string{"*envfrom"}, typesOf([]core.EnvFromSource{})},
	{[]string{"*volumemounts"}, typesOf([]core.VolumeMount{})},
	{[]string{"volumes", "extravolumes", "additionalvolumes"}, typesOf([]core.Volume{})},
	{[]string{"*containers", "*sidecars"}, typesOf([]core.Container{})},
}

func typesOf(values ...any) (types []reflect.Type) {
	for _, v := range values {
		types = append(types, reflect.TypeOf(v))
	}
	return types
}

func kubernetesTypes(key string) []reflect.Type {
	key = spelling.Fold(key)
	for _, field := range fieldTypes {
		for _, name := range field.names {
			if key == name || name[0] == '*' && strings.HasSuffix(key, name[1:]) {
				return field.types
			}
		}
	}
	return nil
}

// declareType gives n the fields of typ, two levels deep.
func (t *tree) declareType(n *node, typ reflect.Type, depth int) {
	const maxTypeDepth = 2
	n.facts |= whole
	if typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	fields := jsonFields(typ)
	switch {
	case typ.Kind() == reflect.Slice:
		n.kinds |= kindList
	case len(fields) == 0:
		n.kinds |= kindScalar
	case depth >= maxTypeDepth:
		n.kinds |= kindMap
	default:
		n.kinds |= kindMap
		n.facts |= apiObject
		for key, field := range fields {
			t.child(n, key).facts |= apiField
			t.declareType(n.children[key], field, depth+1)
		}
	}
}

// jsonFields returns the types of a Kubernetes type's fields by their JSON names.
func jsonFields(typ reflect.Type) map[string]reflect.Type {
	if typ == reflect.TypeFor[core.ResourceList]() {
		return map[string]reflect.Type{"cpu": typ.Elem(), "memory": typ.Elem(), "ephemeral-storage": typ.Elem(), "storage": typ.Elem()}
	}
	if typ.Kind() != reflect.Struct {
		return nil
	}
	fields := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(typ) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = field.Type
		}
	}
	return fields
}

// kubernetesRefuses reports whether Kubernetes has no place for a key that the
// free-form map v does not name. mapKey is the key that v stands under.
func kubernetesRefuses(v view, mapKey, key string, value any) bool {
	if endsInWord(mapKey, "annotation", "label") || spelling.Fold(mapKey) == "nodeselector" {
		return kindOf(value)&(kindMap|kindList) != 0
	}
	// Charts add "enabled" as their own switch, and omit it from the copy. If a chart
	// adds any other key, the map is not the Kubernetes type.
	ownKey := func(name string) bool { return name != "enabled" && !v.named(name).has(apiField) }
	return v.has(apiObject) && ownKey(key) && !slices.ContainsFunc(v.names(), ownKey)
}

// hasServiceType reports whether value is a map that sets the type of a Service.
func hasServiceType(value any) bool {
	inner, _ := value.(map[string]any)
	return inner["type"] == "ClusterIP" || inner["type"] == "NodePort" || inner["type"] == "LoadBalancer"
}

var podParts = []map[string]reflect.Type{
	jsonFields(reflect.TypeFor[core.Container]()), jsonFields(reflect.TypeFor[core.PodSpec]()), jsonFields(reflect.TypeFor[meta.ObjectMeta]()),
}

// mayDescribeAPod reports whether key could be right under mapKey even though
// the chart has it further out too, as a sidecar has resources of its own.
func mayDescribeAPod(mapKey, key string) bool {
	return !holdsStrings(mapKey) && !endsInWord(mapKey, "config") &&
		slices.ContainsFunc(podParts, func(fields map[string]reflect.Type) bool { return fields[key] != nil })
}

// holdsStrings reports whether a map of that name has plain strings as values.
func holdsStrings(mapKey string) bool {
	return endsInWord(mapKey, "env", "var", "arg", "flag") || holdsMetadata(mapKey)
}

// holdsMetadata reports whether a map of that name has strings that describe or select objects.
func holdsMetadata(mapKey string) bool {
	return endsInWord(mapKey, "label", "annotation", "selector", "tag")
}
