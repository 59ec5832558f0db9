// Package bundle holds the desired state of a release, sealed by a digest.
//
// A [Bundle] exists only if [Seal] accepted all of its content or [Unmarshal]
// verified it, so a failed render, an empty file or half a download can never be
// mistaken for "nothing should run". The zero Bundle is refused everywhere.
//
// A [Source] yields bundles: a chart with its values (see package render), a
// Bundle itself, or plain objects sealed by [FromObjects].
package bundle
