package guides_test

import (
	"fmt"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/chart/helm3"
	"github.com/safehelm/safehelm/render/chart/helm4"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
)

var prod = values.YAML("prod.yaml", []byte("persistence: {enabled: true}"))

// installedByHelm4 stands in for another tool: it leaves a release's objects and
// Helm's record, and no state. Package deploy tests takeovers from the real Helm.
func installedByHelm4(storageNamespace string, steps ...render.Step) (*deploytest.Cluster, *deploy.Deployer) {
	cluster := newCluster(deploytest.Options{})
	release := deploy.Release{
		Name: "notes", Namespace: "shop", StorageNamespace: storageNamespace,
		Source: render.SourceWith(notesChart, render.Options{Engine: helm4.Engine(), Steps: steps}, prod),
	}
	earlier := newDeployer(cluster, deploy.Options{})
	must(earlier.Apply(ctx, release))
	check(earlier.Abandon(ctx, release.ID(), deploy.AbandonOptions{}))
	cluster.ResetCalls()
	return cluster, newDeployer(cluster, deploy.Options{})
}

func Example_fromHelm() {
	cluster, deployer := installedByHelm4("")

	opts := render.Options{Engines: []chart.Engine{helm3.Engine(), helm4.Engine()}}
	release := deploy.Release{Name: "notes", Namespace: "shop", Source: render.SourceWith(notesChart, opts, prod)}

	plan, err := deployer.Plan(ctx, release)
	if err == nil && plan.Action == "" {
		fmt.Print(plan) // the release will be adopted as it is
	}

	fmt.Println(must(deployer.Tend(ctx, release)).Message)
	for _, write := range cluster.Writes() {
		fmt.Println(write)
	}
	// Output:
	// shop/notes already has this input at revision 1
	// revision 1 is deployed
	// create Secret shop/safehelm.state.v1.notes
	// update Secret shop/safehelm.state.v1.notes
}

func Example_fromFlux() {
	_, deployer := installedByHelm4("flux-system", render.Labels(map[string]string{
		"helm.toolkit.fluxcd.io/name": "notes", "helm.toolkit.fluxcd.io/namespace": "flux-system",
	}))

	opts := render.Options{
		Engines: []chart.Engine{helm4.Engine(), helm3.Engine()},
		Steps: []render.Step{render.Labels(map[string]string{
			"helm.toolkit.fluxcd.io/name":      "notes",       // the HelmRelease's own name
			"helm.toolkit.fluxcd.io/namespace": "flux-system", // and namespace
		})},
	}
	release := deploy.Release{
		Name: "notes", Namespace: "shop", StorageNamespace: "flux-system",
		Source: render.SourceWith(notesChart, opts, prod),
	}

	fmt.Print(must(deployer.Plan(ctx, release)))
	// Output: shop/notes already has this input at revision 1
}

func Example_fromSveltos() {
	cluster, deployer := installedByHelm4("")
	opts := render.Options{Engines: []chart.Engine{helm4.Engine()}}
	release := deploy.Release{Name: "notes", Namespace: "shop", Source: render.SourceWith(notesChart, opts, prod)}

	release.Policy.Drift = safety.DriftCorrect // syncMode: ContinuousWithDriftDetection
	release.Exclusions = []drift.Exclusion{    // driftExclusions
		{Target: drift.Target{Kind: "Deployment"}, Paths: []string{"/spec/replicas"}},
	}

	check(cluster.Scale(deployment, 5))
	result := must(deployer.Tend(ctx, release))
	fmt.Println(result.Message, cluster.Object(deployment).Object["spec"].(map[string]any)["replicas"])
	// Output: revision 1 is deployed 5
}
