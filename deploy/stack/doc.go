// Package stack deploys releases that depend on each other, such as an
// operator's CRDs, the operator, and its resources.
//
// A [Stack] is a layer over a [deploy.Deployer], and has no goroutine or stored
// state of its own. Each call reads the releases, does what it can, and says when
// to call again, so any process can make the next call.
//
//   - All releases are checked and planned before any is written, each as if
//     those that it needs were applied. If one is refused or held, none begins.
//   - A release begins when all that it needs are deployed and healthy. Releases
//     that do not need each other roll out together.
//   - A release that fails stops those that need it, and no others.
//   - A release that is missing from the stack is left alone. Removal is explicit,
//     and goes in reverse order.
//
// In pull mode a stack travels as one [Bundle], so an agent gets all of it or none.
package stack
