package simulation

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/safehelm/safehelm/deploy"
)

func (w *world) checkSecrecy(c *call, result deploy.Result, err error) {
	shown := fmt.Sprintf("%s\n%+v", must(json.Marshal(result)), err)
	if result.Plan != nil {
		shown += "\n" + result.Plan.String()
	}
	w.checkShown(c, shown)
}

// noteOrphan tells the calls in progress of an orphan that they have not made themselves.
func (w *world) noteOrphan() {
	if login := w.orphanedLogin(); login != "" {
		for _, c := range w.active {
			c.orphans = append(c.orphans, login)
		}
	}
}

// orphanedLogin returns the Deployment's argument if nothing marks its password
// as a secret any more: neither the release's Secret nor the record of a revision
// from the last good one on. It is then text like any other.
func (w *world) orphanedLogin() string {
	web, secret := w.live[objects["web"].Key], w.live[objects["secret"].Key]
	if web == nil || containerOf(web)["args"] == nil {
		return ""
	}
	login := containerOf(web)["args"].([]any)[0].(string)
	password := strings.TrimPrefix(login, "--login=")
	if f := w.parts["secret"]; ours(secret) && !f.letGo && !f.stray && !f.leftByHelm && contentOf("secret", secret) == password {
		return ""
	}
	for key := range w.live {
		if r := w.revision(recordNumber(key)); r.number >= w.good && r.has("secret") && r.password() == password {
			return ""
		}
	}
	return login
}

func (w *world) checkShown(c *call, shown string) {
	for _, login := range c.orphans {
		shown = strings.ReplaceAll(shown, login, "")
	}
	// The second is the canary in base64.
	for _, secret := range []string{canary, "Y2FuYXJ5"} {
		if at := strings.Index(shown, secret); at >= 0 {
			w.fail(secretsStaySecret, "…%s…", shown[max(at-200, 0):min(at+50, len(shown))])
		}
	}
}
