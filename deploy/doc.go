// Package deploy installs, upgrades, rolls back and uninstalls releases, and
// keeps them as they were deployed.
//
//	deployer := deploy.New(cluster, helmstore.New(cluster), deploy.Options{})
//	result, err := deployer.Reconcile(ctx, deploy.Release{
//		Name: "web", Namespace: "shop", Source: render.Source(chart, values.File("web.yaml")),
//	})
//
// A controller calls [Deployer.Tend] instead, which also looks after what is
// running while the input is bad.
//
// # Calls never wait
//
// [Deployer.Reconcile], [Deployer.Rollback], [Deployer.Uninstall] and
// [Deployer.Test] do what can be done now, store how far they have come, and
// say when to call again. Any process can make that call. [Deployer.Apply] and
// [Deployer.Await] are the loops for callers that would rather block.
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
// [Result] comes with it all the same, with conditions for a status.
//
// # Pull mode
//
// A hub calls [Pack] with an agent's [Report], and the agent calls
// [Deployer.Receive] with the bundle. How they travel is up to the caller.
package deploy
