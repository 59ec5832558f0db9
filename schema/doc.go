// Package schema checks values against a chart before anything is rendered.
//
// [Compile] prepares a chart once, and [Schema.Check] then returns all [Findings]
// for a set of values: what values.schema.json refuses, in the chart and each
// enabled subchart; keys that nothing reads, with the path that was probably
// meant; and other likely mistakes that Helm accepts silently. Each finding has
// its file and line, and none quotes a value.
//
// The verdict is Helm's, except that keys which Helm's own mechanics put among
// a chart's values cannot fail its schema: an undeclared "global", globals
// inherited from a parent, and the conditions that a parent names. Each such
// exemption is reported as a note. One refusal is added: a number above a million
// that a template would count up to.
//
// A $ref resolves among the chart's files. Nothing is read from the host, and
// nothing from the network without a [Resolver]. Values that are wrong
// ([ErrInvalid]) and a schema that cannot be used ([ErrUnchecked]) are different
// errors, and both refuse the values.
package schema
