// Package helmstore keeps releases as Helm does, so that the Helm 3 and Helm 4
// command lines can read, upgrade, roll back and uninstall them.
//
// Each revision is a Secret named sh.helm.release.v1.<release>.v<number>, with
// Helm's type, labels and encoding. Of the chart, it holds only the metadata
// and the default values. The deployer's own state is one more Secret for each
// release, safehelm.state.v1.<release>, which Helm neither lists nor erases.
//
// [NewConfigMaps] keeps the same in ConfigMaps, like Helm's configmap driver.
//
// The store needs get, list, create, update and delete on that kind in the
// namespace that holds the records.
package helmstore
