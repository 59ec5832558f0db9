package source

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/Masterminds/semver/v3"

	"github.com/safehelm/safehelm/internal/invalid"
)

// choose returns the index in versions that Helm would pick: the one spelt as
// wanted, or else the highest in the range.
func choose(versions []string, want string) (int, error) {
	inRange, err := parseRange(want)
	if err != nil {
		return 0, err
	}
	if i := slices.Index(versions, want); i >= 0 && want != "" {
		return i, nil
	}
	var best, highest *semver.Version
	var chosen int
	for i, text := range versions {
		v, err := semver.NewVersion(text)
		if err != nil {
			continue
		}
		if highest == nil || v.GreaterThan(highest) {
			highest = v
		}
		if (best == nil || v.GreaterThan(best)) && inRange.Check(v) {
			best, chosen = v, i
		}
	}
	switch {
	case best != nil:
		return chosen, nil
	case highest == nil:
		return 0, fmt.Errorf("%w: the chart has no versions", ErrNotFound)
	case want == "":
		return 0, fmt.Errorf(`%w: the chart has only prereleases, such as %s; the range ">=0.0.0-0" takes them`, ErrNotFound, highest.Original())
	}
	return 0, fmt.Errorf("%w: no version matches %q; the highest is %s", ErrNotFound, want, highest.Original())
}

func parseRange(text string) (*semver.Constraints, error) {
	c, err := semver.NewConstraint(cmp.Or(text, "*"))
	if err != nil {
		return nil, invalid.Errorf("%q is neither a version nor a range", text)
	}
	return c, nil
}

// checkVersion checks a directory's or an archive's chart against the wanted version.
func checkVersion(version, want string) error {
	if want == "" {
		return nil
	}
	_, err := choose([]string{version}, want)
	return err
}

func satisfies(version, want string) bool { return checkVersion(version, want) == nil }
