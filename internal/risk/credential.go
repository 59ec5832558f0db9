package risk

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/spelling"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

var (
	// credentialEndings end the words that name a credential, as in PGPASSWORD.
	credentialEndings = strings.Fields("password passwords passwd passphrase secret token tokens key keys credential credentials dockerconfigjson dockercfg")
	credentialWords   = strings.Fields("pass pwd pw salt cookie creds")
	// propertyWords end the name of something about a credential: TOKEN_TTL.
	propertyWords = strings.Fields(`name names file path dir ref url uri endpoint type kind mode method format algorithm
		length size ttl timeout expiry expiration lifetime age interval time mtime seconds minutes hours days
		enabled required header prefix backend provider policy domain secure samesite version pub crt cert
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

// credentialIn returns the credential that a named value is or, as a URL, has.
func credentialIn(name, value string) string {
	if u, err := url.Parse(strings.TrimSpace(value)); err == nil && u.User != nil {
		password, _ := u.User.Password()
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

// credentials returns the set of those that the objects' Secrets hold.
func (o Objects) credentials() map[string]bool {
	found := map[string]bool{}
	for _, obj := range o {
		for name, value := range SecretData(obj) {
			found[cmp.Or(credentialIn(name, value), value)] = true
		}
	}
	return found
}

// replacedCredentials finds those that a Secret loses.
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

// A variable is an environment variable that holds a credential.
type variable struct {
	value string
	// from is "secret/entry", or empty if the value is written in the workload.
	from string
}

// variables returns the credentials in a workload's environment, as far as the
// objects tell, by container and name.
func (o Objects) variables(obj *unstructured.Unstructured) map[[2]string]variable {
	found := map[[2]string]variable{}
	secret := func(name string) bundle.Key {
		return bundle.Key{Kind: "Secret", Namespace: obj.GetNamespace(), Name: name}
	}
	for _, container := range object.Items(workload.PodSpec(obj), "containers") {
		add := func(name string, from bundle.Key, entry string) {
			value := SecretData(o[from])[entry]
			if value = cmp.Or(credentialIn(entry, value), credentialIn(name, value)); value != "" {
				found[[2]string{object.Text(container, "name"), name}] = variable{value, from.Name + "/" + entry}
			}
		}
		for _, source := range object.Items(container, "envFrom") {
			from := secret(object.Text(source, "secretRef", "name"))
			for entry := range SecretData(o[from]) {
				add(object.Text(source, "prefix")+entry, from, entry)
			}
		}
		for _, env := range object.Items(container, "env") {
			name, value := object.Text(env, "name"), object.Text(env, "value")
			if ref := child(env, "valueFrom", "secretKeyRef"); ref != nil {
				add(name, secret(object.Text(ref, "name")), object.Text(ref, "key"))
			} else if isPlainPassword(name, value) {
				found[[2]string{object.Text(container, "name"), name}] = variable{value: value}
			}
		}
	}
	return found
}

// isPlainPassword is stricter than credentialIn: outside a Secret, a "key" or a
// "secret" is usually the name of one.
func isPlainPassword(name, value string) bool {
	return strings.HasSuffix(strings.ToLower(name), "password") && !strings.Contains(value, "$(") &&
		!slices.Contains([]string{"", "yes", "no", "true", "false"}, strings.ToLower(value))
}

// replacedVariables finds the credentials that pods come to read from another
// place and with another value, and the plain passwords that they lose.
func replacedVariables(c Change) (losses []Loss) {
	for key, live := range c.Live.sorted() {
		if c.Planned[key] == nil || c.Planned[key] == live || runsOnce(key) {
			continue
		}
		after := c.Planned.variables(c.Planned[key])
		for at, old := range c.Live.variables(live) {
			// replacedCredentials reports a Secret that changes in place.
			if now, ok := after[at]; ok && now.value != old.value && (now.from != old.from || now.from == "") {
				loss := lossf(safety.RiskCredential, key, at[1], "gets another value for %s", at[1])
				loss.Value = old.value
				losses = append(losses, loss)
			} else if old.from == "" && lacksVariable(c.Planned[key], at[0], at[1]) {
				loss := lossf(safety.RiskCredential, key, at[1], "loses the value of %s", at[1])
				loss.Value, loss.Routine = old.value, true
				losses = append(losses, loss)
			}
		}
	}
	return losses
}

// lacksVariable reports whether a workload has a container in which a variable is
// certainly empty or unset. One that is not listed may come from envFrom.
func lacksVariable(obj *unstructured.Unstructured, containerName, name string) bool {
	return slices.ContainsFunc(object.Items(workload.PodSpec(obj), "containers"), func(container map[string]any) bool {
		lacks := len(object.Items(container, "envFrom")) == 0
		for _, env := range object.Items(container, "env") {
			if env["name"] == name {
				lacks = object.Text(env, "value") == "" && env["valueFrom"] == nil
			}
		}
		return lacks && container["name"] == containerName
	})
}

// unreadSecrets finds the Secrets from outside the release that a workload stops reading.
func unreadSecrets(c Change) (losses []Loss) {
	for key, live := range c.Live.sorted() {
		planned := c.Planned[key]
		if runsOnce(key) || planned == live || c.Retained[key] {
			continue
		}
		for _, ref := range workload.References(live) {
			if ref.Kind != "Secret" || c.Live[ref.Key] != nil || c.Live.provides(ref.Key) || planned != nil && workload.Names(planned, ref.Key) {
				continue
			}
			loss := lossf(safety.RiskCredential, key, ref.Name, "stops reading Secret %s", ref.Name)
			if loss.Routine = c.Planned.names(ref.Key); planned != nil || !loss.Routine {
				loss.Supplied = true
				losses = append(losses, loss)
			}
		}
	}
	return losses
}

// names reports whether the pods of some workload name an object.
func (o Objects) names(key bundle.Key) bool {
	for _, obj := range o {
		if workload.Names(obj, key) {
			return true
		}
	}
	return false
}
