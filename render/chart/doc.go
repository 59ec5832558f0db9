// Package chart loads a Helm chart into an immutable form.
//
// Load a chart once and share it: any number of releases and goroutines can render
// one [Chart], and what is derived from it, such as its compiled schema, is
// computed once. Package render/source finds charts in repositories and
// registries, and fetches the dependencies that charts/ lacks. Packages
// render/chart/helm3 and render/chart/helm4 convert a chart that Helm's SDK has
// loaded.
//
// The error for a chart that is malformed, or past the [limits], matches
// ErrInvalid of package render/bundle. A failure to read does not.
//
// [limits]: https://github.com/safehelm/safehelm/blob/main/docs/render.md#limits
package chart
