package render

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/engine"
	"github.com/safehelm/safehelm/internal/invalid"
)

// defaultKubeVersion is client-go's. A test holds it to go.mod.
const defaultKubeVersion = "v1.37.0"

func parseKubeVersion(text string) (engine.KubeVersion, error) {
	if text = strings.TrimSpace(text); text == "" {
		text = defaultKubeVersion
	}
	parsed, err := version.ParseGeneric(text)
	if err != nil {
		return engine.KubeVersion{}, invalid.Errorf(`the Kubernetes version %.80q is not of the form "v1.34.3"`, text)
	}
	// On a cluster Helm keeps a suffix such as "-gke.100", and charts test for it.
	return engine.KubeVersion{
		Version: "v" + strings.TrimPrefix(text, "v"), Major: fmt.Sprint(parsed.Major()), Minor: fmt.Sprint(parsed.Minor()),
	}, nil
}

// meetsKubeVersion reports whether kube meets a chart's constraint, with or
// without a vendor's suffix, which semantic versioning takes for a prerelease or refuses.
func meetsKubeVersion(constraint string, kube engine.KubeVersion) bool {
	plain, err := version.ParseGeneric(kube.Version)
	return charttree.InRange(constraint, kube.Version) || err == nil && charttree.InRange(constraint, plain.String())
}

// digestSuffix is what Flux puts in place of a chart's build metadata: the start
// of an OCI artifact's digest, or of a Git commit's.
var digestSuffix = regexp.MustCompile(`\+[0-9a-f]{12}$`)

// keptVersion returns the deployed version if that is only own with Flux's
// digest, and otherwise own. Charts put their version in the labels of pods,
// so losing the digest would restart them.
func keptVersion(own, deployed string) string {
	core := func(v string) string {
		v, _, _ = strings.Cut(strings.TrimPrefix(v, "v"), "+")
		return v
	}
	if digestSuffix.MatchString(deployed) && !digestSuffix.MatchString(own) && core(own) == core(deployed) {
		return deployed
	}
	return own
}
