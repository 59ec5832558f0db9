// Package safety makes the decisions that keep a release safe. It does no I/O
// and reads no clock, so that every decision can be tested as a table.
//
//   - [Step] is the state machine: where an operation stands and what was
//     observed give where it goes next.
//   - A [Gate] judges each deletion, and holds a [Plan] that looks like a mistake
//     or has a [Risk] that nobody asked for.
//   - A [Policy] holds the caller's choices for both.
//
// Package deploy observes the cluster, asks this package, and acts.
package safety
