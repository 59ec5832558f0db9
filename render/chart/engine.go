package chart

import (
	"github.com/safehelm/safehelm/internal/engine"
)

// An Engine is a version of Helm: how it reads and merges values, runs
// templates and orders the output. Packages helm3 and helm4 each have one.
type Engine engine.Handle

// String returns "helm3" or "helm4", and "" for the zero Engine.
func (e Engine) String() string {
	if e := engine.Handle(e).Unwrap(); e != nil {
		return e.Name()
	}
	return ""
}
