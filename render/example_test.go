package render_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"testing/fstest"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
)

func webChart() *chart.Chart {
	c, err := chart.FromFS(fstest.MapFS{
		"Chart.yaml":  {Data: []byte("apiVersion: v2\nname: web\nversion: 1.4.0")},
		"values.yaml": {Data: []byte("port: 80")},
		"templates/service.yaml": {Data: []byte(`
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  ports:
  - port: {{ .Values.port }}`)},
	})
	if err != nil {
		log.Fatal(err)
	}
	return c
}

func Example() {
	src := render.Source(webChart(), values.Set("port=8080"))
	b, err := render.Offline(context.Background(), src, bundle.Request{Name: "web", Namespace: "shop"})
	if err != nil {
		log.Fatal(err)
	}
	if err := render.Print(os.Stdout, b, render.PrintOptions{}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// ---
	// # Source: web/templates/service.yaml
	// apiVersion: v1
	// kind: Service
	// metadata:
	//   name: web
	// spec:
	//   ports:
	//   - port: 8080
}

func ExampleSourceWith() {
	src := render.SourceWith(webChart(), render.Options{Steps: []render.Step{
		render.Labels(map[string]string{"team": "shop"}),
		render.StrategicMergePatch(drift.Target{Kind: "Service"}, "spec: {ports: [{port: 80, name: http}]}"),
	}})
	b, err := render.Offline(context.Background(), src, bundle.Request{Name: "web", Namespace: "shop"})
	if err != nil {
		log.Fatal(err)
	}
	if err := render.Print(os.Stdout, b, render.PrintOptions{}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// ---
	// # Source: web/templates/service.yaml
	// apiVersion: v1
	// kind: Service
	// metadata:
	//   labels:
	//     team: shop
	//   name: web
	// spec:
	//   ports:
	//   - name: http
	//     port: 80
}

// A step can also refuse a render.
func ExampleStepFunc() {
	noServices := render.StepFunc("no-services/v1", func(_ context.Context, _ render.Release, objects []render.Object) ([]render.Object, error) {
		for _, obj := range objects {
			if obj.GetKind() == "Service" {
				return nil, fmt.Errorf("%w: %v is not allowed here", bundle.ErrInvalid, obj)
			}
		}
		return objects, nil
	})
	src := render.SourceWith(webChart(), render.Options{Steps: []render.Step{noServices}})
	_, err := render.Offline(context.Background(), src, bundle.Request{Name: "web", Namespace: "shop"})
	fmt.Println(err)
	fmt.Println("retry:", !errors.Is(err, bundle.ErrInvalid))
	// Output:
	// post-render step 1: invalid bundle: Service web (web/templates/service.yaml) is not allowed here
	// retry: false
}
