// Package render turns a chart and its values into a sealed bundle.
//
// [Source] binds a chart to layers of values. Hand the result to package deploy,
// which renders it against a cluster when its input changes, or to [Offline]:
//
//	src := render.Source(web, values.File("production.yaml"))
//	b, err := render.Offline(ctx, src, bundle.Request{Name: "web", Namespace: "shop"})
//
// In both cases package schema checks the values, Helm's engine runs the
// templates, and each post-render [Step] runs. A trial render finds the fields
// that differ in every render. The result is a complete bundle or an error, never
// a partial bundle.
//
// # Errors
//
// A fault of the input, which no retry will cure, wraps [bundle.ErrInvalid]:
// bad values, a failing template, output that is not Kubernetes objects, a patch
// that does not apply. A failure to read values, resolve a schema or look up an
// object does not. No error quotes the values or the output.
//
// # Limits
//
// A render may produce 64 MiB. A trial pass refuses values that would exhaust the
// process, such as a huge count or a value that passes itself to tpl. It is no
// sandbox for a hostile chart. docs/render.md lists the limits.
package render
