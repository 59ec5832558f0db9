package schema

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/printable"
)

// A validator is one chart's compiled schema. It is immutable.
type validator struct {
	root *jsonschema.Schema
	// unusable says why root is nil.
	unusable string
	// needsResolver says that some $ref leads outside the chart.
	needsResolver bool
	// byLocation maps the location in a validation error to its subschema.
	byLocation map[string]*jsonschema.Schema
	// placeholders maps a pattern that matches everything to the one it replaces.
	placeholders map[string]string
	// dropped lists the replaced patterns under a subschema's "not", "if" and similar keywords.
	dropped map[*jsonschema.Schema][]string
	// passing is values that root has accepted, or nil.
	passing map[string]any
	// caveats are findings that apply to any values. Their Source is relative to the chart.
	caveats []Finding
}

// A loader hands documents to the compiler.
type loader struct {
	*validator
	files  *chartFiles
	remote *fetcher
	// failure is an error that a retry may fix.
	failure error
	// missing says that some document could not be found.
	missing bool
}

// compileValidator fails only if a retry may succeed. A schema that can never
// compile gives a validator that says why.
func compileValidator(ctx context.Context, c *charttree.Chart, remote *fetcher) (v *validator, err error) {
	v = &validator{byLocation: map[string]*jsonschema.Schema{}, placeholders: map[string]string{}}
	defer func() {
		if r := recover(); r != nil {
			v.root, v.unusable = nil, fmt.Sprintf("compiling the schema panicked: %v", r)
		}
	}()
	l := &loader{validator: v, files: newChartFiles(c), remote: remote}
	compiler := jsonschema.NewCompiler()
	compiler.Formats = helmFormats()
	compiler.LoadURL = func(location string) (io.ReadCloser, error) {
		data, err := l.load(ctx, location)
		return io.NopCloser(bytes.NewReader(data)), err
	}
	if v.root, err = compiler.Compile(fileRoot + schemaFile); err != nil && l.missing && l.failure == nil {
		// The compiler visits references in random order. A different error each time would
		// make a caller's status change on every reconcile.
		err = cmp.Or(l.firstMissing(ctx, fileRoot+schemaFile, map[string]bool{}), err)
	}
	switch {
	case l.failure != nil:
		return nil, &resolveError{chart: c.ChartFullPath(), cause: l.failure}
	case err != nil:
		v.root, v.unusable = nil, explainCompile(err)
	default:
		for _, s := range reachable(v.root, subschemas) {
			v.byLocation[s.Location] = s
			if s.Enum != nil && len(s.Enum) == 0 {
				s.Always = new(false) // Version 5 would ignore an empty enum.
			}
		}
		v.relaxNegations()
		v.rememberPassing(c.Values)
	}
	return v, nil
}

func (l *loader) load(ctx context.Context, location string) ([]byte, error) {
	name, data, err := l.read(ctx, location)
	if err != nil {
		l.missing = true
		return nil, err
	}
	adapted, err := adapt(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w", name, err)
	}
	maps.Copy(l.placeholders, adapted.placeholders)
	if adapted.asDraft7 {
		l.caveat(SeverityWarning, KindSurprise, `%s names no $schema and has an $id with a fragment, so it is read as draft-07; Helm refuses it`, name)
	}
	return adapted.data, nil
}

func (l *loader) read(ctx context.Context, location string) (name string, data []byte, err error) {
	u, err := url.Parse(location)
	if err != nil {
		return "", nil, errors.New("a $ref is not a URL")
	}
	if name, ok := l.files.find(u); ok {
		return name, l.files.byName[name], nil
	}
	if u.Scheme == "file" {
		return "", nil, fmt.Errorf("a $ref names %s, which is not among the chart's files", strings.TrimPrefix(u.Path, "/"))
	}
	l.needsResolver, name = true, u.Redacted()
	switch data, err = l.remote.fetch(ctx, location); {
	case err == nil:
		return name, data, nil
	case !errors.Is(err, ErrUnresolved):
		l.failure = fmt.Errorf("resolve %s: %w", name, err)
	case u.Scheme == "urn":
		l.caveat(SeverityNote, KindUnchecked, "%s is not resolved, so it allows anything, as in Helm", name)
		return name, []byte("true"), nil
	}
	return "", nil, fmt.Errorf("%s is %w", name, err)
}

// firstMissing follows the references from a document in sorted order, and returns the
// error of the first that cannot be read.
func (l *loader) firstMissing(ctx context.Context, location string, seen map[string]bool) error {
	if seen[location] {
		return nil
	}
	seen[location] = true
	_, data, err := l.read(ctx, location)
	if err != nil {
		return err
	}
	for _, target := range references(location, data) {
		if err := l.firstMissing(ctx, target, seen); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) caveat(severity Severity, kind Kind, format string, args ...any) {
	l.caveats = append(l.caveats, Finding{Severity: severity, Kind: kind, Source: schemaFile, Message: fmt.Sprintf(format, args...)})
}

func explainCompile(err error) string {
	if wrapper, ok := errors.AsType[*jsonschema.SchemaError](err); ok && wrapper.Err != nil {
		err = wrapper.Err
	}
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		leaf := deepest(invalid)
		return fmt.Sprintf("the schema is itself invalid at #%s: %s", leaf.InstanceLocation, leaf.Message)
	}
	return strings.ReplaceAll(strings.TrimPrefix(err.Error(), "jsonschema: "), fileRoot, "")
}

// deepest picks the same leaf of err every time.
func deepest(err *jsonschema.ValidationError) *jsonschema.ValidationError {
	var best *jsonschema.ValidationError
	for _, cause := range err.Causes {
		leaf := deepest(cause)
		if best == nil || leaf.InstanceLocation > best.InstanceLocation {
			best = leaf
		}
	}
	if best == nil {
		return err
	}
	return best
}

// A resolveError is a failure of the caller's Resolver.
type resolveError struct {
	chart string
	cause error
}

func (e *resolveError) Error() string {
	return printable.Line(fmt.Sprintf("%v of %s: Options.Resolver: %v", ErrUnchecked, e.chart, e.cause))
}

func (e *resolveError) Unwrap() []error { return []error{ErrUnchecked, e.cause} }
