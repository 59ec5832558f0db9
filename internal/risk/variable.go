package risk

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/spelling"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A variable is what a container's environment has under one name.
type variable struct {
	// credential is "" if the variable holds none, or its value is not known.
	credential string
	// secret and entry say where it is read from. They are empty if that is no Secret.
	secret, entry string
	// empty is set if it has no value, and has not moved to a new source.
	empty bool
}

// environment returns the variables of a container, and those of its envFrom
// sources that are not among the objects, and so may have any variable.
func (o Objects) environment(namespace string, container map[string]any) (variables map[string]variable, unknown []string) {
	variables = map[string]variable{}
	key := func(kind, name string) bundle.Key { return bundle.Key{Kind: kind, Namespace: namespace, Name: name} }
	decoded := map[string]map[string]string{}
	entries := func(secret string) map[string]string {
		if decoded[secret] == nil {
			decoded[secret] = SecretData(o[key("Secret", secret)])
		}
		return decoded[secret]
	}
	fromSecret := func(name, secret, entry string) variable {
		value := entries(secret)[entry]
		return variable{credential: cmp.Or(credentialIn(entry, value), credentialIn(name, value)), secret: secret, entry: entry}
	}
	for _, source := range object.Items(container, "envFrom") {
		prefix, secret := object.Text(source, "prefix"), object.Text(source, "secretRef", "name")
		for entry := range entries(secret) {
			variables[prefix+entry] = fromSecret(prefix+entry, secret, entry)
		}
		if configMap := o[key("ConfigMap", object.Text(source, "configMapRef", "name"))]; configMap != nil {
			for entry := range child(configMap.Object, "data") {
				variables[prefix+entry] = plainVariable(prefix+entry, object.Text(configMap.Object, "data", entry))
			}
		} else if o[key("Secret", secret)] == nil {
			unknown = append(unknown, cmp.Or(secret, object.Text(source, "configMapRef", "name")))
		}
	}
	for _, env := range object.Items(container, "env") {
		switch name, ref := object.Text(env, "name"), child(env, "valueFrom", "secretKeyRef"); {
		case ref != nil:
			variables[name] = fromSecret(name, object.Text(ref, "name"), object.Text(ref, "key"))
		case env["valueFrom"] != nil:
			variables[name] = variable{}
		default:
			variables[name] = plainVariable(name, object.Text(env, "value"))
		}
	}
	return variables, unknown
}

// plainCredential is stricter than [NamesCredential]: outside a Secret, a "key"
// or a "secret" is usually the name of one.
var plainCredential = regexp.MustCompile(`(password|passwd|passphrase|_pass|token|(secret|encryption|signing|master|api|access)_?key|(client|jwt)_?secret|secret_key_base)$`)

// plainVariable returns a variable whose value is in no Secret.
func plainVariable(name, value string) variable {
	name = strings.Join(spelling.Words(name), "_")
	password, isConnection := connectionPassword(value)
	switch isPath := strings.HasPrefix(value, "/") && !strings.HasSuffix(name, "password"); {
	case isConnection:
		value = password
	case !plainCredential.MatchString(name), isPath, slices.Contains([]string{"", "0", "1", "yes", "no", "true", "false"}, strings.ToLower(value)):
		return variable{empty: value == ""}
	}
	if strings.Contains(value, "$(") { // Kubernetes fills it in from another variable
		return variable{}
	}
	return variable{credential: value}
}

// eachVariable visits the variables of each container that stays in a workload, as they are and as planned.
func (c Change) eachVariable(visit func(key bundle.Key, name string, old, now variable)) {
	for key, live := range c.Live.sorted() {
		if c.Planned[key] == nil || runsOnce(key) {
			continue
		}
		for _, container := range object.Items(workload.PodSpec(live), "containers") {
			planned := containerOf(c.Planned[key], object.Text(container, "name"))
			if planned == nil {
				continue
			}
			before, hadSources := c.Live.environment(key.Namespace, container)
			after, hasSources := c.Planned.environment(key.Namespace, planned)
			gainsSource := slices.ContainsFunc(hasSources, func(name string) bool { return !slices.Contains(hadSources, name) })
			for name, old := range before {
				now, set := after[name]
				now.empty = now.empty || !set && !gainsSource
				visit(key, name, old, now)
			}
		}
	}
}

// replacedVariables finds the credentials that pods come to read from another
// place and with another value, and the plain ones that they lose.
func replacedVariables(c Change) (losses []Loss) {
	c.eachVariable(func(key bundle.Key, name string, old, now variable) {
		var loss Loss
		switch {
		// replacedCredentials reports a Secret that changes in place.
		case old.credential == "", old.credential == now.credential, old.secret != "" && old.secret == now.secret && old.entry == now.entry:
			return
		case now.credential != "":
			loss = lossf(safety.RiskCredential, key, name, "gets another value for %s", name)
		case now.empty && old.secret == "":
			loss = lossf(safety.RiskCredential, key, name, "loses the value of %s", name)
			loss.Routine, loss.Vanishes = true, c.Planned.occurrences(old.credential) == 0
		default:
			return
		}
		loss.Value = old.credential
		losses = append(losses, loss)
	})
	return losses
}

// unreadEntries finds the variables that stop reading a credential from a Secret
// that is not the release's, while their workload goes on reading something else of it.
func unreadEntries(c Change) (losses []Loss) {
	c.eachVariable(func(key bundle.Key, name string, old, now variable) {
		secret := bundle.Key{Kind: "Secret", Namespace: key.Namespace, Name: old.secret}
		if old.secret == "" || old.secret == now.secret && old.entry == now.entry || c.Live[secret] != nil ||
			!NamesCredential(name) && !NamesCredential(old.entry) || !workload.Names(c.Planned[key], secret) {
			return
		}
		loss := lossf(safety.RiskCredential, key, name, "stops reading %s from key %s of Secret %s", name, old.entry, old.secret)
		// New chart versions rename variables, or move them to files.
		loss.Value, loss.Routine = old.entry, true
		losses = append(losses, loss)
	})
	return losses
}
