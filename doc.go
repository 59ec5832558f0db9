// Package safehelm deploys Helm charts from a Kubernetes operator, so that a
// mistake in the input can never destroy what is running.
//
// This package is only the overview. Start with [the first guide], or with the
// Deployer of package deploy, and call:
//
//   - Tend in a controller. It is Reconcile, then Maintain if the input is bad
//     or missing.
//   - Apply in a CLI, a job or a test. It blocks until the rollout ends.
//   - Reconcile to install, upgrade or check for drift, if you handle bad input
//     yourself.
//   - Maintain to finish a rollout or check for drift, when you have no chart
//     or values.
//
// The shortest complete program is:
//
//	cluster, err := kube.New(restConfig, kube.Options{})
//	if err != nil {
//		return err
//	}
//	chart, err := source.Load(ctx, "./charts/web", source.Options{})
//	if err != nil {
//		return err
//	}
//	deployer := deploy.New(cluster, helmstore.New(cluster), deploy.Options{})
//	_, err = deployer.Apply(ctx, deploy.Release{
//		Name: "web", Namespace: "shop", Source: render.Source(chart, values.File("web.yaml")),
//	})
//
// Data flows one way, and the first four packages are each useful alone:
//
//   - [github.com/safehelm/safehelm/schema] checks values, and finds the keys that nothing reads.
//   - [github.com/safehelm/safehelm/render] renders a chart into a sealed bundle.
//   - [github.com/safehelm/safehelm/drift] compares a desired object with a live one.
//   - [github.com/safehelm/safehelm/safety] decides what happens next, and what may be deleted.
//   - [github.com/safehelm/safehelm/deploy] acts on a cluster, and stores its progress.
//   - [github.com/safehelm/safehelm/deploy/stack] deploys releases that depend on each other.
//   - [github.com/safehelm/safehelm/deploy/deploytest] is a cluster in memory, for unit tests.
//
// [the first guide]: https://github.com/safehelm/safehelm/blob/main/docs/guides/first-controller.md
package safehelm
