package main

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// goOptions matches the Go name of any of the library's options, as api/go.txt lists them.
func goOptions(t *testing.T, library fs.FS) *regexp.Regexp {
	t.Helper()
	api, err := fs.ReadFile(library, "api/go.txt")
	require.NoError(t, err)
	names := []string{`(Options|HTTPResolver|helmstore)\.[A-Z]\w*`}
	field := regexp.MustCompile(`(?m)^\S+ field (?:\w*Options|Policy|Steps|Release)\.([A-Z][a-z]+[A-Z]\w*) `)
	for _, match := range field.FindAllSubmatch(api, -1) {
		names = append(names, string(match[1]))
	}
	require.Contains(t, names, "TakeOwnership")
	return regexp.MustCompile(`\b(` + strings.Join(names, "|") + `)\b`)
}

func TestNoMessageOfTheLibraryNamesAGoOption(t *testing.T) {
	library := os.DirFS("../..")
	option := goOptions(t, library)
	// This program never shows the text of these files.
	unused := regexp.MustCompile(`_test\.go$|^examples/|/(deploytest|testenv)/|^render/values/object\.go$|^safety/transitions\.go$`)
	require.NoError(t, fs.WalkDir(library, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || unused.MatchString(path) {
			return err
		}
		code, err := fs.ReadFile(library, path)
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile(path, -1, len(code)), code, nil, 0)
		for _, kind, text := s.Scan(); kind != token.EOF; _, kind, text = s.Scan() {
			if kind == token.STRING && strings.Contains(text, " ") {
				assert.NotRegexp(t, option, nameFlags(text), "%s: add the option to flagnames.go", path)
			}
		}
		return err
	}))
}

func TestEveryOutputNamesFlags(t *testing.T) {
	s, option := newSite(t), goOptions(t, os.DirFS("../.."))
	chart := oneField(t, "v", "")
	broken := oneField(t, "v", "")
	require.NoError(t, os.WriteFile(broken+"/values.schema.json", []byte(`{"$ref": "missing.json"}`), 0o600))
	stack := file(t, "releases: [{name: web, namespace: missing, chart: "+chart+"}, {name: b, chart: "+broken+"}]")
	for line, flag := range map[string]string{
		"apply web " + chart + " -n missing": "--create-namespace",
		"apply web " + broken:                "--skip-schema-validation",
		"apply --stack " + stack:             "--skip-schema-validation",
		"check web --repo " + chart:          "--repo",
	} {
		for _, format := range []string{"table", "json"} {
			o := s.quiet(exitRefused, line, "-o", format)
			assert.Contains(t, o.stdout+o.stderr, flag, line)
			assert.NotRegexp(t, option, o.stdout+o.stderr, line)
		}
	}
}
