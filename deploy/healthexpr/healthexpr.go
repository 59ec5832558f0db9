// Package healthexpr makes readiness checks out of CEL expressions, so that they
// can be part of a custom resource. They have the shape and the meaning of Flux's
// healthCheckExprs. Only a program that imports this package links CEL.
package healthexpr

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/printable"
)

// A Check judges the objects of one kind. The top-level fields of the object,
// such as status, are the variables of its expressions.
//
// An object whose status.observedGeneration is behind is not ready. Otherwise
// the first of InProgress, Failed and Current that is true decides. If none is,
// or one reads a field that does not exist, the object is not ready.
type Check struct {
	// APIVersion gives the group. The check applies to every version.
	APIVersion string `json:"apiVersion"`
	// Kind may be empty. The check then applies to each kind of the group that has no
	// check of its own.
	Kind string `json:"kind,omitempty"`

	// Current is true of an object that is ready. It is required.
	Current string `json:"current"`
	// InProgress is true of an object that is still rolling out.
	InProgress string `json:"inProgress,omitempty"`
	// Failed is true of an object that has failed permanently.
	Failed string `json:"failed,omitempty"`
}

// Compile returns checks for [deploy.Release.Readiness] or [deploy.Options.Readiness].
// They are safe for concurrent use.
//
// The error lists every mistake, and matches [deploy.ErrInvalid]. The checks are
// returned even then, and a kind whose check has a mistake is never ready. A
// rollout in progress thus cannot finish under a weaker rule than was intended.
func Compile(checks []Check) (map[schema.GroupKind]deploy.ReadyCheck, error) {
	compiled := make(map[schema.GroupKind]deploy.ReadyCheck, len(checks))
	var errs []error
	for i, c := range checks {
		kind := schema.FromAPIVersionAndKind(c.APIVersion, c.Kind).GroupKind()
		j, err := c.compile()
		if err == nil && compiled[kind] != nil {
			err = errors.New("an earlier check is for the same group and kind")
		}
		compiled[kind] = j.check
		if err != nil {
			errs = append(errs, fmt.Errorf("health check %d (%s): %w", i+1, printable.Line(c.APIVersion+" "+c.Kind), err))
			compiled[kind] = func(context.Context, *unstructured.Unstructured) (string, error) {
				return "its health check is invalid", nil
			}
		}
	}
	return compiled, errkind.Mark(deploy.ErrInvalid, errors.Join(errs...))
}

// A judge has the programs of a check. Those that were not given are nil.
type judge struct{ inProgress, failed, current *program }

func (c Check) compile() (j judge, err error) {
	// "cert-manager.io" alone would parse as a version of the core group, and match nothing.
	if version, err := schema.ParseGroupVersion(c.APIVersion); err != nil || version.Version == "" || version.Group == "" && version.Version != "v1" {
		return j, errors.New("write apiVersion as in a manifest, like cert-manager.io/v1")
	} else if c.Current == "" {
		return j, errors.New("it needs the expression current")
	}
	env, err := newEnv()
	if err != nil {
		return j, err
	}
	var errs [3]error
	j.inProgress, errs[0] = compile(env, "inProgress", c.InProgress)
	j.failed, errs[1] = compile(env, "failed", c.Failed)
	j.current, errs[2] = compile(env, "current", c.Current)
	return j, errors.Join(errs[:]...)
}

func (j judge) check(ctx context.Context, live *unstructured.Unstructured) (waiting string, err error) {
	// Some controllers write it as a string, and a few write a hash.
	observed, err := strconv.ParseInt(fmt.Sprint(object.Field(live.Object, "status", "observedGeneration")), 10, 64)
	if err == nil && live.GetGeneration() != 0 && observed != live.GetGeneration() {
		return "its controller has yet to see its latest generation", nil
	}
	for _, p := range []*program{j.inProgress, j.failed, j.current} {
		if p == nil {
			continue
		}
		switch holds, err := p.eval(ctx, live.Object); {
		case errors.Is(err, errBroken):
			return "", err
		case err != nil:
			return err.Error(), nil //nolint:nilerr // the field that it lacks may yet be written
		case holds && p == j.inProgress:
			return "it is in progress" + ownWords(live), nil
		case holds && p == j.failed:
			return "", errors.New("it has failed" + ownWords(live))
		case holds:
			return "", nil
		}
	}
	return "it is not ready" + ownWords(live), nil
}

// ownWords returns the message of an object's Ready condition, as the end of a sentence.
func ownWords(live *unstructured.Unstructured) string {
	for _, c := range object.Items(live.Object, "status", "conditions") {
		if message := object.Text(c, "message"); c["type"] == "Ready" && c["status"] != "True" && message != "" {
			return ": " + message
		}
	}
	return ""
}
