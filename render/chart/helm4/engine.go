package helm4

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	helmengine "helm.sh/helm/v4/pkg/engine"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/coalesce"
	"github.com/safehelm/safehelm/internal/engine"
	"github.com/safehelm/safehelm/internal/kindorder"
	"github.com/safehelm/safehelm/render/bundle"
)

// helm4 implements [engine.Engine].
type helm4 struct{}

func (helm4) Name() string { return bundle.Helm4 }

func (helm4) Rules() coalesce.Rules {
	return coalesce.Rules{DropNullDefaults: true, SeparateAliases: true}
}

func (helm4) CompareKinds(a, b string) int { return kindorder.CompareHelm4(a, b) }

// Reload reads every document of values.yaml, where Helm 3 reads the first.
func (helm4) Reload(top *charttree.Chart) error {
	if v := top.Metadata.APIVersion; v != helm.APIVersionV1 && v != helm.APIVersionV2 {
		return fmt.Errorf("its apiVersion is %q, and Helm 4 takes only v1 and v2", v)
	}
	for c := range top.All {
		if c.ValuesFile == nil || c.ValuesGiven {
			continue
		}
		var err error
		if c.Values, err = loader.LoadValues(bytes.NewReader(c.ValuesFile.Data)); err != nil {
			return fmt.Errorf("%s/%s: %w", c.ChartFullPath(), c.ValuesFile.Name, err)
		}
	}
	return nil
}

func (helm4) Render(in engine.Input) (map[string]string, error) {
	c := charttree.Export(in.Chart, func(c *charttree.Chart) *helm.Chart {
		return &helm.Chart{
			Metadata:  charttree.Convert[*helm.Metadata](c.Metadata),
			Templates: charttree.Convert[[]*common.File](c.Templates),
			Files:     charttree.Convert[[]*common.File](c.Files),
		}
	})
	top := common.Values{"Values": common.Values(in.Values), "Release": in.Release, "Capabilities": capabilities(in)}
	if in.Clients == nil {
		return helmengine.Render(c, top)
	}
	return helmengine.RenderWithClientProvider(c, top, in.Clients)
}

func capabilities(in engine.Input) any {
	kube := common.KubeVersion{Version: in.Kube.Version, Major: in.Kube.Major, Minor: in.Kube.Minor}
	// A version from a flag prints without its suffix, and one from a server with it.
	if parsed, err := common.ParseKubeVersion(in.Kube.Version); err == nil && !in.Kube.Reported {
		kube = *parsed
	}
	version := common.DefaultCapabilities.HelmVersion
	if in.Recorder != nil {
		return engine.Recording(kube, in.Recorder, version)
	}
	return &common.Capabilities{KubeVersion: kube, APIVersions: slices.Clone(in.APIVersions), HelmVersion: version}
}

// Split is Helm 4's SplitManifests without its slow regular expression. It keeps
// the blanks at the end of a document, which a block scalar may hold.
func (helm4) Split(text string) []string {
	var parts []string
	for rest := strings.TrimPrefix(strings.TrimLeftFunc(text, unicode.IsSpace), "---"); rest != ""; {
		part := rest
		if end := strings.Index(rest, "\n---"); end >= 0 {
			part = rest[:end+1]
		}
		rest = strings.TrimPrefix(rest[len(part):], "---")
		if part = strings.TrimLeftFunc(part, unicode.IsSpace); part != "" {
			parts = append(parts, part)
		}
	}
	return parts
}
