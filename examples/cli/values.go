package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/values"
)

// valueFlags are Helm's flags for values.
type valueFlags struct {
	files, setJSON, set, setString, setFile, setLiteral []string
}

func (v *valueFlags) bind(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringSliceVarP(&v.files, "values", "f", nil, `values file, or "-" for standard input (repeatable)`)
	f.StringArrayVar(&v.set, "set", nil, "set values: key1=a,key2=b (repeatable)")
	f.StringArrayVar(&v.setString, "set-string", nil, "set string values (repeatable)")
	f.StringArrayVar(&v.setJSON, "set-json", nil, "set JSON values: key1=json1,key2=json2, or one JSON object (repeatable)")
	f.StringArrayVar(&v.setFile, "set-file", nil, "set values to the content of files: key1=path1,key2=path2 (repeatable)")
	f.StringArrayVar(&v.setLiteral, "set-literal", nil, "set one string value, with no escaping (repeatable)")
}

// valueFlagNames returns the flags that only make sense with one chart.
func valueFlagNames() []string {
	return []string{"values", "set", "set-string", "set-json", "set-file", "set-literal", "reuse-values"}
}

// layers returns the values in Helm's order, whatever the order of the flags.
func (fr *fileReader) layers(v valueFlags) (layers []values.Layer, _ error) {
	// Not values.File, which reads on every reconcile: a pipe is empty the second time.
	read := func(path string) ([]byte, error) { return fr.read(path, values.MaxSize) }
	for _, path := range v.files {
		data, err := read(path)
		if err != nil {
			return nil, err
		}
		layers = append(layers, values.YAML(path, data))
	}
	add := func(exprs []string, layer func(string) values.Layer) {
		for _, expr := range exprs {
			layers = append(layers, layer(expr))
		}
	}
	add(v.setJSON, values.SetJSON)
	add(v.set, values.Set)
	add(v.setString, values.SetString)
	add(v.setFile, func(expr string) values.Layer { return values.SetFile(expr, read) })
	add(v.setLiteral, values.SetLiteral)
	return layers, nil
}

// reuseValues puts the values and the chart's defaults of the last good revision,
// or else of the latest, beneath the input's. A new release has none.
func (a *app) reuseValues(ctx context.Context, id deploy.ID, in *input) error {
	deployer, err := a.connect()
	if err != nil {
		return err
	}
	records, err := deployer.History(ctx, id, deploy.HistoryOptions{})
	if errors.Is(err, deploy.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	from := records[len(records)-1]
	if from.Status == deploy.StatusUninstalled {
		return nil
	}
	for _, record := range records {
		if record.Status == deploy.StatusDeployed {
			from = record
		}
	}
	in.layers = slices.Insert(in.layers, 0, values.Map(fmt.Sprintf("revision %d", from.Number), from.Values))
	in.chart, err = in.chart.WithDefaults(from.Chart.Defaults)
	return err
}
