package kube

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
)

const (
	// pageSize lets nearly every release be read with one request for each kind.
	pageSize = 2000
	// acceptMetadata falls back to whole objects, for aggregated APIs.
	acceptMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
	maxLogBytes    = 1 << 20
)

// Get implements [deploy.Reader].
func (c *Cluster) Get(ctx context.Context, ref deploy.Ref) (*unstructured.Unstructured, error) {
	return c.object(ctx, request{method: http.MethodGet, ref: ref})
}

// List implements [deploy.Reader]. It reads a long list in pages from one
// snapshot, and never returns a partial list.
func (c *Cluster) List(ctx context.Context, query deploy.Query) ([]*unstructured.Unstructured, error) {
	selector, err := labels.ValidatedSelectorFromSet(query.Labels)
	if err != nil {
		return nil, apierrors.NewBadRequest(printable.Line(err.Error()))
	}
	req := request{
		method: http.MethodGet, collection: true,
		ref: deploy.Ref{
			Key:     bundle.Key{Group: query.Kind.Group, Kind: query.Kind.Kind, Namespace: query.Namespace},
			Version: query.Kind.Version,
		},
		params: map[string]string{"labelSelector": selector.String(), "limit": strconv.Itoa(pageSize)},
	}
	if len(query.Fields) > 0 {
		req.params["fieldSelector"] = fields.SelectorFromSet(query.Fields).String()
	}
	if query.MetadataOnly {
		req.accept = acceptMetadata
	}
	objects, err := c.pages(ctx, req)
	if apierrors.IsResourceExpired(err) { // the moment of the first page has been compacted away
		req.params["limit"], req.params["continue"] = "", ""
		return c.pages(ctx, req)
	}
	return objects, err
}

func (c *Cluster) pages(ctx context.Context, req request) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	apiVersion, kind := req.ref.GroupVersionKind().ToAPIVersionAndKind()
	for {
		page, err := c.object(ctx, req)
		if err != nil {
			return nil, err
		}
		value, present := page.Object["items"]
		items, ok := value.([]any)
		if !present || !ok && value != nil {
			return nil, fmt.Errorf("listing %s: the server's answer is not a list", kind)
		}
		for _, item := range items {
			fields, ok := item.(map[string]any)
			if !ok {
				return nil, fmt.Errorf("listing %s: an item of the server's answer is not an object", kind)
			}
			fields["apiVersion"], fields["kind"] = apiVersion, kind
			objects = append(objects, &unstructured.Unstructured{Object: fields})
		}
		if req.params["continue"] = page.GetContinue(); req.params["continue"] == "" {
			return objects, nil
		}
	}
}

// Logs implements [deploy.LogReader]. It returns at most 1 MiB, as the
// container wrote it.
func (c *Cluster) Logs(ctx context.Context, query deploy.LogQuery) (string, error) {
	params := map[string]string{"container": query.Container, "limitBytes": strconv.Itoa(maxLogBytes)}
	if query.Previous {
		params["previous"] = "true"
	}
	if query.Lines > 0 {
		params["tailLines"] = strconv.Itoa(query.Lines)
	}
	body, err := c.send(ctx, request{
		method: http.MethodGet, subresource: "log", accept: "application/json, */*", params: params,
		ref: deploy.Ref{Key: bundle.Key{Kind: "Pod", Namespace: query.Namespace, Name: query.Pod}, Version: "v1"},
	})
	return string(body), err
}
