package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
)

const (
	namespace = "shop"
	// canary begins every password, and must show nowhere.
	canary = "canary"
)

var (
	id = deploy.ID{Name: "web", Namespace: namespace}
	// parent stands for the custom resource that owns the release's objects.
	parent = deploytest.Ref("v1", "ConfigMap", namespace, "parent")

	// objects are what the model knows of the chart: the object of each part.
	objects = map[string]deploy.Ref{
		"a":       deploytest.Ref("v1", "ConfigMap", namespace, "a"),
		"b":       deploytest.Ref("v1", "ConfigMap", namespace, "b"),
		"c":       deploytest.Ref("v1", "ConfigMap", namespace, "c"),
		"d":       deploytest.Ref("v1", "ConfigMap", namespace, "d"),
		"secret":  deploytest.Ref("v1", "Secret", namespace, "secret"),
		"web":     deploytest.Ref("apps/v1", "Deployment", namespace, "web"),
		"service": deploytest.Ref("v1", "Service", namespace, "service"),
		"data":    deploytest.Ref("v1", "PersistentVolumeClaim", namespace, "data"),
		"space":   deploytest.Ref("v1", "Namespace", "", "space"),
		"widget":  deploytest.Ref("shop.example/v1", "Widget", namespace, "widget"),
		"gadgets": deploytest.Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "gadgets.shop.example"),
	}
	objectParts = slices.Sorted(maps.Keys(objects))
	hookParts   = []string{"account", "backup", "migrate", "scratch", "smoke", "verify", "warm"}
)

// partOf returns the part that renders an object of the manifest, or "".
func partOf(key bundle.Key) string {
	if part, _, _ := strings.Cut(key.Name, "."); objects[part].Key == key {
		return part
	}
	return ""
}

// A workload's image decides how it ends.
const (
	quick = "quick"
	slow  = "slow"  // ready once time has passed
	flaky = "flaky" // fails in its first run only
	fails = "fails"
	hangs = "hangs"
)

// An input is the values of the chart in testdata. It is never modified.
type input struct {
	Parts    []string          `json:"parts"`
	Text     string            `json:"text"`
	Images   map[string]string `json:"images,omitempty"`
	Selector string            `json:"selector"`
	Replicas int64             `json:"replicas"`
	Keep     bool              `json:"keep,omitempty"`
	// Reads are those of readable that the Deployment names.
	Reads []string `json:"reads,omitempty"`
	lasting
	// Typo is a key that nothing reads.
	Typo bool `json:"replicsa,omitempty"`
	// Mistake, if set, is one of mistakes.
	Mistake string `json:"mistake,omitempty"`
}

var mistakes = []string{"syntax", "schema", "template", "object", "missing file", "zero bundle"}

func inputOf(parts string) input {
	return input{Text: "one", Selector: "blue", Replicas: 2, lasting: lasting{Password: canary + "-first"}}.with(strings.Fields(parts)...)
}

func (in input) has(part string) bool { return slices.Contains(in.Parts, part) }

func (in input) with(parts ...string) input {
	in.Parts = append([]string{}, slices.Compact(slices.Sorted(slices.Values(slices.Concat(in.Parts, parts))))...)
	return in
}

func (in input) without(parts ...string) input {
	in.Parts = slices.DeleteFunc(slices.Clone(in.Parts), func(part string) bool { return slices.Contains(parts, part) })
	return in
}

func (in input) running(image string, workloads ...string) input {
	images := map[string]string{}
	maps.Copy(images, in.Images)
	for _, name := range workloads {
		images[name] = image
	}
	in.Images = images
	return in
}

// doomed reports whether a workload can never be ready.
func (in input) doomed(part string) bool {
	return in.has(part) && (in.Images[part] == fails || in.Images[part] == hangs)
}

func (in input) String() string { return string(must(json.Marshal(in))) }

var sharedChart = sync.OnceValue(func() *chart.Chart { return must(chart.FromDir("testdata/shop")) })

func (in input) source(owner metav1.OwnerReference) bundle.Source {
	layers := []values.Layer{
		values.YAML("values", []byte(in.String())),
		values.YAML("owners", fmt.Appendf(nil, "owners: [%s]", must(json.Marshal(owner)))),
	}
	switch in.Mistake {
	case "syntax":
		layers = append(layers, values.YAML("more", fmt.Appendf(nil, "password: [%s\nparts", in.password())))
	case "schema":
		layers = append(layers, values.Set("password="+strings.Repeat(in.password(), 4)))
	case "missing file":
		layers = append(layers, values.File("testdata/missing.yaml"))
	case "zero bundle":
		return new(bundle.Bundle)
	}
	return &rememberedSource{Source: render.Source(sharedChart(), layers...), inputs: map[string]bundle.Input{}}
}

// A rememberedSource renders once for each version of Kubernetes, since the
// chart looks at nothing else but its values.
type rememberedSource struct {
	bundle.Source
	inputs map[string]bundle.Input
}

func (s *rememberedSource) Prepare(ctx context.Context, req bundle.Request) (bundle.Input, error) {
	if input, ok := s.inputs[req.KubeVersion]; ok {
		return input, nil
	}
	input, err := s.Source.Prepare(ctx, req)
	if err != nil {
		return bundle.Input{}, err
	}
	var rendered *bundle.Bundle
	renderAnew := input.Render
	input.Render = func(ctx context.Context, env bundle.Environment) (_ *bundle.Bundle, err error) {
		if rendered == nil {
			rendered, err = renderAnew(ctx, env)
		}
		return rendered, err
	}
	s.inputs[req.KubeVersion] = input
	return input, nil
}

// settings are the caller's choices that are stored with a release.
type settings struct {
	safety.Policy
	// ExcludeReplicas leaves the Deployment's replicas to an autoscaler.
	ExcludeReplicas bool `json:"excludeReplicas,omitempty"`
}

func (s settings) exclusions() []drift.Exclusion {
	if !s.ExcludeReplicas {
		return nil
	}
	return []drift.Exclusion{{Target: drift.Target{Kind: "Deployment"}, Paths: []string{"/spec/replicas"}}}
}

func (s settings) String() string { return string(must(json.Marshal(s))) }

// must is for the harness's own work, which fails only if the harness is wrong.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
