package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/render/bundle"
)

func TestEveryWayToSetValuesAgreesWithHelm(t *testing.T) {
	flags := []string{
		"--set-literal", `config.literal=a,b\c`, "--set-file", "config.file=" + file(t, "two\nlines\n") + ",config.order=" + file(t, "file"),
		"--set", "config.order=set,config.second=set", "--set-json", `config={"second":"json","list":[1,2]},replicaCount=3`,
	}
	data := func(manifest string) (found any) {
		objects, err := bundle.Document{YAML: manifest}.Objects()
		require.NoError(t, err)
		for _, obj := range objects {
			if obj.GetKind() == "ConfigMap" {
				found = obj.Object["data"]
			}
		}
		return found
	}
	args := append([]string{"template", "web", web, "--kube-version", "1.34.0", "-n", "shop"}, flags...)
	ours := data(cli(t, exitDone, args...).stdout)
	require.Subset(t, ours, map[string]any{"literal": `a,b\c`, "file": "two\nlines\n", "order": "file", "second": "set", "list": "[1 2]"})
	require.Contains(t, cli(t, exitRefused, "template", "web", web, "--set-file", "tag=missing.txt").stderr, "missing.txt")
	binary := file(t, "caf\xe9")
	require.Contains(t, cli(t, exitRefused, "template", "web", web, "--set-file", "tag="+binary).stderr, binary+" is not UTF-8 text")
	require.Contains(t, cli(t, exitDone, "template", "web", web, "--set-json", `{"tag": "whole"}`).stdout, "web:whole")

	if helm := os.Getenv("HELM3"); helm != "" {
		out, err := exec.CommandContext(t.Context(), helm, args...).Output()
		require.NoError(t, err)
		require.Equal(t, data(string(out)), ours)
	}
}

func TestADayAtTheCommandLine(t *testing.T) {
	s := newSite(t)
	chart := func(version, defaults string, templates ...string) string {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, fstest.MapFS{
			"Chart.yaml":          {Data: []byte("{apiVersion: v2, name: web, version: " + version + "}")},
			"values.yaml":         {Data: []byte(defaults)},
			"templates/NOTES.txt": {Data: []byte("Log in with {{ .Values.password }}.")},
			"templates/all.yaml": {Data: []byte(strings.Join(append(templates,
				"{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {password: {{ .Values.password }} } }",
				"{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {tag: '{{ .Values.tag }} {{ .Values.size }} {{ .Values.color }}'}}"), "\n---\n"))},
		}))
		return dir
	}
	const claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
	first, second := chart("1.0.0", "{tag: v1, size: small, color: red, password: x}", claim), chart("2.0.0", "{tag: v2, size: small, color: red, password: x}", claim)

	applied := s.run(exitDone, "apply web "+first+" --wait=false --set size=big,password=Tr0ub4dor,typo=1")
	require.Contains(t, applied.stdout, "NOTES:\nLog in with (redacted).")
	require.Less(t, strings.Index(applied.stderr, "warning:"), strings.Index(applied.stderr, "applied "), "warnings come first")
	require.Equal(t, 1, strings.Count(applied.stderr, "warning:"))

	reuse := "web " + second + " --wait=false --reuse-values --set color=blue"
	s.run(exitDone, "apply "+reuse)
	require.Equal(t, "v1 big blue", s.tag(), "the old defaults and values stay")

	s.edit("ConfigMap", `{"data": {"tag": "edited"}}`)
	require.Contains(t, s.quiet(exitDone, "plan "+reuse).stdout, "drift: ConfigMap")

	refused := s.quiet(exitRefused, "apply other "+first)
	require.Contains(t, refused.stdout, "set --take-ownership")
	require.NotContains(t, refused.stdout+refused.stderr, "TakeOwnership")

	require.Contains(t, s.quiet(exitDone, "uninstall web --dry-run").stdout, "retain PersistentVolumeClaim")
	require.Contains(t, s.quiet(exitRefused, "uninstall web --delete pvc/data").stderr, "Kind/name")
	require.Contains(t, s.run(exitDone, "uninstall web --wait=false --delete PersistentVolumeClaim/data").stderr, "deleted PersistentVolumeClaim")
}
