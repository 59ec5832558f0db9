package quota_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/deploy/internal/quota"
)

func TestExceeds(t *testing.T) {
	parse := func(text string) *unstructured.Unstructured {
		if text == "" {
			return nil
		}
		data, err := yaml.YAMLToJSON([]byte("{" + text + "}"))
		require.NoError(t, err)
		obj := new(unstructured.Unstructured)
		require.NoError(t, obj.UnmarshalJSON(data))
		return obj
	}
	const (
		configMap = "apiVersion: v1, kind: ConfigMap"
		ingress   = "apiVersion: networking.k8s.io/v1, kind: Ingress"
		service   = "apiVersion: v1, kind: Service, spec: {ports: [{port: 80}, {port: 443}], type: %s}"
		claim     = "apiVersion: v1, kind: PersistentVolumeClaim, spec: {storageClassName: fast, resources: {requests: {storage: %s}}}"
		web       = "apiVersion: apps/v1, kind: Deployment, spec: {replicas: %d, template: {spec: {containers: [{resources: {requests: {cpu: 500m}}}]}}}"
	)
	f := fmt.Sprintf
	for name, c := range map[string]struct {
		writes           [][2]string
		spec, used       string
		objects, forPods []string
	}{
		"just enough room": {writes: [][2]string{{"", configMap}, {"", configMap}}, spec: "hard: {configmaps: 3}", used: "configmaps: '1'"},
		"room for one of two": {writes: [][2]string{{"", configMap}, {"", configMap}}, spec: "hard: {configmaps: 3}", used: "configmaps: '2'",
			objects: []string{"2 more of configmaps, with 2 of 3 used"}},
		"an update in a quota that is overdrawn": {writes: [][2]string{{configMap, configMap}}, spec: "hard: {configmaps: 1}", used: "configmaps: '2'"},
		"a kind of a group": {writes: [][2]string{{"", ingress}}, spec: "hard: {count/ingresses.networking.k8s.io: 0}",
			objects: []string{"1 more of count/ingresses.networking.k8s.io, with 0 of 0 used"}},
		"a Service's new type": {writes: [][2]string{{f(service, "ClusterIP"), f(service, "LoadBalancer")}},
			spec: "hard: {services: 0, services.loadbalancers: 1, services.nodeports: 1}", objects: []string{"2 more of services.nodeports, with 0 of 1 used"}},
		"a new claim and a grown one": {writes: [][2]string{{"", f(claim, "2Gi")}, {f(claim, "1Gi"), f(claim, "3Gi")}},
			spec: "hard: {requests.storage: 5Gi, fast.storageclass.storage.k8s.io/requests.storage: 3Gi}", used: "requests.storage: 1Gi",
			objects: []string{"4Gi more of fast.storageclass.storage.k8s.io/requests.storage, with 0 of 3Gi used"}},
		"more replicas": {writes: [][2]string{{f(web, 1), f(web, 4)}}, spec: "hard: {pods: 4, cpu: 1}", used: "pods: '1', cpu: 500m",
			forPods: []string{"1500m more of cpu, with 500m of 1 used"}},
		"a quota with scopes": {writes: [][2]string{{"", f(web, 4)}}, spec: "hard: {pods: 1}, scopes: [BestEffort]"},
	} {
		demand := quota.NewDemand()
		for _, write := range c.writes {
			demand.Write(parse(write[0]), parse(write[1]))
		}
		limits := parse(f("apiVersion: v1, kind: ResourceQuota, spec: {%s}, status: {used: {%s}}", c.spec, c.used))
		assert.Equal(t, c.objects, demand.Objects.Exceeds(limits, limits), name)
		assert.Equal(t, c.forPods, demand.Pods.Exceeds(limits, limits), name)
	}
}
