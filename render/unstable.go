package render

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"

	helm "helm.sh/helm/v3/pkg/chart"

	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/bundle"
)

// varying lists the template functions whose result depends on chance, the
// clock or the order of a map, and tpl, which can call any of them.
var varying = strings.Fields(`
	randAlpha randAlphaNum randAscii randBytes randInt randNumeric shuffle uuidv4
	bcrypt htpasswd encryptAES genPrivateKey genCA genCAWithKey
	genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey
	now ago date dateInZone date_in_zone durationRound htmlDate htmlDateInZone
	keys values tpl`)

// later stands in for now in the second render. Two renders in a row would
// agree on the time to the second, and this differs in every unit.
const later = `(now|dateModify "9625h1m1s")`

// A probe is what the second render of a chart needs.
type probe struct {
	needed  bool
	shifted map[*helm.File]*helm.File // the templates that call now
}

func probeOf(ctx context.Context, c *helmchart.Chart) (*probe, error) {
	type key struct{}
	return helmchart.Memo(ctx, c, key{}, func() (*probe, error) {
		p := &probe{shifted: map[*helm.File]*helm.File{}}
		eachChart(c.Shared(), func(c *helm.Chart) {
			for _, f := range c.Templates {
				p.scan(f)
			}
		})
		return p, nil
	})
}

func (p *probe) scan(f *helm.File) {
	text := string(f.Data)
	tree, trees := parse.New(f.Name), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, "", "", trees); err != nil {
		p.needed = true
		return
	}
	var clocks []int
	for _, t := range trees {
		eachCall(t.Root, func(call *parse.IdentifierNode) {
			p.needed = p.needed || slices.Contains(varying, call.Ident)
			if call.Ident == "now" {
				clocks = append(clocks, int(call.Pos))
			}
		})
	}
	slices.Sort(clocks)
	for _, at := range slices.Backward(clocks) {
		text = text[:at] + later + text[at+len("now"):]
	}
	if len(clocks) > 0 {
		p.shifted[f] = &helm.File{Name: f.Name, Data: []byte(text)}
	}
}

// shiftClock edits c, which is a copy of the chart that p was made from.
func (p *probe) shiftClock(c *helm.Chart) {
	eachChart(c, func(c *helm.Chart) {
		c.Templates = slices.Clone(c.Templates)
		for i, f := range c.Templates {
			if shifted := p.shifted[f]; shifted != nil {
				c.Templates[i] = shifted
			}
		}
	})
}

func eachChart(c *helm.Chart, visit func(*helm.Chart)) {
	visit(c)
	for _, sub := range c.Dependencies() {
		eachChart(sub, visit)
	}
}

func eachCall(node parse.Node, visit func(*parse.IdentifierNode)) {
	var children []parse.Node
	switch n := node.(type) {
	case *parse.IdentifierNode:
		visit(n)
	case *parse.ListNode:
		if n != nil {
			children = n.Nodes
		}
	case *parse.PipeNode:
		if n != nil {
			for _, command := range n.Cmds {
				children = append(children, command.Args...)
			}
		}
	case *parse.ActionNode:
		children = []parse.Node{n.Pipe}
	case *parse.TemplateNode:
		children = []parse.Node{n.Pipe}
	case *parse.ChainNode:
		children = []parse.Node{n.Node}
	case *parse.IfNode:
		children = []parse.Node{n.Pipe, n.List, n.ElseList}
	case *parse.RangeNode:
		children = []parse.Node{n.Pipe, n.List, n.ElseList}
	case *parse.WithNode:
		children = []parse.Node{n.Pipe, n.List, n.ElseList}
	}
	for _, c := range children {
		eachCall(c, visit)
	}
}

// unstableFields returns the fields of first that are not the same in second.
func unstableFields(first, second []*document) []bundle.Fields {
	others := map[bundle.Key][]map[string]any{}
	for _, doc := range without(second, first) {
		objects, _ := doc.Objects() // what does not decode matches nothing
		for _, obj := range objects {
			key := bundle.KeyOf(obj)
			others[key] = append(others[key], obj.Object)
		}
	}
	var unstable []bundle.Fields
	for _, doc := range without(first, second) {
		objects, _ := doc.Objects() // sealing reports the error
		for _, obj := range objects {
			key, paths := bundle.KeyOf(obj), []string{""}
			if queue := others[key]; len(queue) > 0 {
				paths, others[key] = differences(obj.Object, queue[0], ""), queue[1:]
			}
			if len(paths) > 0 {
				unstable = append(unstable, bundle.Fields{Key: key, Paths: paths})
			}
		}
	}
	return unstable
}

func without(docs, others []*document) []*document {
	seen := map[bundle.Document]bool{}
	for _, doc := range others {
		seen[doc.Document] = true
	}
	return slices.DeleteFunc(slices.Clone(docs), func(doc *document) bool { return seen[doc.Document] })
}

func differences(a, b any, path string) []string {
	var paths []string
	switch a := a.(type) {
	case map[string]any:
		if b, ok := b.(map[string]any); ok {
			keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
			slices.Sort(keys)
			for _, key := range slices.Compact(keys) {
				paths = append(paths, differences(a[key], b[key], valuetree.Child(path, key))...)
			}
			return paths
		}
	case []any:
		if b, ok := b.([]any); ok && len(a) == len(b) {
			for i := range a {
				paths = append(paths, differences(a[i], b[i], valuetree.Child(path, strconv.Itoa(i)))...)
			}
			return paths
		}
	}
	if !reflect.DeepEqual(a, b) {
		return []string{path}
	}
	return nil
}
