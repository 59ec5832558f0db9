package deploy_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/internal/testenv"
	"github.com/safehelm/safehelm/internal/testenv/corpus"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/chart/helm3"
	"github.com/safehelm/safehelm/render/chart/helm4"
	"github.com/safehelm/safehelm/render/values"
)

var (
	onlyHelm3   = render.Options{}
	bothEngines = render.Options{Engines: []chart.Engine{helm3.Engine(), helm4.Engine()}}
	chooseHelm3 = render.Options{Engine: helm3.Engine()}
	chooseHelm4 = render.Options{Engine: helm4.Engine()}
)

const byHelm3, byHelm4 = `{"a":null}`, `{}`

// nullDefault renders ConfigMap c differently under each engine.
func nullDefault() files {
	return templates(
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {key: {{ toJson .Values.m | quote }} } }",
		configMap("size", "{{ .Values.size }}"),
	).and("values.yaml", "{m: {a: null}, size: 0}")
}

func (w *world) renderedWith(opts render.Options, f files, size int) deploy.Release {
	var layers []values.Layer
	if size > 0 {
		layers = append(layers, values.YAML("values.yaml", fmt.Append(nil, "size: ", size)))
	}
	return w.releaseOf(render.SourceWith(w.chart(f), opts, layers...))
}

// adopts checks that a release becomes ours with no revision and no write to an object.
func (w *world) adopts(release deploy.Release) {
	w.Helper()
	history := w.history()
	require.Empty(w, w.objectWritesOf(func() { w.deploy(release) }))
	require.Equal(w, history, w.history())
	require.Empty(w, w.writesOf(func() { w.deploy(release) }))
}

func TestAReleaseKeepsItsEngine(t *testing.T) {
	w, f := inMemory(t), nullDefault()
	w.deploy(w.renderedWith(bothEngines, f, 0))
	require.Equal(w, byHelm3, w.field("ConfigMap/c", "data.key"))

	plan, err := w.Plan(w.ctx, w.renderedWith(chooseHelm4, f, 0))
	require.NoError(w, err)
	require.Contains(w, plan.String(), "ConfigMap shop/c")
	require.Equal(w, 2, w.deploy(w.renderedWith(chooseHelm4, f, 0)).Revision)
	require.Empty(w, w.writesOf(func() { w.deploy(w.renderedWith(bothEngines, f, 0)) }))
	require.Equal(w, 3, w.deploy(w.renderedWith(bothEngines, f, 1)).Revision)
	require.Equal(w, byHelm4, w.field("ConfigMap/c", "data.key"))

	// The record says so too, for when the state is lost.
	w.remove("Secret/safehelm.state.v1.web")
	w.restart(deploy.Options{})
	w.adopts(w.renderedWith(bothEngines, f, 1))

	for revision, want := range []string{1: byHelm3, 2: byHelm4}[1:] {
		_, err = w.rollback(deploy.RollbackOptions{Revision: revision + 1})
		require.NoError(w, err)
		w.deploy(w.renderedWith(bothEngines, f, 2))
		require.Equal(w, want, w.field("ConfigMap/c", "data.key"), "a rollback restores the engine")
	}

	w.uninstall(deploy.UninstallOptions{KeepHistory: true})
	w.deploy(w.renderedWith(bothEngines, f, 0))
	require.Equal(w, byHelm3, w.field("ConfigMap/c", "data.key"))
}

func TestAnEngineThatIsNotSupplied(t *testing.T) {
	t.Run("makes a difference", func(t *testing.T) {
		w, f := inMemory(t), nullDefault()
		w.deploy(w.renderedWith(chooseHelm4, f, 0))
		for size := range 2 {
			holds := w.refuse(w.renderedWith(onlyHelm3, f, size), deploy.ErrHeld).Plan.Holds
			require.Len(w, holds, 1)
			require.Contains(w, holds[0], "add helm4 to Options.Engines")
		}
		release := w.renderedWith(onlyHelm3, f, 0)
		release.Approval = w.refuse(release, deploy.ErrHeld).Plan.Approval
		w.deploy(release)
		w.deploy(w.renderedWith(onlyHelm3, f, 1))
		require.Equal(w, byHelm3, w.field("ConfigMap/c", "data.key"))
	})
	for _, size := range []int{0, 1} {
		t.Run(fmt.Sprint("makes none, with size ", size), func(t *testing.T) {
			w, f := inMemory(t), nullDefault().and("values.yaml", "{m: {}, size: 0}")
			w.deploy(w.renderedWith(chooseHelm4, f, 0))
			require.Equal(w, 1+size, w.deploy(w.renderedWith(onlyHelm3, f, size)).Revision)
			require.Empty(w, w.writesOf(func() { w.deploy(w.renderedWith(bothEngines, f, size)) }))
		})
	}
}

