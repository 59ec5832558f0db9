package cause

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/risk"
	"github.com/safehelm/safehelm/internal/separator"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
)

// Mistakes returns the reasons to hold a plan whatever its risks, for
// [safety.Stakes]: those that lie in the chart, and the others. What the
// earlier revision already had is not held again.
func (in *Input) Mistakes() (ofChart, others []string) {
	var earlier Revision
	if len(in.Earlier) > 0 {
		earlier = in.Earlier[0]
		if earlier.Chart.Name != in.Content.Chart.Name && runsOtherImages(in.Change) {
			ofChart = append(ofChart, fmt.Sprintf("it would replace chart %s with %s, which runs other images", earlier.Chart.Name, in.Content.Chart.Name))
		}
	}
	for _, key := range newlyOverwritten(in.Content.Overwritten, earlier.Documents) {
		ofChart = append(ofChart, fmt.Sprintf(`the chart prints %s and loses it, because no "---" parts it from the next object`, key))
	}
	var places []string
	sealed := encrypted(earlier.Values, "")
	for _, pointer := range encrypted(in.Content.Values, "") {
		if !slices.Contains(sealed, pointer) {
			places = append(places, in.locate(pointer))
		}
	}
	if len(places) > 0 {
		others = append(others, "the values are still encrypted, at "+printable.List(places))
	}
	return ofChart, others
}

// runsOtherImages reports whether at least half of the running images are replaced
// by new ones.
func runsOtherImages(c risk.Change) bool {
	before, after := images(c.Live), images(c.Planned)
	kept := 0
	for name := range before {
		if after[name] {
			kept++
		}
	}
	return len(before) > 0 && 2*kept <= len(before) && kept < len(after)
}

// images returns the names of the images that the objects run. A mirror or a new
// version runs the same program, so the registry, folder and tag are left out.
func images(objects risk.Objects) map[string]bool {
	names := map[string]bool{}
	for _, obj := range objects {
		for _, container := range object.Items(workload.PodSpec(obj), "containers") {
			name, _, _ := strings.Cut(object.Text(container, "image"), "@")
			name, _, _ = strings.Cut(path.Base(name), ":")
			names[name] = true
		}
	}
	return names
}

func newlyOverwritten(lost []bundle.Key, earlier bundle.Manifest) []bundle.Key {
	lost = slices.Clone(lost)
	for _, doc := range earlier {
		if len(lost) > 0 {
			before := separator.Overwritten(doc.YAML)
			lost = slices.DeleteFunc(lost, func(key bundle.Key) bool { return slices.Contains(before, key) })
		}
	}
	return lost
}

// ciphertext matches what SOPS, hiera-eyaml, Ansible Vault, age and PGP leave in a value.
var ciphertext = regexp.MustCompile(`^\s*(ENC\[(AES256_GCM|PKCS7|GPG),|\$ANSIBLE_VAULT;|-----BEGIN (AGE ENCRYPTED FILE|PGP MESSAGE)-----)`)

// encrypted returns JSON Pointers to the values that are ciphertext. It leaves out
// the keys of SOPS itself, and the manifests that a controller in the cluster
// decrypts.
func encrypted(tree any, pointer string) (pointers []string) {
	switch tree := tree.(type) {
	case string:
		if ciphertext.MatchString(tree) {
			return []string{pointer}
		}
	case []any:
		for i, item := range tree {
			pointers = append(pointers, encrypted(item, valuetree.Child(pointer, strconv.Itoa(i)))...)
		}
	case map[string]any:
		if pointer != "" && tree["sops"] != nil {
			return nil
		}
		for key, value := range tree {
			if key != "sops" {
				pointers = append(pointers, encrypted(value, valuetree.Child(pointer, key))...)
			}
		}
	}
	slices.Sort(pointers)
	return pointers
}
