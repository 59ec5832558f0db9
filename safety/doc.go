// Package safety makes the decisions that keep a release safe. It does no I/O
// and reads no clock, so that every decision can be tested as a table.
//
//   - [Step] is the state machine. From an action's progress and what was
//     observed, it returns the next progress.
//   - A [Gate] judges each deletion, and holds a [Plan] that looks like a mistake
//     or has a [Risk] that nobody asked for.
//   - A [Policy] holds the caller's choices for both.
//
// Package deploy observes the cluster, asks this package, and acts.
package safety
