// Package source finds a chart, verifies it and completes its dependencies.
//
// [Load] reads a directory, an archive, an HTTP repository or an OCI registry, and
// [LoadFS] an [io/fs.FS]. Both return a whole chart or an error. Use [errors.Is]
// to test for [ErrNotFound], [ErrUnauthorized], [ErrVerification] and
// [ErrUnavailable]. One that no retry will cure also matches ErrInvalid of package
// render/bundle.
//
// Call them on every reconcile with one [Cache]: an unchanged chart comes back
// as the same pointer, usually without a request.
//
// A load is configured only by its [Options]. It writes no file, runs no
// credential helper, and reads neither Helm's home nor Docker's configuration.
// Credentials are sent only to the server that they are for, and never follow a
// redirect to another scheme, host or port.
package source
