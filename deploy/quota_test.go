package deploy_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/safety"
)

// The quota controller frees an object's share a moment after it is deleted.
func TestAReplacementWaitsForTheQuotaOfWhatItReplaces(t *testing.T) {
	for name, doc := range map[string]func(value string) string{
		"a hook":             func(value string) string { return hook("pre-install,pre-upgrade", configMap("a", value)) },
		"a recreated object": func(value string) string { return with(configMap("a", value), "immutable: true") },
	} {
		t.Run(name, func(t *testing.T) {
			w := inMemory(t)
			release := func(value string) deploy.Release {
				return under(safety.Policy{Recreate: []string{"ConfigMap"}, Default: once}, w.release(doc(value), configMap("b", value)))
			}
			w.deploy(release("1"))
			deleted := false
			w.memory.Inject(deploytest.Fault{
				Match: func(c deploytest.Call) bool {
					if !c.IsWrite() || c.Ref.Name != "a" {
						return false
					}
					follows := deleted
					deleted = c.Verb == deploytest.Delete
					return follows
				},
				Err: apierrors.NewForbidden(schema.GroupResource{Resource: "configmaps"}, "a", errors.New("exceeded quota: small")),
			})
			w.deploy(release("2"))
			require.Equal(w, "2", w.field("ConfigMap/a", "data.key"))
		})
	}
}

func TestPruningFreesQuotaForTheHooksThatFollowIt(t *testing.T) {
	underControllers(t, func(w *world) {
		limited := func(docs ...string) deploy.Release {
			limits := document("v1", "ResourceQuota", "small", "spec: {hard: {services: 2}}")
			return by(once, w.release(ballast(append(docs, limits)...)...))
		}
		named := func(name string) string { return service(name, "{ports: [{port: 80}]}") }
		w.deploy(limited(named("a"), named("b")))
		w.sleep(time.Second)
		require.Contains(w, w.refuse(limited(named("a"), hook("pre-upgrade", named("c"))), deploy.ErrPreflight).Message, "quota")

		result := w.deploy(limited(named("a"), hook("post-upgrade", named("c"))))
		require.Contains(w, fmt.Sprint(result.Plan.Hooks), "pruning")
		w.has("Service/c")
	})
}
