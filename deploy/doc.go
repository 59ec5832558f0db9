// Package deploy installs, upgrades, rolls back and uninstalls releases, and
// keeps them as they were deployed.
//
//	deployer := deploy.New(cluster, helmstore.New(cluster), deploy.Options{})
//	result, err := deployer.Tend(ctx, deploy.Release{
//		Name: "web", Namespace: "shop", Source: render.Source(chart, values.File("web.yaml")),
//	})
//
// # Which method to call
//
//   - [Deployer.Tend] in a controller. It is Reconcile, then Maintain if the
//     input is bad or missing.
//   - [Deployer.Apply] in a CLI, a job or a test. It blocks until the rollout ends.
//   - [Deployer.Reconcile] to install, upgrade or check for drift, if you handle
//     bad input yourself.
//   - [Deployer.Maintain] to finish a rollout or check for drift, when you have
//     no chart or values.
//
// Only Apply and [Deployer.Await] block. The other methods do what can be done
// now, store their progress in the cluster, and set [Result.RequeueAfter] to
// say when to call again. Any process can make that call.
//
// # Nothing is written until everything has passed
//
// New input is rendered once and planned. Every create and update is dry-run,
// every deletion passes the gate of package safety, and the record must fit.
// [Deployer.Plan] stops there. What is then applied is read back from the
// stored record, and never rendered again.
//
// # Errors
//
// Every error is an [*Error], which says whether a retry can help and whether
// anything was written. Its kind, such as [ErrHeld], is for [errors.Is]. A
// [Result] is returned even with an error, and has conditions for a status.
//
// # Pull mode
//
// A hub calls [Pack] with an agent's [Report], and the agent calls
// [Deployer.Receive] with the bundle. How they travel is up to the caller.
package deploy
