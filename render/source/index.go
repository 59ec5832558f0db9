package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	helm "helm.sh/helm/v3/pkg/chart"
)

// A chartVersion is one version of a chart in a repository's index.
type chartVersion struct{ version, url, digest string }

type chartVersions []chartVersion

func (rs chartVersions) size() (total int64) {
	for _, r := range rs {
		total += int64(len(r.version)+len(r.url)+len(r.digest)) + 64
	}
	return total
}

// choose prefers the version with the pinned digest, so that a pin within a range
// outlives newer versions.
func (rs chartVersions) choose(req request) (chartVersion, error) {
	if len(rs) == 0 {
		return chartVersion{}, fmt.Errorf("%w: the index has no chart %q, or no entry for it that Helm accepts", ErrNotFound, req.name)
	}
	versions := make([]string, len(rs))
	for i, r := range rs {
		if req.digest != "" && r.digest == req.digest && satisfies(r.version, req.version) {
			return r, nil
		}
		versions[i] = r.version
	}
	i, err := choose(versions, req.version)
	if err != nil {
		return chartVersion{}, err
	}
	// A registry's pin is on its manifest, which an index does not list.
	if r := rs[i]; req.digest != "" && r.digest != "" && !strings.HasPrefix(r.url, "oci://") {
		return chartVersion{}, fmt.Errorf("%w: %s %s has digest %s, not the pinned %s", ErrVerification, req.name, r.version, r.digest, req.digest)
	}
	return rs[i], nil
}

// An index has the fields of index.yaml that are needed to find a chart.
type index struct {
	APIVersion string `yaml:"apiVersion"`
	Entries    map[string][]indexEntry
}

type indexEntry struct {
	Name, Version, Type, Digest string
	URLs                        []string
	Maintainers                 []*struct{}
	Dependencies                []*struct{ Alias string }
}

// valid reports whether Helm would keep e when it loads the index.
func (e indexEntry) valid() bool {
	meta := helm.Metadata{APIVersion: helm.APIVersionV1, Name: e.Name, Version: e.Version, Type: e.Type}
	for _, d := range e.Dependencies { // one by one, since an index may repeat a name
		if d == nil || (&helm.Dependency{Alias: d.Alias}).Validate() != nil {
			return false
		}
	}
	return meta.Validate() == nil && !slices.Contains(e.Maintainers, nil)
}

// parseIndex returns the versions of one chart.
func parseIndex(data []byte, name string) (chartVersions, error) {
	var parsed index
	var err error
	if json.Valid(data) {
		err = json.Unmarshal(data, &parsed)
	} else if err = yaml.Unmarshal(excerpt(data, name), &parsed); err != nil {
		parsed = index{} // the excerpt may refer to an anchor in another chart
		err = yaml.Unmarshal(data, &parsed)
	}
	if _, ok := errors.AsType[*yaml.TypeError](err); ok {
		return nil, errors.New("it has another structure") // the message would quote the server
	} else if err != nil {
		return nil, err
	}
	if parsed.APIVersion == "" {
		return nil, errors.New("it has no apiVersion")
	}
	var found chartVersions
	for _, e := range parsed.Entries[name] {
		digest := "sha256:" + strings.TrimPrefix(strings.ToLower(e.Digest), "sha256:")
		if !digestFormat.MatchString(digest) {
			digest = ""
		}
		if len(e.URLs) > 0 && e.valid() {
			found = append(found, chartVersion{e.Version, e.URLs[0], digest})
		}
	}
	return slices.Clip(found), nil
}

var (
	listItem = regexp.MustCompile(`^  -( |$)`)
	plainKey = regexp.MustCompile(`^  ([\w.-]+):$`)
)

// excerpt drops the other charts from an index laid out as Helm writes it, and
// returns any other index whole. Parsing the whole of a large index takes seconds,
// and more memory than an operator's pod usually has.
func excerpt(data []byte, name string) []byte {
	var kept []byte
	inEntries, keep := false, true
	for line := range bytes.Lines(data) {
		text := bytes.TrimRight(line, " \r\n")
		switch indent := len(text) - len(bytes.TrimLeft(text, " ")); {
		case len(text) == 0 || text[indent] == '#':
		case indent == 0:
			inEntries, keep = string(text) == "entries:", true
		case indent == 1:
			return data
		case indent == 2 && inEntries && !listItem.Match(text):
			key := plainKey.FindSubmatch(text)
			keep = key == nil || string(key[1]) == name
		}
		if keep {
			kept = append(kept, line...)
		}
	}
	return kept
}
