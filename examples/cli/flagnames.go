package main

import (
	"cmp"
	"regexp"

	"github.com/safehelm/safehelm/safety"
)

// flagOf has the flag for each option that the library's messages name.
var flagOf = map[string]string{
	"CreateNamespace":   "--create-namespace",
	"TakeOwnership":     "--take-ownership",
	"StorageNamespace":  "--namespace",
	"Options.CA":        "--ca-file",
	"Options.Chart":     "CHART, with --repo",
	"Options.Engine":    "--engine",
	"Options.Engines":   "--engine",
	"Options.Keyring":   "--keyring",
	"Options.PlainHTTP": "--plain-http",
	"Options.Resolver":  "--schema-host",
	"Options.Skip":      "--skip-schema-of",
	"Options.SkipAll":   "--skip-schema-validation",
	"Options.Version":   "--version",
}

var optionName = regexp.MustCompile(`\b(Options\.)?[A-Z][A-Za-z]+\b`)

// nameFlags rewrites a message of the library for someone at the command line.
func nameFlags(message string) string {
	return optionName.ReplaceAllStringFunc(message, func(option string) string { return cmp.Or(flagOf[option], option) })
}

// nameFlagsIn rewrites a plan's own messages, and leaves the chart's text in its diff alone.
func nameFlagsIn(plan *safety.Plan) {
	for _, messages := range [][]string{plan.Warnings, plan.Holds} {
		for i := range messages {
			messages[i] = nameFlags(messages[i])
		}
	}
	for i := range plan.Problems {
		plan.Problems[i].Message = nameFlags(plan.Problems[i].Message)
	}
}
