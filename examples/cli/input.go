package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/source"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/schema"
)

// inputFlags say where a chart and its values come from, and how they are rendered.
type inputFlags struct {
	repo, version, username, password  string
	caFile, certFile, keyFile, keyring string
	devel, plainHTTP, insecure, verify bool

	values        valueFlags
	schema        schema.Options
	schemaHosts   []string
	labels        map[string]string
	engine        engineFlag
	subchartNotes bool
}

func (in *inputFlags) bind(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&in.repo, "repo", "", "URL of the repository that holds CHART")
	f.StringVar(&in.version, "version", "", "chart version or range (default the latest)")
	f.BoolVar(&in.devel, "devel", false, "take prereleases too, if --version is not set")
	f.StringVar(&in.username, "username", "", "user name for the repository or registry")
	f.StringVar(&in.password, "password", "", "password for the repository or registry")
	f.StringVar(&in.caFile, "ca-file", "", "PEM certificates to trust for the download")
	f.StringVar(&in.certFile, "cert-file", "", "client certificate for the download")
	f.StringVar(&in.keyFile, "key-file", "", "key of the client certificate")
	f.BoolVar(&in.insecure, "insecure-skip-tls-verify", false, "accept any certificate for the download")
	f.BoolVar(&in.plainHTTP, "plain-http", false, "reach the registry without TLS")
	f.BoolVar(&in.verify, "verify", false, "require a provenance file signed by a key in --keyring")
	f.StringVar(&in.keyring, "keyring", "", "OpenPGP public keys for --verify")
	cmd.MarkFlagsRequiredTogether("cert-file", "key-file")

	in.values.bind(cmd)
	f.BoolVar(&in.schema.Strict, "strict", false, "refuse values that draw a warning")
	f.BoolVar(&in.schema.SkipAll, "skip-schema-validation", false, "apply no values.schema.json")
	f.StringSliceVar(&in.schema.Skip, "skip-schema-of", nil, "subchart whose schema is not applied (repeatable)")
	f.StringSliceVar(&in.schemaHosts, "schema-host", nil, "host from which a schema's $ref may be fetched over HTTPS (repeatable)")
	f.StringToStringVar(&in.labels, "label", nil, "label to put on every object: key=value (repeatable)")
	f.Var(&in.engine, "engine", "helm3 or helm4 (default the one that last rendered the release, and helm3 for a new one)")
	f.BoolVar(&in.subchartNotes, "render-subchart-notes", false, "add the notes of the subcharts")
}

// An input is a chart and its values, loaded.
type input struct {
	chart   *chart.Chart
	layers  []values.Layer
	options render.Options
}

func (in input) source() bundle.Source { return render.SourceWith(in.chart, in.options, in.layers...) }

// A fileReader reads charts, values and other files.
type fileReader struct {
	// stdin is nil once it has been read.
	stdin io.Reader
}

func (fr *fileReader) load(ctx context.Context, ref string, flags *inputFlags) (input, error) {
	in := input{options: render.Options{Schema: flags.schema, Engines: engines(), Engine: flags.engine.Engine, SubchartNotes: flags.subchartNotes}}
	in.options.Schema.Engine = flags.engine.Engine
	if len(flags.schemaHosts) > 0 {
		in.options.Schema.Resolver = schema.HTTPResolver{Hosts: flags.schemaHosts}
	}
	if len(flags.labels) > 0 {
		in.options.Steps = []render.Step{render.Labels(flags.labels)}
	}
	var err error
	if in.layers, err = fr.layers(flags.values); err != nil {
		return in, err
	}
	in.chart, err = fr.loadChart(ctx, ref, flags)
	return in, err
}

func (fr *fileReader) loadChart(ctx context.Context, ref string, flags *inputFlags) (*chart.Chart, error) {
	opts := source.Options{Version: flags.version, PlainHTTP: flags.plainHTTP, InsecureSkipTLSVerify: flags.insecure}
	if flags.repo != "" {
		ref, opts.Chart = flags.repo, ref
	}
	if flags.devel && flags.version == "" {
		opts.Version = ">=0.0.0-0"
	}
	var errs []error
	optional := func(path string) []byte {
		if path == "" {
			return nil
		}
		data, err := fr.read(path, maxFile)
		errs = append(errs, err)
		return data
	}
	opts.CA = optional(flags.caFile)
	if flags.username != "" || flags.password != "" {
		opts.Credentials = source.Basic(flags.username, flags.password)
	}
	if flags.certFile != "" {
		opts.Credentials = source.Join(opts.Credentials, source.Certificate(optional(flags.certFile), optional(flags.keyFile)))
	}
	if flags.verify {
		if opts.Keyring = optional(flags.keyring); len(opts.Keyring) == 0 {
			errs = append(errs, badInput{errors.New("--verify needs a --keyring with keys in it")})
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	c, err := source.Load(ctx, ref, opts)
	if err == nil || ctx.Err() != nil || errors.Is(err, source.ErrUnavailable) || errors.Is(err, source.ErrUnauthorized) {
		return c, err
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; for a chart in a repository, give its name and --repo URL", err)
	}
	return nil, badInput{err}
}

// maxFile is the most that a bundle may hold, and bounds every file but values.
const maxFile = 256 << 20

// read returns the content of a file, or of standard input for "-".
func (fr *fileReader) read(path string, limit int64) ([]byte, error) {
	r := fr.stdin
	switch {
	case path != "-":
		file, err := os.Open(path)
		if err != nil {
			return nil, badInput{err}
		}
		defer file.Close()
		r = file
	case r == nil:
		return nil, badInput{errors.New(`standard input ("-") can be read only once`)}
	default:
		fr.stdin = nil
	}
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, badInput{err}
	} else if int64(len(data)) > limit {
		return nil, badInput{fmt.Errorf("%s is larger than %d MiB", path, limit>>20)}
	}
	return data, nil
}
