package schema

import (
	"regexp"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

const (
	semverNumber     = `(0|[1-9][0-9]*)`
	semverPrerelease = `(` + semverNumber + `|[0-9]*[A-Za-z-][0-9A-Za-z-]*)`
	mailAtom         = "[0-9A-Za-z!#$%&'*+/=?^_`{|}~-]+"
)

var (
	semver = regexp.MustCompile(`^` + semverNumber + `(\.` + semverNumber + `){2}` +
		`(-` + semverPrerelease + `(\.` + semverPrerelease + `)*)?(\+[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$`)
	duration = regexp.MustCompile(`^P(\d+W|(\d+Y)?(\d+M)?(\d+D)?(T(\d+H)?(\d+M)?(\d+S)?)?)$`)
	mailbox  = regexp.MustCompile(`^("[^"\\]*"|` + mailAtom + `(\.` + mailAtom + `)*|)$`)
)

// helmFormats are the formats that our validator and Helm's judge differently.
func helmFormats() map[string]func(any) bool {
	ofStrings := func(valid func(string) bool) func(any) bool {
		return func(value any) bool {
			text, ok := value.(string)
			return !ok || valid(text)
		}
	}
	unknown := func(any) bool { return true }
	return map[string]func(any) bool{
		"ip-address": unknown,
		"uriref":     unknown,
		"semver":     ofStrings(semver.MatchString),
		"duration":   ofStrings(isDuration),
		"period":     ofStrings(isPeriod),
		"email":      ofStrings(isEmail),
	}
}

func isDuration(text string) bool {
	return duration.MatchString(text) && text != "P" && !strings.HasSuffix(text, "T")
}

func isPeriod(text string) bool {
	isTime := jsonschema.Formats["date-time"]
	start, end, _ := strings.Cut(text, "/")
	return isTime(start) && (isTime(end) || isDuration(end)) || isDuration(start) && isTime(end)
}

func isEmail(text string) bool {
	at := strings.LastIndexByte(text, '@')
	if at < 0 || at > 64 || len(text) > 254 || !mailbox.MatchString(text[:at]) {
		return false
	}
	return jsonschema.Formats["hostname"](text[at+1:]) || strings.HasSuffix(text, "]") && jsonschema.Formats["email"]("a"+text[at:])
}
