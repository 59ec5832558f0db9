// Package deploytest tests code that deploys releases, with no cluster.
//
// [NewCluster] returns an API server in memory. It merges with the real
// server's own code, and has real dry runs, preconditions, finalizers, custom
// resources and garbage collection. Workloads become ready and Jobs succeed at
// once, unless the test says otherwise. With [Options.Controllers] they have
// Pods, and roll out as in Kubernetes. A test can:
//
//   - arrange: [Cluster.Seed], [Cluster.SeedYAML], [Cluster.Clone]
//   - play other actors: [Cluster.Edit], [Cluster.Scale], [Cluster.Remove], [Cluster.Admit]
//   - play the kubelet: [Cluster.SetOutcome], [Cluster.SetOutcomes], [Cluster.SetStatus], [Cluster.SetLogs]
//   - break things: [Cluster.Inject], [Cluster.Process], [Cluster.SetServed], [Cluster.SetAvailable]
//   - move time: [Cluster.Advance]
//   - assert: [Cluster.Object], [Cluster.Snapshot], [Cluster.Calls], [Cluster.Writes], [Cluster.Deleted]
//
// [TestCluster] and [TestStore] are conformance suites, for those who write
// their own [deploy.Cluster] or [deploy.Store]. The cluster in memory and a
// real API server pass the same ones.
package deploytest
