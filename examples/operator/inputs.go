package main

import (
	"context"
	"errors"
	"net/url"
	"slices"

	"github.com/safehelm/safehelm/examples/operator/api"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/chart/helm3"
	"github.com/safehelm/safehelm/render/chart/helm4"
	"github.com/safehelm/safehelm/render/source"
	"github.com/safehelm/safehelm/render/values"
)

// inputs reads what ChartReleases refer to: charts, ConfigMaps and Secrets.
type inputs struct {
	objects values.Reader
	charts  *source.Cache
	// hosts may serve charts. If it is empty, any may.
	hosts []string
}

// source loads nothing until it is prepared, so that a failed download is
// reported like any other input that cannot be used.
func (in *inputs) source(cr *api.ChartRelease) bundle.Source {
	ref := cr.Spec.Chart
	// A release that is taken over keeps its version of Helm, and a new one gets the first.
	engines := []chart.Engine{helm3.Engine(), helm4.Engine()}
	return source.Lazy(ref.URL, source.Options{
		Chart: ref.Name, Version: ref.Version, Digest: ref.Digest, PlainHTTP: ref.PlainHTTP,
		Secret: source.SecretRef{Reader: in.objects, Namespace: cr.Namespace, Name: ref.SecretName},
		Allow:  in.allow, Cache: in.charts,
	}, render.Options{Engines: engines}, in.layers(cr)...)
}

// refused is a source that fails, so that a mistake elsewhere in the spec is
// reported like one in the values, and what is running is still looked after.
func refused(err error) bundle.Source {
	return bundle.SourceFunc(func(context.Context, bundle.Request) (bundle.Input, error) { return bundle.Input{}, err })
}

func (in *inputs) layers(cr *api.ChartRelease) (layers []values.Layer) {
	for _, ref := range cr.Spec.ValuesFrom {
		layer := values.ConfigMap
		if ref.Kind == "Secret" {
			layer = values.Secret
		}
		layers = append(layers, layer(in.objects, cr.Namespace, ref.Name, values.ObjectOptions{
			Key: ref.Key, TargetPath: ref.TargetPath, Optional: ref.Optional,
		}))
	}
	if cr.Spec.Values != nil {
		layers = append(layers, values.YAML("spec.values", cr.Spec.Values.Raw))
	}
	return layers
}

// references returns what a ChartRelease reads, each as "Kind/name".
func references(spec api.Spec) (refs []string) {
	for _, ref := range spec.ValuesFrom {
		refs = append(refs, ref.Kind+"/"+ref.Name)
	}
	for _, name := range spec.DependsOn {
		refs = append(refs, "ChartRelease/"+name)
	}
	if spec.Chart.SecretName != "" {
		refs = append(refs, "Secret/"+spec.Chart.SecretName)
	}
	return refs
}

// allow keeps references, and the dependencies that charts declare, away from
// the operator's own files.
func (in *inputs) allow(u *url.URL) error {
	switch {
	case u.Scheme == "file":
		return errors.New("charts come only from repositories and registries")
	case len(in.hosts) > 0 && !slices.Contains(in.hosts, u.Host):
		return errors.New("its host is not among the operator's -chart-host flags")
	}
	return nil
}
