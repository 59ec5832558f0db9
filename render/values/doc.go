// Package values builds a release's values from ordered layers, and remembers
// which layer and line set each one.
//
// A [Layer] is YAML or JSON text, a file, Go data, a --set expression, or a
// ConfigMap or Secret. [Merge] reads the layers and lays each over those before
// it, as Helm does: maps merge, anything else replaces, and a null is kept so
// that it can remove a chart's default later.
//
// A layer that cannot be read is never treated as empty. Errors that wrap
// [ErrInvalid] last until the input changes, and those that wrap [ErrMissing]
// until the source exists. Any other is a failure to read, and is worth a retry.
//
// Values may be secrets. Errors and warnings name keys and lines but never
// quote a value, and a Layer or [Values] prints without its content.
//
// # Limits
//
// Each layer, and the merged values, may be 8 MiB and 100 levels deep. A later
// release may allow more.
package values
