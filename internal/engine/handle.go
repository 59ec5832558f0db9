package engine

// A Handle hides an [Engine] behind the public type chart.Engine.
type Handle struct{ engine Engine }

// Wrap returns the handle of e.
func Wrap(e Engine) Handle { return Handle{e} }

// Unwrap returns the engine, which is nil for the zero Handle.
func (h Handle) Unwrap() Engine { return h.engine }