func TestPullModeCarriesTheEngine(t *testing.T) {
	w, f := inMemory(t), nullDefault()
	sequence := int64(0)
	deliver := func(opts render.Options, size int, withReport bool) error {
		sequence++
		pack := deploy.PackOptions{Sequence: sequence, KubeVersion: "v1.34.3"}
		if withReport {
			report, err := w.Report(w.ctx, w.id, deploy.Result{})
			require.NoError(w, err)
			pack.Report = &report
		}
		b, err := deploy.Pack(w.ctx, w.renderedWith(opts, f, size), pack)
		require.NoError(w, err)
		_, err = w.Await(w.ctx, func(ctx context.Context) (deploy.Result, error) { return w.Receive(ctx, w.id, b) })
		return err
	}
	require.NoError(w, deliver(render.Options{Engines: []chart.Engine{helm4.Engine(), helm3.Engine()}}, 0, true))
	require.NoError(w, deliver(bothEngines, 1, true))
	require.ErrorIs(w, deliver(onlyHelm3, 1, true), deploy.ErrHeld)
	require.ErrorIs(w, deliver(bothEngines, 1, false), deploy.ErrHeld)
	require.Equal(w, byHelm4, w.field("ConfigMap/c", "data.key"))
	require.NoError(w, deliver(chooseHelm3, 1, true))
	require.NoError(w, deliver(render.Options{Engines: []chart.Engine{helm4.Engine(), helm3.Engine()}}, 2, true))
	require.Equal(w, byHelm3, w.field("ConfigMap/c", "data.key"))
}

// vendors reports its minor version as EKS and GKE do.
type vendors struct{ deploy.Cluster }

func (v vendors) Discover(ctx context.Context, opts deploy.DiscoverOptions) (*deploy.Discovery, error) {
	served, err := v.Cluster.Discover(ctx, opts)
	if err == nil {
		served = new(*served)
		served.Version, served.Minor = "v1.34.3-eks-abc", "34+"
	}
	return served, err
}

func TestAVendorsMinorVersionReachesTemplates(t *testing.T) {
	w := inMemory(t)
	w.Deployer = deploy.New(vendors{w.cluster}, helmstore.New(w.cluster), deploy.Options{Clock: w.clock})
	release := w.release(configMap("c", "{{ .Capabilities.KubeVersion.Minor }}"))
	w.deploy(release)
	require.Equal(w, "34+", w.field("ConfigMap/c", "data.key"))

	report, err := w.Report(w.ctx, w.id, deploy.Result{})
	require.NoError(w, err)
	b, err := deploy.Pack(w.ctx, release, deploy.PackOptions{Report: &report, Sequence: 1})
	require.NoError(w, err)
	content, err := b.Content()
	require.NoError(w, err)
	require.Contains(w, content.Manifest.Text(), "34+")
}

func TestReleasesOfHelm4AreAdopted(t *testing.T) {
	subchart := func(name, dependencies string) string {
		return fmt.Sprintf("{apiVersion: v2, name: %s, version: 1.0.0, dependencies: [%s]}", name, dependencies)
	}
	for name, f := range map[string]files{
		"a null default": nullDefault(),
		"trailing lines": templates("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  key: |+\n    x\n\n\n"),
		"nested aliases": {
			"Chart.yaml":                              subchart("web", "{name: mid, version: 1.x, alias: a}, {name: mid, version: 1.x, alias: b}"),
			"values.yaml":                             "{a: {db: {id: one}}, b: {db: {id: two}}}",
			"charts/mid/Chart.yaml":                   subchart("mid", "{name: leaf, version: 1.x, alias: db}"),
			"charts/mid/charts/leaf/Chart.yaml":       subchart("leaf", ""),
			"charts/mid/charts/leaf/values.yaml":      "id: default",
			"charts/mid/charts/leaf/templates/c.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Values.id }} } }",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := onServer(t)
			w.useHelm(4)
			w.helmInstall(f, object{})
			w.refuse(w.renderedWith(onlyHelm3, f, 0), deploy.ErrHeld)
			w.adopts(w.renderedWith(bothEngines, f, 0))
		})
	}
}

func TestARollbackByTheOtherHelmKeepsTheEngine(t *testing.T) {
	for renderer, want := range map[int]string{3: byHelm3, 4: byHelm4} {
		w, f := onServer(t), nullDefault()
		w.useHelm(renderer)
		w.helmInstall(f, object{})
		w.helmUpgrade(f, object{"size": 1})
		w.useHelm(3 + 4 - renderer)
		w.helm("rollback", w.id.Name, "1")
		w.adopts(w.renderedWith(bothEngines, f, 0))

		w.deploy(w.renderedWith(bothEngines, f, 2))
		_, err := w.rollback(deploy.RollbackOptions{Revision: 3})
		require.NoError(w, err)
		w.deploy(w.renderedWith(bothEngines, f, 3))
		require.Equal(w, want, w.field("ConfigMap/c", "data.key"))
	}
}

