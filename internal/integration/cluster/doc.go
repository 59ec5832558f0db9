// Package cluster compares release records, discovery and applied objects with
// those of Helm's SDK, on a real API server.
package cluster
