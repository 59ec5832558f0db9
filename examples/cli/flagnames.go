package main

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/schema"
)

// flagOf has the flag for each option that the library's messages name.
var flagOf = map[string]string{
	"CreateNamespace":     "--create-namespace",
	"LockTTL":             "--lock-ttl",
	"RefuseUnknownFields": "--disable-openapi-validation=false",
	"TakeOverAfter":       "--take-over-after",
	"TakeOwnership":       "--take-ownership",
	"Options.CA":          "--ca-file",
	"Options.Engine":      "--engine",
	"Options.Engines":     "--engine",
	"Options.Keyring":     "--keyring",
	"Options.PlainHTTP":   "--plain-http",
	"Options.Resolver":    "--schema-host",
	"Options.Skip":        "--skip-schema-of",
	"Options.SkipAll":     "--skip-schema-validation",
	"Options.Version":     "--version",
}

var optionName = regexp.MustCompile(`\b(Options\.)?[A-Z][A-Za-z]+\b`)

// rewordings has the advice in which no flag can take the option's place.
var rewordings = strings.NewReplacer(
	" (Options.MaxArchiveBytes)", "",
	" (Options.MaxIndexBytes)", "",
	" (Options.Timeout)", "",
	"HTTPResolver.MaxSize, ", "",
	"helmstore.New, as for ", "",
	"helmstore.NewConfigMaps, as for ", "",
	"among HTTPResolver.Hosts", "named by --schema-host",
	"plain HTTP needs HTTPResolver.AllowHTTP", "a schema is fetched only over HTTPS",
	"Options.Chart needs", "--repo needs",
	"a chart's name, in Options.Chart", "a chart's name: give that as CHART, and the URL as --repo",
	"give the URL in Options.Repositories", "write its URL in Chart.yaml, or run helm dependency build",
	"the reference and Options.Digest pin different digests", "two different digests are pinned",
	"set StorageNamespace", "this program cannot use them",
	"a retry token plans afresh", "run the command again to plan afresh",
)

// nameFlags rewrites a message of the library for someone at the command line.
func nameFlags(message string) string {
	return optionName.ReplaceAllStringFunc(rewordings.Replace(message), func(option string) string { return cmp.Or(flagOf[option], option) })
}

// nameFlagsIn rewrites a result's own messages, and leaves the chart's text in its diff and notes alone.
func nameFlagsIn(result *deploy.Result) {
	result.Message = nameFlags(result.Message)
	for i := range result.Conditions {
		result.Conditions[i].Message = nameFlags(result.Conditions[i].Message)
	}
	lists := [][]string{result.Warnings}
	if plan := result.Plan; plan != nil {
		lists = append(lists, plan.Warnings, plan.Holds)
		for i := range plan.Problems {
			plan.Problems[i].Message = nameFlags(plan.Problems[i].Message)
		}
	}
	for _, messages := range lists {
		for i := range messages {
			messages[i] = nameFlags(messages[i])
		}
	}
}

// nameFlagsInFindings rewrites the findings' messages in place, and returns them.
func nameFlagsInFindings(findings schema.Findings) schema.Findings {
	for i := range findings {
		findings[i].Message = nameFlags(findings[i].Message)
	}
	return findings
}
