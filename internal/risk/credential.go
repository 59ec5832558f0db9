package risk

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/spelling"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

var (
	// credentialEndings end the words that name a credential, as in PGPASSWORD.
	credentialEndings = strings.Fields("password passwords passwd passphrase secret token tokens key keys credential credentials dockerconfigjson dockercfg")
	credentialWords   = strings.Fields("pass pwd pw salt cookie creds")
	// propertyWords end names that describe a credential without holding it, as in TOKEN_TTL.
	propertyWords = strings.Fields(`name names file path dir ref url uri endpoint type kind mode method format algorithm
		length size ttl timeout expiry expiration lifetime age interval time mtime seconds minutes hours days
		enabled required header prefix backend provider policy domain secure samesite version pub crt cert
		host port issuer audience namespace duration refresh expire location directory
		yaml yml json toml ini conf cfg config properties xml sh py tpl tmpl`)
)

// NamesCredential reports whether the name of a key or variable says that it
// holds a password, token or key.
func NamesCredential(name string) bool {
	words := spelling.Words(name)
	if len(words) == 0 || slices.Contains(propertyWords, words[len(words)-1]) || slices.Contains(words, "public") {
		return false
	}
	return words[len(words)-1] == "auth" || slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains(credentialWords, word) || slices.ContainsFunc(credentialEndings, func(end string) bool { return strings.HasSuffix(word, end) })
	})
}

// passwordParameter matches the password among the parameters of a connection string.
var passwordParameter = regexp.MustCompile(`(?i)[ ;&?](?:password|pwd)=([^\s;&]+)`)

// connectionPassword returns the password of a URL or a connection string, and
// whether the value is one that has a user or a password.
func connectionPassword(value string) (password string, found bool) {
	value = strings.TrimSpace(value)
	if u, err := url.Parse(value); err == nil && u.User != nil {
		password, _ = u.User.Password()
		return password, true
	}
	if strings.Contains(value, "\n") {
		return "", false
	}
	match := passwordParameter.FindStringSubmatch(value)
	if match == nil {
		return "", false
	}
	return match[1], true
}

// credentialIn returns the value if its name marks it as a credential, or the
// password in it if it is a connection string.
func credentialIn(name, value string) string {
	if password, found := connectionPassword(value); found {
		return password
	}
	if !NamesCredential(name) && !isPrivateKey(value) || strings.EqualFold(value, "true") || strings.EqualFold(value, "false") {
		return ""
	}
	return value
}

func isPrivateKey(value string) bool {
	return strings.HasPrefix(strings.TrimSpace(value), "-----BEGIN ") && strings.Contains(value, "PRIVATE KEY-----")
}

// SecretData returns the decoded values of a Secret, live or as rendered. It
// returns none for nil, and for another kind.
func SecretData(obj *unstructured.Unstructured) map[string]string {
	if obj == nil || !object.IsCore(bundle.KeyOf(obj), "Secret") {
		return nil
	}
	data := map[string]string{}
	for name, value := range child(obj.Object, "data") {
		text, _ := value.(string)
		decoded, _ := base64.StdEncoding.DecodeString(text) // the dry run reports the error
		data[name] = string(decoded)
	}
	for name, value := range child(obj.Object, "stringData") {
		data[name], _ = value.(string)
	}
	return data
}

// credentials returns the set of credentials in the objects' Secrets.
func (o Objects) credentials() map[string]bool {
	found := map[string]bool{}
	for _, obj := range o {
		for name, value := range SecretData(obj) {
			found[cmp.Or(credentialIn(name, value), value)] = true
		}
	}
	return found
}

// replacedCredentials finds the credentials that a Secret loses.
func replacedCredentials(c Change) (losses []Loss) {
	remaining := c.Planned.credentials()
	for key, live := range c.Live.sorted() {
		if c.Retained[key] || live == c.Planned[key] {
			continue
		}
		before, after := SecretData(live), SecretData(c.Planned[key])
		for _, name := range slices.Sorted(maps.Keys(before)) {
			old := credentialIn(name, before[name])
			var loss Loss
			switch value, kept := after[name]; {
			case old == "", kept && cmp.Or(credentialIn(name, value), value) == old:
				continue
			case kept && value == "":
				loss = lossf(safety.RiskCredential, key, name, "has its %s emptied", name)
			case kept:
				loss = lossf(safety.RiskCredential, key, name, "has its %s replaced", name)
				loss.Replacement = cmp.Or(credentialIn(name, value), value)
			case c.Planned.holds(name, before[name]), live.Object["type"] == "kubernetes.io/service-account-token":
				continue
			default:
				loss = lossf(safety.RiskCredential, key, name, "loses its %s", name)
				loss.Routine = remaining[old] || isPrivateKey(old) || !c.gainsEntry(name)
				loss.Vanishes = c.Planned.occurrences(old) == 0
			}
			loss.Value = old
			losses = append(losses, loss)
		}
	}
	return losses
}

// holds reports whether some Secret has an entry with a value.
func (o Objects) holds(name, value string) bool {
	for _, obj := range o {
		if SecretData(obj)[name] == value {
			return true
		}
	}
	return false
}

// gainsEntry reports whether some Secret would have an entry of a name for the first time.
func (c Change) gainsEntry(name string) bool {
	for key, planned := range c.Planned {
		if SecretData(planned)[name] != "" && SecretData(c.Live[key])[name] == "" {
			return true
		}
	}
	return false
}
