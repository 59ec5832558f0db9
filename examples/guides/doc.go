// Package guides runs the code and checks the output that the README and the
// pages in docs/guides show. It has only tests.
package guides
