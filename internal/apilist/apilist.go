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

// Changed returns the APIs of asked whose answer is different in listed, sorted.
func Changed(asked map[string]bool, listed []string) (arrived, gone []string) {
	_, whole := asked[Whole]
	now := make(map[string]bool, len(listed))
	for _, api := range listed {
		if was, known := asked[api]; !was && (known || whole) && !now[api] {
			arrived = append(arrived, api)
		}
		now[api] = true
	}
	for api, was := range asked {
		if was && !now[api] {
			gone = append(gone, api)
		}
	}
	slices.Sort(arrived)
	slices.Sort(gone)
	return arrived, gone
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
