package main

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
)

func keyFiles(t *testing.T) (private, public string) {
	pub, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	write := func(kind string, der []byte, err error) string {
		require.NoError(t, err)
		return file(t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	private = write("PRIVATE KEY", der, err)
	der, err = x509.MarshalPKIXPublicKey(pub)
	return private, write("PUBLIC KEY", der, err)
}

func TestASavedPlan(t *testing.T) {
	s, saved := newSite(t), file(t, "")
	private, public := keyFiles(t)
	const planWeb = "plan web " + web + " --wait=false --skip-crds "
	s.run(exitDone, applyWeb)
	s.quiet(exitDone, planWeb+"--set tag=v2 --out", saved, "--sign-key", private)
	assert.Contains(t, s.quiet(exitDone, "plan web -o markdown --plan", saved).stdout, "### Changes")
	assert.Contains(t, s.quiet(exitRefused, "apply other --plan", saved).stderr, "is a plan for release")
	assert.Contains(t, s.quiet(exitRefused, "apply web --no-hooks --plan", saved).stderr, "saved with its flags")
	s.run(exitDone, "apply web --plan", saved, "--verify-key", public)
	s.quiet(exitDone, "apply web --plan", saved)
	assert.Equal(t, "v2", s.tag())

	s.quiet(exitDone, "rollback web --wait=false --dry-run --out", saved)
	assert.Contains(t, s.quiet(exitRefused, "apply web --plan", saved, "--verify-key", public).stderr, "not signed")
	s.edit("ConfigMap", `{"data": {"tag": "by-hand"}}`)
	assert.Contains(t, s.quiet(exitRefused, "apply web --plan", saved).stderr, "at /data/tag")

	s.quiet(exitDone, "uninstall web --wait=false --dry-run --out", saved)
	s.run(exitDone, "apply web --plan", saved)
	assert.Nil(t, s.get("ConfigMap", "web"))
}

func TestASignedBundle(t *testing.T) {
	s, out := newSite(t), file(t, "")
	private, public := keyFiles(t)
	stranger, _ := keyFiles(t)
	for _, signing := range [][]string{nil, {"--sign-key", stranger}} {
		s.quiet(exitDone, "bundle web "+web+" --wait=false --skip-crds --out", append([]string{out}, signing...)...)
		assert.Contains(t, s.quiet(exitRefused, "apply web --bundle", out, "--verify-key", public).stderr, "untrusted")
	}
	s.quiet(exitDone, "bundle web "+web+" --wait=false --skip-crds --out", out, "--sign-key", private)
	s.quiet(exitRefused, "apply web --bundle", out, "--verify-key", "")
	s.run(exitDone, "apply web --bundle", out, "--verify-key", public)
}

func TestAStackFileIsReadAsItIsWritten(t *testing.T) {
	for _, text := range []string{
		"---\nreleases: [{name: no, namespace: 010, version: 1.10}]\n---\n",
		"\ufeffreleases:\r\n- name: no\r\n  namespace: 010\r\n  version: 1.10",
	} {
		file, err := parseStack([]byte(text))
		require.NoError(t, err)
		assert.Equal(t, []stackEntry{{Name: "no", Namespace: "010", Version: "1.10"}}, file.Releases)
	}
	for text, want := range map[string]string{
		"releases: [{name: a, need: [b]}]":                  "field need not found",
		"releases: [{values: [a.yaml], Values: []}]":        "field Values not found",
		"releases: [{chart: c, chart: d}]":                  "already defined",
		"releases: [{name: a}]\n---\nreleases: [{name: b}]": "several YAML documents",
	} {
		_, err := parseStack([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestAStackFilesSyntaxErrorNamesItsCause(t *testing.T) {
	require.Contains(t, cli(t, exitRefused, "plan", "--stack", file(t, "releases:\n\t- name: a\n")).stderr, ":2: invalid YAML: the line is indented with a tab")
}

func TestAStackFile(t *testing.T) {
	s, dir := newSite(t), t.TempDir()
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}")
	write("c/values.schema.json", `{"additionalProperties": false}`)
	write("c/templates/c.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }}")
	write("c/templates/NOTES.txt", "Welcome to {{ .Release.Name }}.")
	write("typo.yaml", "typo: 1")
	for text, want := range map[string]string{
		"": "0 releases",
		"releases: [{name: a, chart: c, need: [b]}]":                                  "field need not found",
		"releases: [{name: a}]":                                                       "has no chart",
		"releases: [{name: a, chart: c, needs: [a]}]":                                 "a cycle",
		"releases: [{name: a, chart: c}, {name: b, chart: c, values: [typo.yaml]}]\n": "typo.yaml:1",
	} {
		assert.Contains(t, s.quiet(exitRefused, "apply --stack", write("stack.yaml", text)).stderr, want)
	}
	write("d/Chart.yaml", "{apiVersion: v2, name: d, version: 1.0.0}")
	write("d/templates/c.yaml", `{{ fail "no\n# @all" }}`)
	comment := s.quiet(exitRefused, "plan -o markdown --stack", write("stack.yaml", "releases: [{name: a, chart: c}, {name: b, chart: d}]")).stdout
	assert.Regexp(t, "## `\\S+/b` \\(Refused\\)\n\n    .*no\n    # @all\n", comment, "a release with no plan is in the comment too")

	path := write("stack.yaml", "\ufeffreleases:\r\n- {name: b, chart: c, needs: [a]}\r\n- {name: a, chart: c}")
	assert.Regexp(t, `(?s)Install \S+/a .*Install \S+/b `, s.quiet(exitDone, "plan --stack", path).stdout)
	assert.Regexp(t, `(?s)/a \(Done\).*Welcome to a.*/b \(Done\).*Welcome to b`, s.run(exitDone, "apply --stack", path).stdout)
	assert.NotContains(t, s.quiet(exitDone, "apply --stack", path).stdout, "NOTES")
	require.NoError(t, s.cluster.Delete(t.Context(), s.ref("ConfigMap", "b"), deploy.DeleteOptions{}))
	assert.Contains(t, s.quiet(exitDone, "plan --stack", path).stdout, "drift: ConfigMap")
	s.run(exitDone, "uninstall --stack", path)
	assert.Nil(t, s.get("ConfigMap", "a"))
}
