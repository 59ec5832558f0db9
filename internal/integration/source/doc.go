// Package source tests render/source against a real registry and Helm's clients.
package source
