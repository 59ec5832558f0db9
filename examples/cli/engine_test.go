package main

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// oneField returns a chart whose ConfigMap has the given template as its field v.
func oneField(t *testing.T, template, defaults string) string {
	dir := filepath.Join(t.TempDir(), "web")
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{
		"Chart.yaml":       {Data: []byte("{apiVersion: v2, name: web, version: 1.0.0}")},
		"values.yaml":      {Data: []byte(defaults)},
		"templates/a.yaml": {Data: []byte("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata:\n  v: " + template)},
	}))
	return dir
}

func TestEngineFlag(t *testing.T) {
	chart := oneField(t, "{{ mustToYaml .Values.list | quote }}", "a: 1\n---\nlist: [7]")
	assert.Contains(t, cli(t, exitDone, "template", chart, "--engine", "helm4").stdout, `"- 7"`)
	assert.Contains(t, cli(t, exitRefused, "template", chart).stderr, "mustToYaml")
	assert.Contains(t, cli(t, exitRefused, "template", chart, "--engine", "helm5").stderr, "helm3 or helm4")
	cli(t, exitDone, "check", chart, "--strict", "--engine", "helm4")
	cli(t, exitRefused, "check", chart, "--strict")
}

func TestStrictCheckSeesGarbledOutput(t *testing.T) {
	chart := oneField(t, `{{ printf "web:%s" .Values.tag }}`, "tag: v1")
	assert.Contains(t, cli(t, exitRefused, "check", chart, "--strict", "--set", "tag=null").stdout, "%!s(<nil>)")
}
