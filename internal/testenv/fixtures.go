package testenv

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// Kubeconfig returns the path of a kubeconfig with all rights.
func (e *Env) Kubeconfig(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, e.WriteKubeconfig(path))
	return path
}

// Namespace creates a namespace with a new name. It is never deleted.
func (e *Env) Namespace(t testing.TB) string {
	t.Helper()
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	e.create(t, "/api/v1/namespaces", ns)
	if e.opts.Controllers {
		// No pod is admitted without it.
		require.NoError(t, e.await(t.Context(), "/api/v1/namespaces/"+ns.Name+"/serviceaccounts/default"))
	}
	return ns.Name
}

// ConfigFor returns a configuration that acts as user, who has no rights but
// discovery until some are granted.
func (e *Env) ConfigFor(t testing.TB, user string) *rest.Config {
	t.Helper()
	require.NotEmpty(t, user, "an empty user would have all rights")
	config := e.Config()
	config.Impersonate.UserName = user
	return config
}

// Grant gives user rights in a namespace, and waits until they are in force.
func (e *Env) Grant(t testing.TB, user, namespace string, rules ...rbacv1.PolicyRule) {
	t.Helper()
	base := "/apis/rbac.authorization.k8s.io/v1/namespaces/" + namespace
	role := &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{GenerateName: "grant-"}, Rules: rules}
	e.create(t, base+"/roles", role)
	e.create(t, base+"/rolebindings", &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	})
	deadline := time.Now().Add(time.Minute)
	for _, rule := range rules {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: user,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: namespace, Group: rule.APIGroups[0], Resource: rule.Resources[0], Verb: rule.Verbs[0],
			},
		}}
		if len(rule.ResourceNames) > 0 {
			review.Spec.ResourceAttributes.Name = rule.ResourceNames[0]
		}
		for !review.Status.Allowed {
			require.True(t, time.Now().Before(deadline), "the rights of %s did not come into force", user)
			time.Sleep(10 * time.Millisecond)
			review.ObjectMeta = metav1.ObjectMeta{}
			e.create(t, "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
		}
	}
}

// create posts obj and replaces it with the server's answer.
func (e *Env) create(t testing.TB, path string, obj runtime.Object) {
	t.Helper()
	require.NoError(t, e.clientFor(t, obj).Post().AbsPath(path).Body(obj).Do(t.Context()).Into(obj))
}

// read fills obj with what the server has at path.
func (e *Env) read(t testing.TB, path string, obj runtime.Object) {
	t.Helper()
	require.NoError(t, e.clientFor(t, obj).Get().AbsPath(path).Do(t.Context()).Into(obj))
}

func (e *Env) clientFor(t testing.TB, obj runtime.Object) *rest.RESTClient {
	t.Helper()
	kinds, _, err := scheme.Scheme.ObjectKinds(obj)
	require.NoError(t, err)
	config := e.Config()
	config.GroupVersion = new(kinds[0].GroupVersion())
	config.ContentType = runtime.ContentTypeProtobuf
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	client, err := rest.RESTClientFor(config)
	require.NoError(t, err)
	return client
}
