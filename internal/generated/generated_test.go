package generated_test

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/generated"
	"github.com/safehelm/safehelm/render/bundle"
)

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// release is a render in which chance gave one value, and the user another.
func release(chance, user string) bundle.Content {
	doc := func(kind, name, fields string, args ...any) bundle.Document {
		return bundle.Document{YAML: fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: %s}, ", kind, name) + fmt.Sprintf(fields, args...) + "}"}
	}
	unstable := func(kind, name string, paths ...string) bundle.Fields {
		return bundle.Fields{Key: bundle.Key{Kind: kind, Name: name}, Paths: paths}
	}
	return bundle.Content{
		Namespace: "shop",
		Manifest: bundle.Manifest{
			doc("Secret", "auth", "data: {password: %s, user: %s, app.conf: %s}", b64(chance), b64(user), b64("user="+user+"\npassword="+chance)),
			doc("ConfigMap", "copy", `data: {url: "pg://%s:%s@db"}`, user, chance),
			doc("Webhook", "w", "webhooks: [{caBundle: %s}]", b64("authority "+chance[:3])),
		},
		Hooks: []bundle.Hook{{Document: doc("Secret", "hash", `stringData: {htpasswd: "$2a$10$%s"}`, user)}},
		Unstable: []bundle.Fields{
			unstable("Secret", "auth", "/data/app.conf", "/data/password"), unstable("ConfigMap", "copy", "/data/url"),
			unstable("Webhook", "w", "/webhooks/0/caBundle"), unstable("Secret", "hash", "/stringData/htpasswd"),
		},
	}
}

func objects(t *testing.T, c bundle.Content) map[bundle.Key]*unstructured.Unstructured {
	all := map[bundle.Key]*unstructured.Unstructured{}
	for _, doc := range append(c.Manifest, c.Hooks[0].Document) {
		decoded, err := doc.Objects()
		require.NoError(t, err)
		all[bundle.KeyOf(decoded[0])] = decoded[0]
	}
	return all
}

func TestKeep(t *testing.T) {
	live, rendered := objects(t, release("first-chance", "alice")), release("second-chance", "robert")
	kept, err := generated.Keep(rendered, func(key bundle.Key) *unstructured.Unstructured { return live[key] })
	require.NoError(t, err)
	assert.Equal(t, objects(t, release("first-chance", "robert")), objects(t, kept), "chance stays, and the user's change goes through")
	assert.Equal(t, release("second-chance", "robert"), rendered, "the argument is not modified")

	kept, err = generated.Keep(rendered, func(bundle.Key) *unstructured.Unstructured { return nil })
	require.NoError(t, err)
	assert.Equal(t, rendered, kept, "nothing is live")
}

func TestEntry(t *testing.T) {
	c, auth := release("chance", "user"), bundle.Key{Kind: "Secret", Namespace: "shop", Name: "auth"}
	assert.True(t, generated.Entry(c, auth, "password"))
	assert.False(t, generated.Entry(c, auth, "user"))
	auth.Namespace = "other"
	assert.False(t, generated.Entry(c, auth, "password"))
}
