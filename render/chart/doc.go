// Package chart loads a Helm chart into a form that nothing can change.
//
// Load a chart once and share it: any number of releases and goroutines can
// render one [Chart], and what is derived from it, such as its compiled schema,
// is computed once. Package render/source finds charts in repositories and
// registries, and fetches the dependencies that charts/ lacks.
//
// # Limits
//
// A chart with all of its subcharts may hold 100 MiB unpacked, in 50,000 files
// of at most 5 MiB each, with subcharts nested 32 deep. The sizes are Helm's.
package chart
