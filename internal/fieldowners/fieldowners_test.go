package fieldowners_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/internal/fieldowners"
	"github.com/safehelm/safehelm/internal/object"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	data, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	obj := new(unstructured.Unstructured)
	require.NoError(t, obj.UnmarshalJSON(data))
	return obj
}

const live = `
apiVersion: v1
kind: Service
spec: {clusterIP: 10.0.0.1, type: NodePort, ports: [{port: 80, protocol: TCP, name: http, nodePort: 30080}]}
metadata:
  managedFields:
  - {manager: helm, operation: Apply, apiVersion: v1, fieldsV1: {f:metadata: {f:labels: {}}}}
  - {manager: kubelet, operation: Update, subresource: status, fieldsV1: {f:status: {}}}
  - {manager: argo, operation: Update, apiVersion: v0, fieldsV1: {f:spec: {f:type: {}, f:ports: {'k:{"port":80,"protocol":"TCP"}': {f:name: {}}}}}}
  - manager: flux
    operation: Update
    fieldsV1:
      f:metadata: {f:annotations: {f:meta.helm.sh/release-name: {}}}
      f:spec: {f:clusterIP: {}, f:ports: {'k:{"port":80,"protocol":"TCP"}': {f:port: {}, f:nodePort: {}}}}
`

func TestToFold(t *testing.T) {
	require.Equal(t, []string{"flux"}, fieldowners.Managers{Ours: "helm"}.ToFold(parse(t, live)))
	require.Equal(t, []string{"argo", "flux"}, fieldowners.Managers{Ours: "helm", Listed: []string{"argo", "kubelet"}}.ToFold(parse(t, live)))
	require.Empty(t, fieldowners.Managers{Ours: "helm"}.ToFold(nil))
}

func TestNarrowLeavesWhatTheChartRendered(t *testing.T) {
	rendered := parse(t, "{apiVersion: v1, kind: Service, spec: {ports: [{port: 80}]}}")
	before := parse(t, live)
	after := fieldowners.Managers{Ours: "helm", Listed: []string{"argo"}}.Narrow(before, []*unstructured.Unstructured{rendered}).GetManagedFields()
	require.JSONEq(t, `{"f:spec": {"f:ports": {"k:{\"port\":80,\"protocol\":\"TCP\"}": {"f:port": {}}}}}`, after[3].FieldsV1.String())
	require.Equal(t, before.GetManagedFields()[:3], after[:3])
	require.Equal(t, parse(t, live), before)
}

func TestPrevious(t *testing.T) {
	const good, failed = "{selector: {app: web}}", "{ports: [{port: 80}]}"
	for name, c := range map[string]struct {
		listed, renders []string
		want            string
	}{
		"one render":       {nil, []string{good}, good},
		"a later render":   {nil, []string{good, failed}, "{selector: {app: web}, ports: [{port: 80, protocol: TCP}]}"},
		"a listed manager": {[]string{"argo"}, []string{good}, "{selector: {app: web}, type: NodePort, ports: [{port: 80, protocol: TCP, name: http}]}"},
	} {
		t.Run(name, func(t *testing.T) {
			var renders []*unstructured.Unstructured
			for _, spec := range c.renders {
				renders = append(renders, parse(t, "{kind: Service, spec: "+spec+"}"))
			}
			got := fieldowners.Managers{Ours: "helm", Listed: c.listed}.Previous(parse(t, live), renders)
			require.Equal(t, parse(t, "{kind: Service, spec: "+c.want+"}"), got)
		})
	}
	require.Nil(t, fieldowners.Managers{Ours: "helm"}.Previous(parse(t, live), nil))
}

func TestWithServedVersions(t *testing.T) {
	require.Nil(t, fieldowners.WithServedVersions(parse(t, live), func(object.Ref) bool { return true }))
	repaired := fieldowners.WithServedVersions(parse(t, live), func(ref object.Ref) bool { return ref.Version != "v0" })
	require.Equal(t, "v1", repaired[2]["apiVersion"])
}
