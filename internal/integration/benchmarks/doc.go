// Package benchmarks measures package deploy beside Helm and Flux, on a real API
// server, and a fleet of releases in memory. docs/benchmarks.md has the figures.
package benchmarks
