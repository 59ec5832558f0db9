package workload_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/internal/workload"
)

func TestReferences(t *testing.T) {
	for _, tc := range []struct {
		name, spec string
		want       []string
	}{
		{"no pods", "{ports: [{port: 80}], serviceAccountName: a}", nil},
		{"a Pod's env", `{containers: [{env: [{valueFrom: {secretKeyRef: {name: a}}}, {valueFrom: {configMapKeyRef: {name: b, optional: true}}}]}]}`,
			[]string{"env Secret shop/a false", "env ConfigMap shop/b true"}},
		{"an init container of a template", `{template: {spec: {containers: [], initContainers: [{envFrom: [{secretRef: {name: a}}, {configMapRef: {name: b}}]}]}}}`,
			[]string{"env Secret shop/a false", "env ConfigMap shop/b false"}},
		{"a CronJob's volumes", `{jobTemplate: {spec: {template: {spec: {containers: [], volumes: [
			{secret: {secretName: a}}, {configMap: {name: b}}, {persistentVolumeClaim: {claimName: c}}, {emptyDir: {}},
			{projected: {sources: [{secret: {name: d}}]}}, {csi: {nodePublishSecretRef: {name: e}}}, {rbd: {secretRef: {name: f}}}]}}}}}`,
			[]string{"volume Secret shop/a false", "volume ConfigMap shop/b false", "volume PersistentVolumeClaim shop/c false",
				"volume Secret shop/d false", "volume Secret shop/e false", "volume Secret shop/f false"}},
		{"a pull secret is optional", "{containers: [], imagePullSecrets: [{name: a}]}", []string{"imagePull Secret shop/a true"}},
		{"the account", "{containers: [], serviceAccountName: a, serviceAccount: b}", []string{"account ServiceAccount shop/a false"}},
		{"the account's deprecated field", "{containers: [], serviceAccount: b}", []string{"account ServiceAccount shop/b false"}},
		{"wrong types", "{containers: [{env: 3}], volumes: [{secret: a}, 7]}", nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			obj := &unstructured.Unstructured{}
			require.NoError(t, yaml.Unmarshal([]byte("{metadata: {namespace: shop}, spec: "+tc.spec+"}"), &obj.Object))
			var got []string
			for _, ref := range workload.References(obj) {
				got = append(got, fmt.Sprint(ref.Use, " ", ref.Key, " ", ref.Optional))
				require.True(t, workload.Names(obj, ref.Key))
			}
			require.Equal(t, tc.want, got)
		})
	}
}
