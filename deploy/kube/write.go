package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/migrate"
)

// Create implements [deploy.Writer].
func (c *Cluster) Create(ctx context.Context, obj *unstructured.Unstructured, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	req, err := writeOf(http.MethodPost, obj, opts)
	if err != nil {
		return nil, err
	}
	req.collection = true
	return c.object(ctx, req)
}

// Update implements [deploy.Writer].
func (c *Cluster) Update(ctx context.Context, obj *unstructured.Unstructured, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	req, err := writeOf(http.MethodPut, obj, opts)
	if err != nil {
		return nil, err
	}
	return c.object(ctx, req)
}

// Apply implements [deploy.Writer].
func (c *Cluster) Apply(ctx context.Context, obj *unstructured.Unstructured, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	req, err := writeOf(http.MethodPatch, obj, opts)
	if err != nil {
		return nil, err
	}
	req.contentType, req.body = string(types.ApplyYAMLPatchType), escapeForYAML(req.body)
	req.params["force"] = "true"
	// An apply refuses unknown fields regardless. This spares the server a
	// second parse, in search of repeated keys that a map cannot have.
	req.params["fieldValidation"] = metav1.FieldValidationIgnore
	return c.object(ctx, req)
}

// Patch implements [deploy.Writer].
func (c *Cluster) Patch(ctx context.Context, ref deploy.Ref, patch []byte, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	return c.patch(ctx, ref, types.MergePatchType, patch, opts)
}

// Merge implements [deploy.Migrator].
func (c *Cluster) Merge(ctx context.Context, previous, desired, live *unstructured.Unstructured, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	ref := deploy.RefOf(desired)
	patch, patchType, err := migrate.ThreeWay(previous, desired, live)
	if err != nil {
		return nil, badObject(ref, err)
	}
	return c.patch(ctx, ref, patchType, patch, opts)
}

// Fold implements [deploy.Migrator].
func (c *Cluster) Fold(ctx context.Context, live *unstructured.Unstructured, managers []string, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	ref := deploy.RefOf(live)
	patch, err := migrate.Fold(live, managers, opts.Manager)
	if err != nil {
		return nil, badObject(ref, err)
	}
	if patch == nil {
		return live, nil
	}
	return c.Patch(ctx, ref, patch, opts)
}

// Delete implements [deploy.Writer].
func (c *Cluster) Delete(ctx context.Context, ref deploy.Ref, opts deploy.DeleteOptions) error {
	options := metav1.DeleteOptions{
		PropagationPolicy: new(cmp.Or(opts.Propagation, metav1.DeletePropagationBackground)),
		Preconditions:     &metav1.Preconditions{},
	}
	if opts.UID != "" {
		options.Preconditions.UID = &opts.UID
	}
	if opts.ResourceVersion != "" {
		options.Preconditions.ResourceVersion = &opts.ResourceVersion
	}
	if opts.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	body, err := json.Marshal(options)
	if err != nil {
		return err
	}
	// The server heeds only the body. The query shows a dry run to proxies and audit logs.
	params := paramsOf(deploy.WriteOptions{DryRun: opts.DryRun})
	_, err = c.send(ctx, request{method: http.MethodDelete, ref: ref, params: params, contentType: runtime.ContentTypeJSON, body: body})
	return err
}

func (c *Cluster) patch(ctx context.Context, ref deploy.Ref, patchType types.PatchType, patch []byte, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	return c.object(ctx, request{method: http.MethodPatch, ref: ref, params: paramsOf(opts), contentType: string(patchType), body: patch})
}

func writeOf(method string, obj *unstructured.Unstructured, opts deploy.WriteOptions) (request, error) {
	ref := deploy.RefOf(obj)
	body, err := json.Marshal(obj.Object)
	if err != nil {
		return request{}, badObject(ref, err)
	}
	return request{method: method, ref: ref, params: paramsOf(opts), contentType: runtime.ContentTypeJSON, body: body}, nil
}

func paramsOf(opts deploy.WriteOptions) map[string]string {
	params := map[string]string{"fieldManager": opts.Manager}
	if opts.DryRun {
		params["dryRun"] = metav1.DryRunAll
	}
	return params
}

// badObject reports a request that could not be made as the server would a malformed one.
func badObject(ref deploy.Ref, err error) error {
	return apierrors.NewBadRequest(fmt.Sprintf("%s: %v", ref.Key, err))
}

// escapeForYAML escapes the characters that JSON may hold raw and YAML may not.
// The server reads an apply as YAML, and would refuse them or, in the case of
// U+0085, turn it into a space.
func escapeForYAML(body []byte) []byte {
	special := func(r rune) bool { return 0x7f <= r && r <= 0x9f || r == 0xfeff || r == 0xfffe || r == 0xffff }
	if !bytes.ContainsFunc(body, special) {
		return body
	}
	var escaped bytes.Buffer
	for _, r := range string(body) {
		if special(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.Bytes()
}
