// Package render compares rendering and the merging of values with Helm's.
package render
