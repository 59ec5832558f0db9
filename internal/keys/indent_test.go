package keys_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/safehelm/safehelm/internal/testenv/corpus"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/values"
)

// A slip is one key of a document indented by one level too few or too many.
type slip struct {
	kind, written, meant string
	apply                func()
}

// slips lists the wrong indents that leave a document valid YAML: the last key
// of a map moves out, or the key after a map moves in.
func slips(node *yaml.Node, path string) (all []slip) {
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		inner, at := node.Content[i+1], valuetree.Child(path, node.Content[i].Value)
		if inner.Kind != yaml.MappingNode || len(inner.Content) == 0 {
			continue
		}
		last := len(inner.Content) - 2
		key := inner.Content[last].Value
		all = append(all, slip{"too-shallow", valuetree.Child(path, key), valuetree.Child(at, key), func() {
			node.Content, inner.Content = slices.Insert(node.Content, i+2, inner.Content[last:]...), inner.Content[:last]
		}})
		if i+2 < len(node.Content) {
			next := node.Content[i+2].Value
			all = append(all, slip{"too-deep", valuetree.Child(at, next), valuetree.Child(path, next), func() {
				inner.Content = append(inner.Content, node.Content[i+2:i+4]...)
				node.Content = slices.Delete(node.Content, i+2, i+4)
			}})
		}
		all = append(all, slips(inner, at)...)
	}
	return all
}

// Here the mistake stands in a real file, among keys that are right. Only keys
// that the defaults have are moved, and not to where the defaults have one too.
func TestAccuracyOnIndents(t *testing.T) {
	const triesPerFile = 5
	var total score
	byKind := map[string]*score{"too-shallow": {}, "too-deep": {}}
	for _, public := range corpus.All(t) {
		check, defaults := newChecker(t, public.Dir), publicDefaults(t, public.Dir)
		isDefault := func(pointer string) bool {
			_, ok := valuetree.Lookup(defaults, pointer)
			return ok
		}
		for _, file := range examples(t, public.Dir) {
			data, err := os.ReadFile(file)
			require.NoError(t, err)
			for try := range triesPerFile {
				var doc yaml.Node
				if yaml.Unmarshal(data, &doc) != nil || len(doc.Content) == 0 {
					break
				}
				all := slices.DeleteFunc(slips(doc.Content[0], ""), func(s slip) bool { return !isDefault(s.meant) || isDefault(s.written) })
				if try >= len(all) {
					break
				}
				s := all[rand.New(rand.NewPCG(1, 2)).Perm(len(all))[try]]
				s.apply()
				text, err := yaml.Marshal(&doc)
				require.NoError(t, err)
				layer := values.YAML("slip", text)
				if _, err := values.Merge(t.Context(), layer); err != nil {
					continue // the key now repeats another
				}
				found := check(layer)
				byKind[s.kind].add(found, s.written, s.meant)
				if !total.add(found, s.written, s.meant) {
					t.Logf("%s %s: %s for %s: %v", public.Name, filepath.Base(file), s.written, s.meant, found)
				}
			}
		}
	}
	if total.mistakes == 0 {
		t.Skip("the charts in CHART_CORPUS have no example values")
	}
	byKind["too-shallow"].log(t, "too-shallow")
	byKind["too-deep"].log(t, "too-deep")
	total.log(t, "all")
	assert.GreaterOrEqual(t, percent(total.flagged, total.mistakes), 95.0)
	assert.GreaterOrEqual(t, percent(total.right, total.mistakes), 85.0)
}
