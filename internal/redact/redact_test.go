package redact_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/safehelm/safehelm/internal/redact"
)

type fields = map[string]any

func secret(name string, value any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: fields{"apiVersion": "v1", "kind": "Secret", name: value}}
}

func holding(value any) *unstructured.Unstructured { return secret("stringData", fields{"key": value}) }

func TestText(t *testing.T) {
	const awkward = "p\"a<s\\s\nwörd"
	manifest, err := json.Marshal(awkward)
	require.NoError(t, err)
	encoded := base64.StdEncoding.EncodeToString([]byte("hunter2"))
	embedding := &unstructured.Unstructured{Object: fields{"kind": "List", "items": []any{holding("hunter2").Object}}}
	configMap := &unstructured.Unstructured{Object: fields{"kind": "ConfigMap", "data": fields{"key": "public"}}}

	for _, tc := range []struct {
		name     string
		obj      *unstructured.Unstructured
		in, want string
	}{
		{"plain", holding("hunter2"), "key is xhunter2x", "key is x(redacted)x"},
		{"encoded by the server", holding("hunter2"), encoded, "(redacted)"},
		{"decoded by the server", secret("data", fields{"key": encoded}), "hunter2 " + encoded, "(redacted) (redacted)"},
		{"integer", holding(int64(12345678)), "12345678 1.2345678e+07", "(redacted) (redacted)"},
		{"float", holding(1.5e21), "1.5e+21 1500000000000000000000", "(redacted) (redacted)"},
		{"boolean", holding(true), "got true", "got (redacted)"},
		{"read as a map", holding(fields{"hunter2": nil}), "map[hunter2:<nil>]", "map[(redacted):<nil>]"},
		{"data as a list", secret("data", []any{"hunter2"}), "[hunter2]", "[(redacted)]"},
		{"misspelt field", secret("stringdata", fields{"key": "hunter2"}), "hunter2", "(redacted)"},
		{"last applied", secret("metadata", fields{"annotations": fields{"a": `{"stringData":{"k":"hunter2"}}`}}), "hunter2", "(redacted)"},
		{"embedded", embedding, "hunter2", "(redacted)"},
		{"quoted", holding(awkward), fmt.Sprintf("%q %s %q", awkward, manifest, manifest), `"(redacted)" "(redacted)" "\"(redacted)\""`},
		{"one line of many", holding("first line of key\nsecond line of key\n"), "at second line of key.", "at (redacted)."},
		{"overlapping", secret("stringData", fields{"a": "abcdefgh", "b": "efghijkl"}), "abcdefghijkl", "(redacted)"},
		{"long", holding(strings.Repeat("ab", 200)), strings.Repeat("ab", 200) + " " + strings.Repeat("ab", 200), "(redacted) (redacted)"},
		{"short", holding("e"), `the value "e"`, `the value "(redacted)"`},
		{"dumped", holding("x"), "expected string, got &value.valueUnstructured{Value:1}", "expected string, got (redacted)"},
		{"as bytes", holding("hi"), "value: []byte{0x68, 0x69}: bad", "value: (redacted): bad"},
		{"in part", holding("hunter2"), `byte of ...|ter2"}|..., bigger context ...|unter2"}|...`, "byte of (redacted)"},
		{"no Secret", configMap, "public\x1b[2J\n", `public\x1b[2J\n`},
		{"no object", nil, "text", "text"},
	} {
		assert.Equal(t, tc.want, redact.Text(tc.in, tc.obj), tc.name)
	}
}

func TestEncodedCopies(t *testing.T) {
	const password = "Tr0ub4dor &3/z+?>~"
	encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	for _, escaped := range []string{
		url.QueryEscape(password), url.PathEscape(password), strings.TrimPrefix(url.UserPassword("", password).String(), ":"),
		"Tr0ub4dor%20%263%2fz%2b%3f%3e%7e", url.QueryEscape(url.QueryEscape(password)),
	} {
		assert.Equal(t, "pg://u:(redacted)@db", redact.Text("pg://u:"+escaped+"@db", holding(password)))
	}
	for n := range 4 {
		user := strings.Repeat("u", n) + ":"
		for _, encoded := range []string{
			encode(user + password), encode(user + password + "@db"), encode(user + url.QueryEscape(password)), encode(encode(user + password)),
			base64.RawURLEncoding.EncodeToString([]byte(user + password)), strings.Repeat("x", n) + encode(user+password),
		} {
			assert.Regexp(t, `^Basic \(redacted\)=* end$`, redact.Text("Basic "+encoded+" end", holding(password)))
		}
	}
	assert.Equal(t, "(redacted)", redact.Text(encode("admin:abc"), holding("abc")))
	const plain = "Deployment kube-system/ingress-nginx-controller is 100% unavailable: PersistentVolumeClaim a+b"
	assert.Equal(t, plain, redact.Text(plain, secret("stringData", fields{"a": "e", "b": "1", "c": password})))
}

func TestErrorKeepsItsClassAndLosesTheValue(t *testing.T) {
	invalid := apierrors.NewInvalid(schema.GroupKind{Kind: "Secret"}, "db",
		field.ErrorList{field.Invalid(field.NewPath("data").Key("hunter2"), "hunter2", "bad")})
	for _, tc := range []struct {
		err  error
		test func(error) bool
	}{
		{invalid, apierrors.IsInvalid},
		{errors.Join(fmt.Errorf("hunter2: %w", invalid)), func(err error) bool { return apierrors.HasStatusCause(err, "FieldValueInvalid") }},
		{apierrors.NewConflict(schema.GroupResource{}, "hunter2", invalid), apierrors.IsConflict},
		{fmt.Errorf("hunter2: %w", &meta.NoKindMatchError{}), meta.IsNoMatchError},
		{&url.Error{URL: "hunter2", Err: context.Canceled}, func(err error) bool { return errors.Is(err, context.Canceled) }},
	} {
		clean := redact.Error(tc.err, holding("hunter2"))
		assert.True(t, tc.test(clean), tc.err)
		assert.False(t, apierrors.IsNotFound(clean))
		assert.Contains(t, clean.Error(), redact.Mask)
		for err := clean; err != nil; err = errors.Unwrap(err) {
			data, jsonErr := json.Marshal(err)
			require.NoError(t, jsonErr)
			assert.NotContains(t, fmt.Sprintf("%v %+[1]v %#[1]v %s", err, data), "hunter2")
		}
		assert.Contains(t, tc.err.Error(), "hunter2", "the argument is not modified")
	}
}

func TestErrorWithNoSecret(t *testing.T) {
	assert.NoError(t, redact.Error(nil, holding("x")))
	assert.Same(t, context.Canceled, redact.Error(context.Canceled))

	var cause *url.Error
	err := redact.Error(&url.Error{Op: "Get\x1b", Err: context.Canceled})
	assert.ErrorAs(t, err, &cause)
	assert.EqualError(t, err, `Get\x1b "": context canceled`)
}
