package probe

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/engine"
	"github.com/safehelm/safehelm/internal/templates"
)

// A LookupFunc is the template function lookup.
type LookupFunc func(apiVersion, kind, namespace, name string) (map[string]any, error)

// A Trial is one trial pass. It stops at a limit, or when its context ends.
type Trial struct {
	meter
	probe  *Probe
	engine engine.Engine
	lookup LookupFunc

	// templates are those that include can name at this point of the pass, and
	// functions are the names that they have been given.
	templates *template.Template
	functions map[string]bool
	texts     map[string]*source
	lookups   map[[4]string]bool
	varied    bool
	// inText says that text for tpl is running, and not a template of the chart that it includes.
	// textDefines says that a running text has templates of its own.
	inText, textDefines bool
}

const missingKey = "missingkey=zero"

// NewTrial returns a pass that imitates e.
func (p *Probe) NewTrial(ctx context.Context, e engine.Engine, lookup LookupFunc) *Trial {
	return &Trial{
		meter: meter{ctx: ctx}, probe: p, engine: e, lookup: lookup,
		templates: template.New("").Option(missingKey), functions: map[string]bool{}, texts: map[string]*source{},
		lookups: map[[4]string]bool{},
	}
}

// Varied reports whether the pass called a function that may answer differently next time.
func (t *Trial) Varied() bool { return t.varied }

// callback stands in for each template file, so that the engine decides which
// files run, in what order, and what they see. Lookup is the only function of
// Helm 3 that a caller can supply.
const callback = `{{ (lookup "" "" "" "trial").trial.RunFile .Template.Name . }}`

// Render is [engine.Engine.Render], for a skeleton of the chart that was parsed.
// It replaces the skeleton's templates.
func (t *Trial) Render(in engine.Input) (map[string]string, error) {
	if err := t.addFiles(in.Chart); err != nil {
		return nil, err
	}
	data := []byte(callback)
	for c := range in.Chart.All {
		c.Templates = slices.Clone(c.Templates)
		for i, f := range c.Templates {
			c.Templates[i] = &charttree.File{Name: f.Name, Data: data}
		}
	}
	in.Clients = client{trial: t}
	return t.engine.Render(in)
}

func (t *Trial) addFiles(top *charttree.Chart) error {
	sources := map[string]*source{}
	for c := range top.All {
		dir, library := c.ChartFullPath(), strings.EqualFold(c.Metadata.Type, "library")
		for _, f := range c.Templates {
			if !library || templates.IsPartial(f.Name) {
				sources[path.Join(dir, f.Name)] = t.probe.files[f]
			}
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(sources), templates.Compare) {
		if _, err := t.add(name, sources[name]); err != nil {
			return err
		}
	}
	return nil
}

// add makes a source's templates known, with the functions that they call.
func (t *Trial) add(name string, s *source) (*template.Template, error) {
	if s.Err != nil {
		return nil, s.Err
	}
	for function := range s.functions {
		if !t.functions[function] && !slices.Contains(builtins, function) {
			t.functions[function] = true
			t.templates.Funcs(template.FuncMap{function: t.function(function)})
		}
	}
	for name, tree := range s.Defines {
		if _, err := t.templates.AddParseTree(name, tree); err != nil {
			return nil, err
		}
	}
	return t.templates.AddParseTree(name, s.Root)
}

// RunFile is for the callback.
func (t *Trial) RunFile(name string, dot any) (string, error) {
	t.file, t.counts = name, nil
	text, err := t.include(name, dot)
	if err != nil {
		return "", err
	}
	return text, t.countOutput(text)
}

func (t *Trial) include(name string, dot any) (string, error) {
	defer func(outer bool) { t.inText = outer }(t.inText)
	t.inText = t.textDefines
	return t.capture(name, 1, func(out *output) error { return t.templates.ExecuteTemplate(out, name, dot) })
}

func (t *Trial) tpl(text string, dot any) (string, error) {
	if err := t.countTpl(); err != nil || !strings.Contains(text, "{{") {
		return withoutNoValue(text), err
	}
	defer func(text string, in, defines bool) { t.text, t.inText, t.textDefines = text, in, defines }(t.text, t.inText, t.textDefines)
	t.text, t.inText = text, true
	s, err := t.parse(text)
	if err != nil {
		return "", err
	}
	if outer, functions := t.templates, t.functions; len(s.Defines) > 0 { // they last only for this call
		defer func() { t.templates, t.functions = outer, functions }()
		t.textDefines = true
		t.templates, t.functions = template.Must(outer.Clone()).Option(missingKey), maps.Clone(functions)
	}
	root, err := t.add("gotpl", s)
	if err != nil {
		return "", err
	}
	text, err = t.capture("tpl", tplDepth, func(out *output) error { return root.Execute(out, dot) })
	return withoutNoValue(text), err
}

// parse reads each text for tpl once.
func (t *Trial) parse(text string) (*source, error) {
	if t.texts[text] == nil {
		size := len(text) + strings.Count(text, "{{")*actionSize
		if err := cmp.Or(t.checkSize("the parsed text for tpl", float64(size)), t.spend(size)); err != nil {
			return nil, err
		}
		t.texts[text] = instrument(templates.Parse("tpl", text))
	}
	return t.texts[text], nil
}

func withoutNoValue(text string) string { return strings.ReplaceAll(text, "<no value>", "") }

// client is the engine's way to the trial: every lookup finds it.
type client struct {
	dynamic.NamespaceableResourceInterface
	trial *Trial
}

func (c client) GetClientFor(string, string) (dynamic.NamespaceableResourceInterface, bool, error) {
	return c, false, nil
}

func (c client) Get(context.Context, string, metav1.GetOptions, ...string) (*unstructured.Unstructured, error) {
	return &unstructured.Unstructured{Object: map[string]any{"trial": c.trial}}, nil
}
