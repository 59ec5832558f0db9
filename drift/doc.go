// Package drift compares desired Kubernetes objects with live ones.
package drift
