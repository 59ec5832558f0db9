// Package drift compares desired Kubernetes objects with live ones. It does no
// I/O and needs no schema: it reads how lists merge, and who wrote what, from
// the live object's managedFields.
//
// [Compare] gives the changed fields, what was added by hand, and a [Patch].
// It works locally, and says when its verdict is certain. Otherwise, dry-run a
// forced server-side apply of the object from [Preserve], and give the server's
// answer to [CompareDryRun]. A verdict holds for as long as the desired object,
// the options and the live object's [Fingerprint] stay the same.
//
// An [Exclusion] makes a field keep its live value. [Preserve] puts those values
// into the object to apply, for corrections and upgrades alike.
//
// A [Diff] is safe to print: it names a Secret's keys and never its values.
//
// No function modifies its arguments, and all are safe for concurrent use.
package drift
