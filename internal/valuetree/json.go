package valuetree

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

var jsonEscape = regexp.MustCompile(`(?i)\\(?:ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|.)`)

// RespellJSON rewrites the two escapes of JSON that the YAML parser refuses:
// "\/", which PHP writes, and surrogate pairs, which Python does. Lines stay
// where they are, and text that is not JSON is returned as it is.
func RespellJSON(text string) string {
	if len(text) > MaxSize || !strings.Contains(text, `\`) || !json.Valid([]byte(strings.TrimPrefix(text, "\ufeff"))) {
		return text
	}
	return jsonEscape.ReplaceAllStringFunc(text, func(escape string) string {
		var char string
		switch {
		case escape == `\/`:
			return "/"
		case len(escape) > 2 && json.Unmarshal([]byte(`"`+escape+`"`), &char) == nil:
			return fmt.Sprintf(`\U%08X`, []rune(char)[0])
		}
		return escape
	})
}
