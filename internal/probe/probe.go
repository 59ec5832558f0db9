// Package probe rewrites a chart's templates for a trial pass, whose output is
// never deployed. Neither Helm's engine can be watched or stopped, so the
// rewritten templates report to a [Meter] themselves. The pass shows whether the
// render stays within the limits, which APIs it asks about, and which fields
// change from one render to the next.
package probe

import (
	"slices"
	"strings"
	"sync"
	"text/template/parse"

	"github.com/safehelm/safehelm/internal/charttree"
)

// varying lists the template functions whose result depends on chance, the
// clock or the order of a map, and tpl, which can call any of them.
var varying = strings.Fields(`
	randAlpha randAlphaNum randAscii randBytes randInt randNumeric shuffle uuidv4
	bcrypt htpasswd encryptAES genPrivateKey genCA genCAWithKey
	genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey
	now ago date dateInZone date_in_zone durationRound htmlDate htmlDateInZone
	keys values tpl`)

// A Probe is what is known of a chart's templates. It is safe for concurrent use.
type Probe struct {
	// Varies says that two renders may differ. It is true of any chart that calls tpl.
	Varies bool
	// Asks says that the chart may read the list of APIs.
	Asks bool
	// Counts says that a number may decide how much work the chart does.
	Counts bool

	// rewritten has each template for a pass with the recorder of APIs, and without.
	rewritten map[*charttree.File]map[bool]func() *charttree.File
}

// Scan reads the templates of c and its subcharts.
func Scan(c *charttree.Chart) *Probe {
	p := &Probe{rewritten: map[*charttree.File]map[bool]func() *charttree.File{}}
	for c := range c.All {
		for _, f := range c.Templates {
			p.scan(f)
		}
	}
	return p
}

func (p *Probe) scan(f *charttree.File) {
	text := string(f.Data)
	p.Asks = p.Asks || strings.Contains(text, "APIVersions") ||
		strings.Count(text, "Capabilities") > strings.Count(text, "Capabilities.KubeVersion")
	lazily := func(r rewriter) func() *charttree.File {
		return sync.OnceValue(func() *charttree.File {
			return &charttree.File{Name: f.Name, Data: []byte(r.rewrite(string(f.Data), 1))}
		})
	}
	p.rewritten[f] = map[bool]func() *charttree.File{false: lazily(rewriter{}), true: lazily(rewriter{recording: true})}
	if p.Varies && p.Asks {
		return // the trial pass is certain, and parsing is slow
	}
	trees, _ := parseText(text) // the engine reports the error
	for _, t := range trees {
		eachNode(t.Root, func(node parse.Node) {
			switch n := node.(type) {
			case *parse.IdentifierNode:
				p.Varies, p.Asks = p.Varies || slices.Contains(varying, n.Ident), p.Asks || n.Ident == "tpl"
				p.Counts = p.Counts || metered[n.Ident] != ""
			case *parse.RangeNode:
				p.Counts = true
			}
		})
	}
}

// Rewrite replaces the templates of c, a skeleton of the chart that was scanned.
// Recording says that the list of APIs will be an engine.Recorder.
func (p *Probe) Rewrite(c *charttree.Chart, recording bool) {
	for c := range c.All {
		c.Templates = slices.Clone(c.Templates)
		for i, f := range c.Templates {
			if variants, ok := p.rewritten[f]; ok { // not if two aliases share c
				c.Templates[i] = variants[recording]()
			}
		}
	}
}

// rootName is the name of the template that is not in a define.
const rootName = "\x00root"

func parseText(text string) (map[string]*parse.Tree, error) {
	tree, trees := parse.New(rootName), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	_, err := tree.Parse(text, "", "", trees)
	return trees, err
}

// eachNode visits the children of a node before the node, so visit may rewrite them.
func eachNode(node parse.Node, visit func(parse.Node)) {
	var children []parse.Node
	switch n := node.(type) {
	case *parse.ListNode:
		if n == nil {
			return
		}
		children = n.Nodes
	case *parse.PipeNode:
		if n == nil {
			return
		}
		for _, command := range n.Cmds {
			children = append(children, command.Args...)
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
		eachNode(c, visit)
	}
	visit(node)
}
