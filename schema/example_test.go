package schema_test

import (
	"context"
	"errors"
	"fmt"
	"testing/fstest"

	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/schema"
)

func Example() {
	ctx := context.Background()
	web, err := chart.FromFS(fstest.MapFS{
		"Chart.yaml":  {Data: []byte("{apiVersion: v2, name: web, version: 1.0.0}")},
		"values.yaml": {Data: []byte("{replicaCount: 1, crds: {enabled: false}}")},
		"values.schema.json": {Data: []byte(`{"additionalProperties": false, "properties": {
			"replicaCount": {"type": "integer"},
			"crds": {"additionalProperties": false, "properties": {"enabled": {"type": "boolean"}}}}}`)},
	})
	if err != nil {
		panic(err)
	}
	checker, err := schema.Compile(ctx, web, schema.Options{})
	if err != nil {
		panic(err)
	}
	v, err := values.Merge(ctx,
		values.YAML("prod.yaml", []byte("crds:\n  enabled: true\n  replicaCount: 2\n")),
		values.Set("global.cluster=eu"),
	)
	if err != nil {
		panic(err)
	}

	findings := checker.Check(v)
	fmt.Println(findings)
	fmt.Println(errors.Is(findings.Err(), schema.ErrInvalid))
	// Output:
	// prod.yaml:3: error: /crds/replicaCount: is not allowed by the schema; did you mean /replicaCount?
	// --set: note: /global: is not in the schema of web, but Helm offers globals to every chart
	// true
}

// Without a schema, the templates say which keys are read.
func ExampleSchema_Check_unknownKey() {
	ctx := context.Background()
	web, err := chart.FromFS(fstest.MapFS{
		"Chart.yaml":           {Data: []byte("{apiVersion: v2, name: web, version: 1.0.0}")},
		"templates/claim.yaml": {Data: []byte("{{ if .Values.persistence.enabled }}...{{ end }}")},
	})
	if err != nil {
		panic(err)
	}
	checker, err := schema.Compile(ctx, web, schema.Options{})
	if err != nil {
		panic(err)
	}
	v, err := values.Merge(ctx, values.YAML("prod.yaml", []byte("persistence:\nenabled: true\n")))
	if err != nil {
		panic(err)
	}
	fmt.Println(checker.Check(v))
	// Output:
	// prod.yaml:2: warning: /enabled: is not read by the chart; did you mean /persistence/enabled?
}