func TestWebhooksHaveTheirEnginesPlaceInTheOrder(t *testing.T) {
	definition := crd("NS.example", "{type: object}", "v1")
	f := templates(
		document("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validating", ""),
		document("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutating", ""),
		document("networking.k8s.io/v1", "IngressClass", "listed", "spec: {controller: a.example/b}"),
		document("coordination.k8s.io/v1", "Lease", "lease", ""), widget("v1", "widget", "{}"),
	)
	for _, tc := range []struct {
		opts             render.Options
		applied, deleted string
	}{
		{chooseHelm3, "listed lease mutating validating widget", "widget validating mutating lease listed"},
		{chooseHelm4, "listed mutating validating lease widget", "validating mutating widget lease listed"},
	} {
		w := inMemory(t)
		w.create(definition)
		w.deploy(w.renderedWith(tc.opts, f, 0))
		require.Equal(w, tc.applied, strings.ReplaceAll(strings.Join(w.story(), " "), "apply ", ""))
		w.uninstall(deploy.UninstallOptions{})
		require.Equal(w, tc.deleted, strings.ReplaceAll(strings.Join(w.story(), " "), "delete ", ""))
	}
}

// The first chart is the second as Flux leaves it: with a digest in its version,
// the origin labels, and the empty annotations gone in the trip through Kustomize.
func TestAReleaseOfFluxIsAdopted(t *testing.T) {
	const origin = "helm.toolkit.fluxcd.io/name"
	web := func(metadata string) files {
		return templates(configMap("size", "{{ .Values.size }}"), `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, `+metadata+`}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, chart: {{ .Chart.Version | replace "+" "_" }} } }
    spec: {containers: [{name: app, image: a}]}`)
	}
	fluxs := web("labels: {"+origin+": web}").and("Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0+0123456789ab}")
	fluxs["templates/000.yaml"] = with(fluxs["templates/000.yaml"], "metadata: {labels: {"+origin+": web}}")
	w := onServer(t)
	w.useHelm(4)
	w.helmInstall(fluxs, object{"size": 1})

	opts := bothEngines
	opts.Steps = []render.Step{render.Labels(map[string]string{origin: "web"})}
	w.adopts(w.renderedWith(opts, web("annotations: null"), 1))
	require.Equal(w, 2, w.deploy(w.renderedWith(bothEngines, web("annotations: null"), 2)).Revision)
	require.Equal(w, "1.0.0_0123456789ab", w.field("Deployment/web", "spec.template.metadata.labels.chart"))
}

func TestOurOwnBuildMetadataIsNotKept(t *testing.T) {
	w := inMemory(t)
	for _, version := range []string{"1.0.0+0123456789ab", "1.0.0"} {
		f := templates(configMap("c", "{{ .Chart.Version }}")).and("Chart.yaml", "{apiVersion: v2, name: web, version: "+version+"}")
		w.deploy(w.renderedWith(onlyHelm3, f, 0))
		require.Equal(w, version, w.field("ConfigMap/c", "data.key"))
	}
}

func TestLookupFindsNothingWhereHelmsDoes(t *testing.T) {
	w := onServer(t)
	w.create(configMap("there", "x"))
	f := templates(`{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {key: "
		{{- len (lookup "policy/v1" "PodSecurityPolicy" "" "x") }}
		{{- len (lookup "v1" "configmap" .Release.Namespace "there") }}
		{{- len (lookup "v1" "ConfigMap" "" "there") }}
		{{- len (lookup "v1" "ConfigMap" "absent" "there") }}
		{{- len (lookup "v1" "ConfigMap" "absent" "").items }}
		{{- (lookup "v1" "Namespace" "ignored" "default").kind }}"} }`)
	w.helmInstall(f, object{})
	require.Equal(w, "00000Namespace", w.field("ConfigMap/c", "data.key"))
	w.adopts(w.renderedWith(bothEngines, f, 0))
	require.Equal(w, 2, w.deploy(w.renderedWith(chooseHelm4, f, 0)).Revision)
	require.Equal(w, "00000Namespace", w.field("ConfigMap/c", "data.key"))
}

// Hooks are left out of the install, since no pod runs here. They are still
// rendered, stored and compared.
func TestCorpusInstalledByHelm4IsAdopted(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the real API server")
	}
	for _, public := range corpus.All(t) {
		t.Run(public.Name, func(t *testing.T) {
			c, err := chart.FromDir(public.Dir)
			require.NoError(t, err)
			w := on(t, testenv.Own(t))
			w.create(document("v1", "Namespace", "istio-system", "")) // two charts write there
			args := []string{"install", w.id.Name, public.Dir, "--no-hooks", "--skip-schema-validation"}
			var layers []values.Layer
			for _, path := range public.Needs(t) {
				args, layers = append(args, "--values", path), append(layers, values.File(path))
			}
			w.useHelm(4)
			w.helm(args...)
			w.connectAs(w.config)
			opts := bothEngines
			opts.Schema.SkipAll = true
			w.adopts(w.releaseOf(render.SourceWith(c, opts, layers...)))
		})
	}
}
