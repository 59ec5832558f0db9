// Package source finds a chart, verifies it and completes its dependencies.
//
// [Load] reads a directory, an archive, an HTTP repository or an OCI registry,
// and [LoadFS] an [io/fs.FS]. Both return a whole chart or an error, which
// [errors.Is] sorts into [ErrNotFound], [ErrUnauthorized], [ErrVerification]
// and [ErrUnavailable]. One that no retry will cure also matches ErrInvalid of
// package render/bundle.
//
// Call them on every reconcile with one [Cache]: an unchanged chart comes back
// as the same pointer, usually without a request.
//
// All that a load knows comes from its [Options]. It writes no file, runs no
// credential helper, and reads neither Helm's home nor Docker's configuration.
// [Credentials] go to the server that they are for, and never follow a
// redirect to another scheme, host or port.
package source
