package apicheck

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// features lists what a program can rely on in a package, so that a change
// breaks a program only if it takes a line away.
func features(pkg *types.Package) (lines []string) {
	qualify := func(other *types.Package) string {
		if other == pkg {
			return ""
		}
		return strings.TrimPrefix(other.Path(), module+"/")
	}
	l := lister{qualify: qualify}
	for _, name := range pkg.Scope().Names() {
		if obj := pkg.Scope().Lookup(name); obj.Exported() {
			l.object(obj)
		}
	}
	for _, line := range l.lines {
		lines = append(lines, strings.TrimPrefix(pkg.Path(), module+"/")+": "+line)
	}
	return lines
}

type lister struct {
	qualify types.Qualifier
	lines   []string
}

func (l *lister) add(format string, args ...any) {
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

func (l *lister) object(obj types.Object) {
	switch name := obj.Name(); obj := obj.(type) {
	case *types.Const:
		l.add("const %s %s = %s", name, l.text(obj.Type()), obj.Val().ExactString())
	case *types.Var:
		l.add("var %s %s", name, l.text(obj.Type()))
	case *types.Func:
		l.add("func %s%s", name, l.signature(obj))
	case *types.TypeName:
		l.named(name, types.Unalias(obj.Type()))
	}
}

func (l *lister) named(name string, t types.Type) {
	switch under := t.Underlying().(type) {
	case *types.Interface:
		// One line, because one more method breaks those who implement it.
		var methods []string
		for method := range under.Methods() {
			methods = append(methods, method.Name()+l.signature(method))
		}
		slices.Sort(methods)
		l.add("type %s interface { %s }", name, strings.Join(methods, "; "))
		return
	case *types.Struct:
		if l.add("type %s struct", name); types.Comparable(t) {
			l.add("type %s is comparable", name)
		}
		for i := range under.NumFields() {
			if field := under.Field(i); field.Exported() {
				embedded := map[bool]string{true: "embedded "}[field.Embedded()]
				l.add("%sfield %s.%s %s", embedded, name, field.Name(), strings.TrimSpace(l.text(field.Type())+" "+under.Tag(i)))
			}
		}
	default:
		l.add("type %s %s", name, l.text(under))
	}
	byValue := types.NewMethodSet(t)
	for selection := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if method := selection.Obj(); method.Exported() && strings.HasPrefix(method.Pkg().Path(), module) {
			star := map[bool]string{true: "*"}[byValue.Lookup(method.Pkg(), method.Name()) == nil]
			l.add("method (%s%s) %s%s", star, name, method.Name(), l.signature(method))
		}
	}
}

func (l *lister) signature(function types.Object) string {
	return strings.TrimPrefix(l.text(function.Type()), "func")
}

// text leaves out the names of a function's parameters, on which nothing depends.
func (l *lister) text(t types.Type) string {
	if s, ok := t.(*types.Signature); ok && s.TypeParams() == nil {
		t = types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic())
	}
	return types.TypeString(t, l.qualify)
}

func unnamed(tuple *types.Tuple) *types.Tuple {
	var vars []*types.Var
	for v := range tuple.Variables() {
		vars = append(vars, types.NewParam(0, nil, "", v.Type()))
	}
	return types.NewTuple(vars...)
}
