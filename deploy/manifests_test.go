package deploy_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/safety"
)

// expand replaces NS with the test's namespace, which keeps the cluster-scoped
// names of tests apart.
func (w *world) expand(text string) string { return namespaceMark.ReplaceAllString(text, w.ns) }

var namespaceMark = regexp.MustCompile(`\bNS\b`)

// files are those of a chart.
type files map[string]string

func templates(docs ...string) files {
	f := files{}
	for i, doc := range docs {
		f[fmt.Sprintf("templates/%03d.yaml", i)] = doc
	}
	return f
}

func (f files) and(name, text string) files {
	f[name] = text
	return f
}

func (w *world) chartFS(f files) fstest.MapFS {
	fsys := fstest.MapFS{"Chart.yaml": {Data: []byte("{apiVersion: v2, name: web, version: 1.0.0, appVersion: '7'}")}}
	for name, text := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(w.expand(text))}
	}
	return fsys
}

func (w *world) chart(f files) *chart.Chart {
	w.Helper()
	c, err := chart.FromFS(w.chartFS(f))
	require.NoError(w, err)
	return c
}

func (w *world) releaseOf(source bundle.Source) deploy.Release {
	return deploy.Release{Name: w.id.Name, Namespace: w.ns, StorageNamespace: w.id.StorageNamespace, Source: source}
}

// release returns one whose chart has a template for each document.
func (w *world) release(docs ...string) deploy.Release {
	w.Helper()
	return w.releaseOf(render.Source(w.chart(templates(docs...))))
}

func under(policy safety.Policy, release deploy.Release) deploy.Release {
	release.Policy = policy
	return release
}

func by(steps safety.Steps, release deploy.Release) deploy.Release {
	release.Policy.Default = steps
	return release
}

// with merges patches into a document. Both are YAML.
func with(doc string, patches ...string) string {
	merged, err := yaml.YAMLToJSON([]byte(doc))
	for _, patch := range patches {
		var data []byte
		if err == nil {
			data, err = yaml.YAMLToJSON([]byte(patch))
		}
		if err == nil {
			merged, err = jsonpatch.MergePatch(merged, data)
		}
	}
	if err == nil {
		merged, err = yaml.JSONToYAML(merged)
	}
	if err != nil {
		panic(err)
	}
	return string(merged)
}

func document(apiVersion, kind, name, rest string) string {
	return with(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}}", apiVersion, kind, name), "{"+rest+"}")
}

func configMap(name, value string) string {
	return document("v1", "ConfigMap", name, fmt.Sprintf("data: {key: %q}", value))
}

func configMaps(n int, value string) (docs []string) {
	for i := range n {
		docs = append(docs, configMap(fmt.Sprint("c", i), value))
	}
	return docs
}

func secret(name, stringData string) string {
	return document("v1", "Secret", name, "stringData: "+stringData)
}

func service(name, spec string) string {
	return with(document("v1", "Service", name, "spec: {ports: [{port: 80}]}"), "spec: "+spec)
}

func claim(name, size string) string {
	return document("v1", "PersistentVolumeClaim", name, "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: "+size+"}}}")
}

func workload(kind, name, container string) string {
	return document("apps/v1", kind, name, fmt.Sprintf(
		"spec: {replicas: 1, selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, %s}]}}}",
		name, container))
}

func deployment(name, image string) string { return workload("Deployment", name, "image: "+image) }

// job has no retries, which the real controller would spread over minutes.
func job(name, image string) string {
	return document("batch/v1", "Job", name, "spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: app, image: "+image+"}]}}}")
}

func pod(name, image string) string {
	return document("v1", "Pod", name, "spec: {restartPolicy: Never, containers: [{name: app, image: "+image+"}]}")
}

func annotated(doc string, pairs ...string) string {
	for i := 0; i < len(pairs); i += 2 {
		doc = with(doc, fmt.Sprintf("metadata: {annotations: {%s: %q}}", pairs[i], pairs[i+1]))
	}
	return doc
}

func hook(events, doc string, pairs ...string) string {
	return annotated(doc, append(pairs, "helm.sh/hook", events)...)
}

const (
	deletePolicy = "helm.sh/hook-delete-policy"
	weight       = "helm.sh/hook-weight"
	image        = "spec.template.spec.containers.0.image"
	widgetsCRD   = "CustomResourceDefinition/widgets.NS.example"
)

// crd defines Widget in a group. The first version is the stored one.
func crd(group, specSchema string, versions ...string) string {
	var served []string
	for i, version := range versions {
		served = append(served, fmt.Sprintf(
			"{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: %s}}}}", version, i == 0, specSchema))
	}
	return document("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets."+group, fmt.Sprintf(
		"spec: {group: %s, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [%s]}", group, strings.Join(served, ", ")))
}

const anySpec = "{type: object, x-kubernetes-preserve-unknown-fields: true}"

func widgets(versions ...string) string { return crd("NS.example", anySpec, versions...) }

func widget(version, name, spec string) string {
	return document("NS.example/"+version, "Widget", name, "spec: "+spec)
}

func toJSON(t testing.TB, text string) []byte {
	data, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	return data
}

func dig(value any, path string) any {
	for name := range strings.SplitSeq(path, ".") {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[name]
		case []any:
			i, err := strconv.Atoi(name)
			if err != nil || i >= len(parent) {
				return nil
			}
			value = parent[i]
		default:
			return nil
		}
	}
	return value
}

func imageOf(workload *unstructured.Unstructured) string {
	name, ok := dig(workload.Object, image).(string)
	if !ok {
		name, _ = dig(workload.Object, "spec.containers.0.image").(string)
	}
	return name
}

// changes returns a plan's as "update ConfigMap/a".
func changes(plan *safety.Plan) (lines []string) {
	for _, c := range plan.Changes {
		lines = append(lines, fmt.Sprintf("%s %s/%s", c.Op, c.Object.Kind, c.Object.Name))
	}
	return lines
}
