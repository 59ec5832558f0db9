package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/examples/operator/api"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/source"
	"github.com/safehelm/safehelm/render/values"
)

// inputs reads what ChartReleases refer to: charts, ConfigMaps and Secrets.
type inputs struct {
	cache, cluster deploy.Reader
	charts         *source.Cache
	// hosts may serve charts. If it is empty, any may.
	hosts []string
}

// source loads nothing until it is prepared, so that a failed download is
// reported like any other input that cannot be used.
func (in *inputs) source(cr *api.ChartRelease) bundle.Source {
	return bundle.SourceFunc(func(ctx context.Context, req bundle.Request) (bundle.Input, error) {
		ref := cr.Spec.Chart
		opts := source.Options{
			Chart: ref.Name, Version: ref.Version, Digest: ref.Digest, PlainHTTP: ref.PlainHTTP,
			Allow: in.allow, Cache: in.charts,
		}
		if ref.SecretName != "" {
			var err error
			if opts.Credentials, opts.CA, err = in.credentials(ctx, cr.Namespace, ref.SecretName); err != nil {
				return bundle.Input{}, fmt.Errorf("reading the chart's credentials from Secret %q: %w", ref.SecretName, err)
			}
		}
		chart, err := source.Load(ctx, ref.URL, opts)
		if err != nil {
			return bundle.Input{}, err
		}
		return render.Source(chart, in.layers(cr)...).Prepare(ctx, req)
	})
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
		layers = append(layers, layer(in, cr.Namespace, ref.Name, values.ObjectOptions{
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

// Get implements [values.Reader].
func (in *inputs) Get(ctx context.Context, ref values.Ref) (runtime.Object, error) {
	return in.get(ctx, ref)
}

// get takes only the cluster's word for an absence, or an optional layer that
// was created a moment ago would be deployed as empty.
func (in *inputs) get(ctx context.Context, ref values.Ref) (*unstructured.Unstructured, error) {
	at := deploy.Ref{Key: bundle.Key{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}, Version: "v1"}
	obj, err := in.cache.Get(ctx, at)
	if apierrors.IsNotFound(err) || errors.Is(err, errNotCached) {
		return in.cluster.Get(ctx, at)
	}
	return obj, err
}

// credentials reads a Secret that has the keys of any of Kubernetes' own types.
func (in *inputs) credentials(ctx context.Context, namespace, name string) (_ source.Credentials, ca []byte, _ error) {
	obj, err := in.get(ctx, values.Ref{Kind: "Secret", Namespace: namespace, Name: name})
	if err != nil {
		return source.Credentials{}, nil, err
	}
	var secret corev1.Secret
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &secret); err != nil {
		return source.Credentials{}, nil, err
	}
	var all []source.Credentials
	data := secret.Data
	if username, ok := data["username"]; ok {
		all = append(all, source.Basic(string(username), string(data["password"])))
	}
	if token, ok := data["token"]; ok {
		all = append(all, source.Token(string(token)))
	}
	if config, ok := data[".dockerconfigjson"]; ok {
		all = append(all, source.DockerConfig(config))
	}
	if certificate, ok := data["tls.crt"]; ok {
		all = append(all, source.Certificate(certificate, data["tls.key"]))
	}
	if ca = data["ca.crt"]; len(all) == 0 && len(ca) == 0 {
		err = errors.New("it has none of the keys username, token, .dockerconfigjson, tls.crt and ca.crt")
	}
	return source.Join(all...), ca, err
}
