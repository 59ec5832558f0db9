package deploytest_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
)

// TestParity plays one script to both servers, and compares every answer.
func TestParity(t *testing.T) {
	actual := realCluster(t)
	namespace := newNamespace(t, actual)
	memory := deploytest.NewCluster(deploytest.Options{Namespaces: []string{namespace}, Outcomes: deploytest.Always(deploytest.Pending)})
	script, err := os.ReadFile("testdata/parity.yaml")
	require.NoError(t, err)

	for _, step := range strings.Split(string(script), "\n--- # ")[1:] {
		title, text, _ := strings.Cut(step, "\n")
		obj := parse(t, text)
		obj.SetNamespace(namespace)
		if obj.GetKind() == "PersistentVolumeClaim" {
			memory.SetOutcome(deploy.RefOf(obj), deploytest.Pending) // nothing binds it on the real server
		}
		verb, _, _ := strings.Cut(title, ":")
		assert.Equal(t, play(t, actual, verb, obj), play(t, memory, verb, obj), title)
	}
}

// play makes one write, and describes the answer.
func play(t *testing.T, cluster deploy.Cluster, verb string, obj *unstructured.Unstructured) string {
	t.Helper()
	ctx, ref := t.Context(), deploy.RefOf(obj)
	before, err := cluster.Get(ctx, ref)
	for deadline := time.Now().Add(10 * time.Second); meta.IsNoMatchError(err) && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond) // its CRD is not established yet
		before, err = cluster.Get(ctx, ref)
	}
	var after *unstructured.Unstructured
	switch verb {
	case "create":
		after, err = cluster.Create(ctx, obj, deploy.WriteOptions{Manager: "creator"})
	case "update":
		after, err = cluster.Update(ctx, obj, deploy.WriteOptions{Manager: "updater"})
	case "patch":
		patch, _ := obj.MarshalJSON()
		after, err = cluster.Patch(ctx, ref, patch, deploy.WriteOptions{Manager: "patcher"})
	case "apply":
		after, err = cluster.Apply(ctx, obj, asHelm)
	default:
		t.Fatalf("unknown verb %q", verb)
	}
	if err != nil {
		return describeError(err)
	}
	wrote := before == nil || before.GetResourceVersion() != after.GetResourceVersion()
	return fmt.Sprintf("wrote: %t\n%s", wrote, describe(t, after))
}

// describeError leaves out the values that a message quotes.
func describeError(err error) string {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return err.Error()
	}
	s := status.Status()
	var lines []string
	if s.Details == nil || len(s.Details.Causes) == 0 {
		lines = append(lines, s.Message)
	} else {
		for _, cause := range s.Details.Causes {
			if strings.Contains(cause.Message, "some validation rules were not checked") {
				continue // a note of the CEL evaluator, beside the real causes
			}
			parts := strings.Split(strings.SplitN(cause.Message, "\n", 2)[0], ": ")
			lines = append(lines, fmt.Sprintf("%s %s %s: %s", s.Details.Kind, cause.Type, cause.Field, parts[len(parts)-1]))
		}
	}
	slices.Sort(lines)
	// The wording of this one differs between releases of apimachinery.
	text := strings.ReplaceAll(strings.Join(lines, "\n"), "a qualified name", "a valid label key")
	return fmt.Sprintf("%d %s\n%s\n", s.Code, s.Reason, text)
}

var chosen = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b(127\.77|10\.\d+)\.\d+\.\d+|[nN]odePort: \d+`)

// describe leaves out what a server chooses at random, and what controllers write.
func describe(t *testing.T, obj *unstructured.Unstructured) string {
	t.Helper()
	obj = obj.DeepCopy()
	entries := slices.DeleteFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "status" })
	for i := range entries {
		entries[i].Time = nil
	}
	slices.SortFunc(entries, func(a, b metav1.ManagedFieldsEntry) int { return strings.Compare(a.Manager, b.Manager) })
	obj.SetManagedFields(entries)
	obj.SetResourceVersion("")
	obj.SetCreationTimestamp(metav1.Time{})
	delete(obj.Object, "status")
	text, err := yaml.Marshal(obj.Object)
	require.NoError(t, err)
	return chosen.ReplaceAllString(string(text), "(chosen)")
}
