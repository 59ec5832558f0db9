package render

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template/parse"

	"github.com/safehelm/safehelm/internal/apilist"
	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/render/bundle"
)

// A pass is the outcome of one run of the engine.
type pass struct {
	files map[string]string
	err   error
}

// executeTwice returns the output, from a pass in which templates see exactly
// what Helm shows them. A second pass finds the APIs that the chart asks about.
// It is returned if the chart has functions that could make it differ.
func (r *run) executeTwice(ctx context.Context) (map[string]string, *pass, error) {
	p, err := probeOf(ctx, r.chart)
	if err != nil {
		return nil, nil, err
	}
	files, err := r.execute(ctx, variation{})
	if err != nil {
		return nil, nil, r.explainFailure(ctx, p, err)
	}
	var second *pass
	if p.asks {
		second = &pass{}
		second.files, second.err = r.execute(ctx, variation{edits: p.recording, recordAPIs: true})
		if second.err != nil && !errors.Is(second.err, bundle.ErrInvalid) {
			return nil, nil, second.err
		}
		if second.err != nil || !p.varies && !maps.Equal(files, second.files) {
			r.apis.ask(apilist.Whole) // the recorder was used as a list
		}
	}
	if err := r.apis.checkAnswered(); err != nil || !p.varies {
		return files, nil, err
	}
	if second == nil || r.apis.readWhole() {
		second = &pass{}
		second.files, second.err = r.execute(ctx, variation{edits: p.shifted})
	}
	return files, second, nil
}

// explainFailure returns the error of a first pass, unless the template may
// have failed for want of an API that did not answer.
func (r *run) explainFailure(ctx context.Context, p *probe, failure error) error {
	if !errors.Is(failure, bundle.ErrInvalid) || len(r.env.Unavailable) == 0 {
		return failure
	}
	if p.asks {
		_, err := r.execute(ctx, variation{edits: p.recording, recordAPIs: true})
		if err != nil && !errors.Is(err, bundle.ErrInvalid) {
			return err
		}
		if err == nil || withoutColumns(err) != withoutColumns(failure) {
			r.apis.ask(apilist.Whole) // the recorder was used as a list, before the failure
		}
	}
	return cmp.Or(r.apis.checkAnswered(), failure)
}

var column = regexp.MustCompile(`(:\d+):\d+`)

// withoutColumns hides the one difference that a probe's edits make to an error.
func withoutColumns(err error) string { return column.ReplaceAllString(err.Error(), "$1") }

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

// A probe is what the second pass over a chart needs.
type probe struct {
	// varies says that two passes may differ, and asks that the chart may read
	// the list of APIs.
	varies, asks bool
	// shifted has the templates that call now, with the clock moved on.
	// Recording also has those that give the list of APIs to the function has.
	shifted, recording map[*charttree.File]*charttree.File
}

func probeOf(ctx context.Context, c *helmchart.Chart) (*probe, error) {
	type key struct{}
	return helmchart.Memo(ctx, c, key{}, func() (*probe, error) {
		p := &probe{shifted: map[*charttree.File]*charttree.File{}, recording: map[*charttree.File]*charttree.File{}}
		for c := range c.Shared().All {
			for _, f := range c.Templates {
				p.scan(f)
			}
		}
		return p, nil
	})
}

// An edit replaces the name of a function in a template's text.
type edit struct {
	call *parse.IdentifierNode
	text string
}

func (p *probe) scan(f *charttree.File) {
	text := string(f.Data)
	p.asks = p.asks || strings.Contains(text, "APIVersions") ||
		strings.Count(text, "Capabilities") > strings.Count(text, "Capabilities.KubeVersion")
	trees, err := parseTemplate(f)
	if err != nil {
		p.varies, p.asks = true, true
		return
	}
	var clocks, tests []edit
	for _, t := range trees {
		eachNode(t.Root, func(node parse.Node) {
			switch n := node.(type) {
			case *parse.IdentifierNode:
				p.varies, p.asks = p.varies || slices.Contains(varying, n.Ident), p.asks || n.Ident == "tpl"
				if n.Ident == "now" {
					clocks = append(clocks, edit{n, later})
				}
			case *parse.PipeNode:
				tests = append(tests, apiTests(n)...)
			}
		})
	}
	if len(clocks) > 0 {
		p.shifted[f] = edited(f, clocks)
	}
	if len(clocks)+len(tests) > 0 {
		p.recording[f] = edited(f, slices.Concat(clocks, tests))
	}
}

// apiTests finds `has API LIST` and `LIST | has API`, where LIST is the list of
// APIs, and turns each into a call that the recorder can answer.
func apiTests(pipe *parse.PipeNode) []edit {
	var edits []edit
	for i, command := range pipe.Cmds {
		call, _ := command.Args[0].(*parse.IdentifierNode)
		if call == nil || call.Ident != "has" && call.Ident != "mustHas" {
			continue
		}
		var list string
		switch {
		case len(command.Args) == 3:
			list = command.Args[2].String()
		case i > 0 && len(pipe.Cmds[i-1].Args) == 1:
			list = pipe.Cmds[i-1].String()
		}
		if strings.HasSuffix(list, ".Capabilities.APIVersions") {
			edits = append(edits, edit{call, list + ".Contains"})
		}
	}
	return edits
}

func edited(f *charttree.File, edits []edit) *charttree.File {
	text := string(f.Data)
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(b.call.Pos, a.call.Pos) })
	for _, e := range edits {
		text = text[:e.call.Pos] + e.text + text[int(e.call.Pos)+len(e.call.Ident):]
	}
	return &charttree.File{Name: f.Name, Data: []byte(text)}
}

// replaceTemplates edits c, which is a copy of the chart that edits were made for.
func replaceTemplates(c *charttree.Chart, edits map[*charttree.File]*charttree.File) {
	if len(edits) == 0 {
		return
	}
	for c := range c.All {
		c.Templates = slices.Clone(c.Templates)
		for i, f := range c.Templates {
			c.Templates[i] = cmp.Or(edits[f], f)
		}
	}
}

// parseTemplate returns the trees of a file and of the templates that it defines.
func parseTemplate(f *charttree.File) (map[string]*parse.Tree, error) {
	tree, trees := parse.New(f.Name), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	_, err := tree.Parse(string(f.Data), "", "", trees)
	return trees, err
}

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
	visit(node)
	for _, c := range children {
		eachNode(c, visit)
	}
}
