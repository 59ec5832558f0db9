// Package apilist reads bundle.Content.APIs: the APIs that a render asked
// about, each with whether the cluster listed it.
package apilist

import (
	"maps"
	"slices"
	"strings"
)

// Whole is the key that says that the chart read the list itself. Every listed
// API is then a key too, and any other API counts as asked about and absent.
const Whole = "*"

// Changed reports whether an API of asked has come or gone. Listed is sorted. An
// API of an unavailable group is unknown, and does not count as gone.
func Changed(asked map[string]bool, listed, unavailable []string) bool {
	for api, was := range asked {
		if _, is := slices.BinarySearch(listed, api); is != was && api != Whole && (is || !slices.Contains(unavailable, Group(api))) {
			return true
		}
	}
	_, whole := asked[Whole]
	return whole && slices.ContainsFunc(listed, func(api string) bool { return !asked[api] })
}

// Unanswered returns the first API of asked that is absent and whose group is
// unavailable, with that group. If the whole list was read, any such group counts.
func Unanswered(asked map[string]bool, unavailable []string) (api, group string, found bool) {
	if len(unavailable) == 0 {
		return "", "", false
	}
	for _, api := range slices.Sorted(maps.Keys(asked)) {
		if group := Group(api); api != Whole && !asked[api] && slices.Contains(unavailable, group) {
			return api, group, true
		}
	}
	if _, whole := asked[Whole]; whole {
		return Whole, slices.Min(unavailable), true
	}
	return "", "", false
}

// Group returns the group of "apps/v1" or "apps/v1/Deployment". That of "v1"
// and "v1/Pod" is empty.
func Group(api string) string {
	if group, _, _ := strings.Cut(api, "/"); group != "v1" {
		return group
	}
	return ""
}
