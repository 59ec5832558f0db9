package render_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	release3 "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	loader2 "helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/safehelm/safehelm/internal/testenv/corpus"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/chart/helm4"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/schema"
)

// A template4 is what Helm 4 makes of a chart and values files.
type template4 struct {
	// release has Helm 3's type, so that one comparison serves both.
	release *release3.Release
	// verdict is that of the schemas, if they could be applied offline.
	verdict error
	checked bool
}

// helm4Template makes the calls of Helm 4's install action. That package would
// add a WebAssembly runtime to every build of these tests.
func helm4Template(dir string, valueFiles []string) (out template4, err error) {
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard)

	c, user, err := helm4Load(dir, valueFiles)
	if err != nil {
		return out, err
	}
	kube, _ := common.ParseKubeVersion(request.KubeVersion)
	if c.Metadata.KubeVersion != "" && !chartutil.IsCompatibleRange(c.Metadata.KubeVersion, kube.String()) {
		return out, fmt.Errorf("it needs Kubernetes %s", c.Metadata.KubeVersion)
	}
	if err := chartutil.ProcessDependencies(c, user); err != nil {
		return out, err
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion = *kube
	options := common.ReleaseOptions{Name: request.Name, Namespace: request.Namespace, Revision: 1, IsInstall: true}
	top, err := util.ToRenderValuesWithSchemaValidation(c, user, options, capabilities, true)
	if err != nil {
		return out, err
	}
	if out.checked = !refersOutside(c); out.checked {
		out.verdict = util.ValidateAgainstSchema(c, top["Values"].(common.Values))
	}
	files, err := engine.Render(c, top)
	if err != nil {
		return out, err
	}
	out.release, err = helm4Release(c, files)
	return out, err
}

func helm4Load(dir string, valueFiles []string) (*helm.Chart, map[string]any, error) {
	loaded, err := loader.Load(dir)
	if err != nil {
		return nil, nil, err
	}
	c, ok := loaded.(*helm.Chart)
	if !ok || c.Metadata.Type == "library" {
		return nil, nil, fmt.Errorf("%s cannot be installed", dir)
	}
	for _, dep := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(sub *helm.Chart) bool { return sub.Name() == dep.Name }) {
			return nil, nil, fmt.Errorf("%s is missing", dep.Name)
		}
	}
	user := map[string]any{}
	for _, name := range valueFiles {
		text, err := os.ReadFile(name)
		if err != nil {
			return nil, nil, err
		}
		layer, err := loader2.LoadValues(bytes.NewReader(text))
		if err != nil {
			return nil, nil, err
		}
		user = loader2.MergeMaps(user, layer)
	}
	return c, user, nil
}

func helm4Release(c *helm.Chart, files map[string]string) (*release3.Release, error) {
	notes := files[path.Join(c.Name(), "templates", "NOTES.txt")]
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	for _, crd := range c.CRDObjects() {
		fmt.Fprintf(&text, "---\n# Source: %s\n%s\n", crd.Filename, crd.File.Data)
	}
	for _, m := range manifests {
		fmt.Fprintf(&text, "---\n# Source: %s\n%s\n", m.Name, m.Content)
	}
	record, err := json.Marshal(map[string]any{
		"manifest": text.String(), "hooks": hooks, "info": map[string]any{"notes": notes},
		"chart": map[string]any{"metadata": c.Metadata, "values": c.Values},
	})
	if err != nil {
		return nil, err
	}
	var release release3.Release
	return &release, json.Unmarshal(record, &release)
}

var (
	reference = regexp.MustCompile(`"\$(?:ref|schema|dynamicRef)"\s*:\s*"([^#"][^"]*)"`)
	builtIn   = regexp.MustCompile(`^https?://json-schema.org/(draft-0[467]/|draft/(2019-09|2020-12)/)?schema#?$`)
)

// refersOutside reports whether a schema of c names another document, which Helm cannot load.
func refersOutside(c *helm.Chart) bool {
	remote := func(match [][]byte) bool { return !builtIn.Match(match[1]) }
	return slices.ContainsFunc(reference.FindAllSubmatch(c.Schema, -1), remote) || slices.ContainsFunc(c.Dependencies(), refersOutside)
}

// compareWithHelm4 holds the output and the schemas' verdict to Helm's, and names the outcome.
func compareWithHelm4(t *testing.T, c *chart.Chart, dir string, valueFiles []string) string {
	want, helmErr := helm4Template(dir, valueFiles)
	var layers []values.Layer
	for _, name := range valueFiles {
		layers = append(layers, values.File(name))
	}
	opts := render.Options{Engine: helm4.Engine(), Schema: schema.Options{SkipAll: true}}
	got, err := offline(t, render.SourceWith(c, opts, layers...))
	if helmErr != nil {
		require.ErrorIs(t, err, bundle.ErrInvalid, "Helm says: %v", helmErr)
		return "refused by both"
	}
	if want.checked {
		merged, err := values.Merge(t.Context(), layers...)
		require.NoError(t, err)
		compiled, err := schema.Compile(t.Context(), c, schema.Options{Engine: helm4.Engine(), Revoke: schema.AllExemptions})
		if err == nil {
			err = compiled.Check(merged).Err()
		}
		assert.Equal(t, want.verdict == nil, err == nil, "Helm says: %v\nwe say: %v", want.verdict, err)
	}
	if err != nil {
		require.Error(t, sealable(want.release), "we say: %v", err)
		return "not objects"
	}
	assertAsHelm(t, want.release, got)
	t.Logf("warnings: %q", got.Warnings)
	return "equal"
}

// sealable returns what keeps Helm's own output from being a bundle.
func sealable(release *release3.Release) error {
	c := bundle.Content{Name: "a", Namespace: "a", Input: "a", Chart: bundle.Chart{Name: "a", Version: "1"}}
	c.Manifest = bundle.ParseManifest(release.Manifest)
	for _, hook := range release.Hooks {
		c.Hooks = append(c.Hooks, bundle.Hook{Document: bundle.Document{YAML: hook.Manifest}})
	}
	_, err := bundle.Seal(c)
	return err
}

func TestHelm4sOwnCharts(t *testing.T) {
	outcomes := map[string]int{}
	for _, own := range corpus.InModule(t, "helm.sh/helm/v4") {
		t.Run(own.Name, func(t *testing.T) {
			c, err := load(own.Dir)
			if err != nil {
				_, helmErr := helm4Template(own.Dir, nil)
				require.Error(t, helmErr, "we say: %v", err)
				outcomes["refused by both"]++
				return
			}
			outcomes[compareWithHelm4(t, c, own.Dir, nil)]++
		})
	}
	t.Log(outcomes)
	assert.Greater(t, outcomes["equal"], 100)
}

func TestCorpusWithHelm4(t *testing.T) {
	outcomes := map[string]int{}
	for _, c := range corpus.All(t) {
		t.Run(c.Name, func(t *testing.T) {
			loaded, err := chart.FromDir(c.Dir)
			require.NoError(t, err)
			for name, valueFiles := range examples(t, c) {
				t.Run(name, func(t *testing.T) { outcomes[compareWithHelm4(t, loaded, c.Dir, valueFiles)]++ })
			}
		})
	}
	t.Log(outcomes)
}
