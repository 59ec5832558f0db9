package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/examples/operator/api"
)

func TestServerAcceptsTheOtherManifests(t *testing.T) {
	w := newWorld(t)
	for _, path := range []string{"config/rbac-charts.yaml", "config/deployment.yaml", "config/sample.yaml"} {
		w.createFile(path, client.DryRunAll)
	}
}

func TestCRDRefusesMistakes(t *testing.T) {
	w := newWorld(t)
	for spec, field := range map[string]string{
		"chart: {url: charts/web}":                 "spec.chart.url",
		"valuesFrom: [{kind: configmap, name: a}]": "spec.valuesFrom[0].kind",
		"values: 'replicas: 2'":                    "spec.values",
		"exclusions: [{path: /spec/replicas}]":     "spec.exclusions[0].path",
		"policy: {upgrade: {timeout: 5 minutes}}":  "spec.policy.upgrade.timeout",
		"policy: {drift: Off}":                     "spec.policy.drift", // YAML reads it as false
	} {
		assert.ErrorContains(t, w.client.Create(t.Context(), w.resource(spec), client.DryRunAll), field)
	}
}

type jsonSchema struct {
	Type       string
	Properties map[string]jsonSchema
	Items      *jsonSchema
}

// The server drops a field that the CRD lacks, and the types embed the library's.
func TestCRDMatchesTheTypes(t *testing.T) {
	data, err := os.ReadFile("config/crd.yaml")
	require.NoError(t, err)
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema jsonSchema }
			}
		}
	}
	require.NoError(t, yaml.Unmarshal(data, &crd))
	root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
	compareSchema(t, "spec", reflect.TypeFor[api.Spec](), root.Properties["spec"])
	compareSchema(t, "status", reflect.TypeFor[api.Status](), root.Properties["status"])
}

func compareSchema(t *testing.T, path string, typ reflect.Type, schema jsonSchema) {
	if !assert.NotEmpty(t, schema.Type, "the CRD lacks %s", path) || reflect.PointerTo(typ).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return
	}
	switch typ.Kind() {
	case reflect.Pointer:
		compareSchema(t, path, typ.Elem(), schema)
	case reflect.Slice:
		require.NotNil(t, schema.Items, path)
		compareSchema(t, path+"[]", typ.Elem(), *schema.Items)
	case reflect.Struct:
		assert.Len(t, schema.Properties, typ.NumField(), path)
		for field := range typ.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			compareSchema(t, path+"."+name, field.Type, schema.Properties[name])
		}
	default:
		names := map[reflect.Kind]string{reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Int64: "integer", reflect.Map: "object"}
		assert.Equal(t, names[typ.Kind()], schema.Type, path)
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for arg, want := range map[string]string{
		"-shard=a,b":                      `-shard \"a,b\"`,
		"-interval=0":                     "-interval",
		"-chart-host=oci://chart.example": "only a host",
		"blue":                            "unexpected argument",
	} {
		out, err := command(t, "-kubeconfig", filepath.Join(t.TempDir(), "absent"), arg).CombinedOutput()
		assert.Error(t, err, arg)
		assert.Contains(t, string(out), want)
	}
}
