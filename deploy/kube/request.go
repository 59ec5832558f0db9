package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/printable"
)

// A request is one call to the API server.
type request struct {
	method string
	ref    deploy.Ref
	// collection addresses the kind and not the object that ref names.
	collection  bool
	subresource string
	params      map[string]string // empty values are left out
	accept      string
	contentType string
	body        []byte
}

// object sends a request whose answer is one JSON object.
func (c *Cluster) object(ctx context.Context, req request) (*unstructured.Unstructured, error) {
	body, err := c.send(ctx, req)
	if err != nil {
		return nil, err
	}
	// One pass, where the dynamic client's decoder makes several.
	obj := &unstructured.Unstructured{}
	if err := json.Unmarshal(body, &obj.Object); err != nil || obj.GetKind() == "" || obj.GetKind() == "Status" {
		return nil, fmt.Errorf("%s: the server's answer is not a Kubernetes object", req.ref.Key)
	}
	return obj, nil
}

func (c *Cluster) send(ctx context.Context, req request) ([]byte, error) {
	gvk := req.ref.GroupVersionKind()
	known, err := c.catalog.resource(ctx, gvk)
	if err != nil {
		return nil, err
	}
	sent := time.Now()
	body, err := c.sendTo(ctx, known, req)
	if apierrors.IsForbidden(err) && !c.startup.startedBy(sent) {
		// Only a refusal by a server that has started is final.
		if err := c.startup.confirm(ctx); err != nil {
			return nil, err
		}
		body, err = c.sendTo(ctx, known, req)
	}
	if !apierror.UnknownPath(err) {
		return body, err
	}
	// The kind may have gone, or come back under another path. Either way this
	// 404 must not pass for the absence of an object.
	current, err := c.catalog.freshResource(ctx, gvk)
	if err != nil {
		return nil, err
	}
	if current != known {
		if body, err := c.sendTo(ctx, current, req); !apierror.UnknownPath(err) {
			return body, err
		}
	}
	return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("the server lists the kind %q but does not serve it", gvk.GroupKind()))
}

func (c *Cluster) sendTo(ctx context.Context, r resource, req request) ([]byte, error) {
	path, err := req.path(r)
	if err != nil {
		return nil, err
	}
	call := c.client.Verb(req.method).AbsPath(path...)
	for key, value := range req.params {
		if value != "" {
			call.Param(key, value)
		}
	}
	if req.accept != "" {
		call.SetHeader("Accept", req.accept)
	}
	if req.body != nil {
		call.SetHeader("Content-Type", req.contentType).Body(req.body)
	}
	result := call.Do(silent(ctx))
	if c.warn != nil {
		for _, warning := range result.Warnings() {
			c.warn(ctx, req.ref, printable.Line(warning.Text))
		}
	}
	if err := result.Error(); err != nil {
		return nil, timeoutError(ctx, apierror.WithoutValues(err))
	}
	return result.Raw()
}

// timeoutError keeps a request's own deadline from passing for the end of ctx.
func timeoutError(ctx context.Context, err error) error {
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return apierrors.NewTimeoutError("the API server did not answer in time: "+err.Error(), 0)
	}
	return err
}

func (req request) path(r resource) ([]string, error) {
	ref := req.ref
	path := []string{"/apis", ref.Group, ref.Version}
	if ref.Group == "" {
		path = []string{"/api", ref.Version}
	}
	allNamespaces := req.collection && req.method == http.MethodGet && ref.Namespace == ""
	if r.namespaced && !allNamespaces {
		if err := checkSegment(ref, "namespace", ref.Namespace); err != nil {
			return nil, err
		}
		path = append(path, "namespaces", ref.Namespace)
	}
	if req.collection {
		return append(path, r.plural), nil
	}
	return append(path, r.plural, ref.Name, req.subresource), checkSegment(ref, "name", ref.Name)
}

// checkSegment refuses what would address something else: a deletion with an
// empty name, for one, would delete every object of the kind.
func checkSegment(ref deploy.Ref, what, value string) error {
	problems := rest.IsValidPathSegmentName(value)
	if value == "" {
		problems = []string{"is empty"}
	}
	if len(problems) > 0 {
		return apierrors.NewBadRequest(fmt.Sprintf("%s: its %s %s", printable.Clip(ref.String(), 400), what, strings.Join(problems, " and ")))
	}
	return nil
}

// silent stops client-go from logging, which at high verbosity includes bodies.
func silent(ctx context.Context) context.Context {
	return klog.NewContext(ctx, klog.Logger{})
}
