package cause

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/redact"
	"github.com/safehelm/safehelm/internal/risk"
	"github.com/safehelm/safehelm/internal/spelling"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// topics are the words, in the singular, that charts use in the keys for each kind of loss.
var topics = map[safety.RiskKind][]string{
	safety.RiskStorage:    strings.Fields("persistence persistent persist storage volume claim pvc pv disk mount subpath emptydir ephemeral nfs crd"),
	safety.RiskCredential: strings.Fields("secret auth authentication credential password token key tls cert certificate"),
	safety.RiskAddress:    strings.Fields("balancer loadbalancer lb ip address annotation expose"),
	safety.RiskRoute:      strings.Fields("host hostname domain fqdn url ingress route httproute gateway tls port expose service tcp udp selector label"),
	safety.RiskCapacity:   countWords,
	safety.RiskReference:  strings.Fields("secret configmap config claim account volume env"),
}

var countWords = strings.Fields("replica count instance shard size scale")

func hasWord(text string, words ...string) bool {
	return slices.ContainsFunc(spelling.Words(strings.ReplaceAll(text, "/", ".")), func(word string) bool {
		return slices.Contains(words, word) || slices.Contains(words, strings.TrimSuffix(word, "s"))
	})
}

// asks reports whether an edit that causes a loss also asks for it.
func (e edit) asks(loss risk.Loss) bool {
	if inner, itemwise := e.inItems(loss); itemwise {
		return slices.ContainsFunc(inner, func(e edit) bool { return e.asks(loss) })
	}
	// An empty string is what an unset variable in a pipeline looks like.
	if text, ok := e.now.value.(string); ok && strings.TrimSpace(text) == "" || e.gone() || e.placeholder() || e.uninterpreted(loss) || e.isCorruption(loss) {
		return false
	}
	return e.switchesOff() || e.concerns(loss)
}

// placeholders matches what is left where a pipeline has not filled in a value:
// a variable, a reference for vals or a Vault plugin, a missing value, or a mask.
var placeholders = regexp.MustCompile(`^(\$\{.*\}|\$[A-Z][A-Z\d]*_[A-Z\d_]+|\$[A-Z]{2,}|#\{[\w.]+\}#?|\(\([\w./-]+\)\)|__[A-Z\d_]+__|%[A-Z_]{3,}%|` +
	`ref\+\w+://.+|<[^<>]+>|null|undefined|\*{3,}|` + regexp.QuoteMeta(redact.Mask) + `)$`)

func (e edit) placeholder() bool {
	text, _ := e.now.value.(string)
	return placeholders.MatchString(strings.TrimSpace(text))
}

// expressions matches a template action or a command substitution.
var expressions = regexp.MustCompile(`^(\{\{.*\}\}|\$\(.*\))$`)

// uninterpreted reports whether an expression, a map or a list becomes a
// credential just as it is printed. Many charts do interpret these.
func (e edit) uninterpreted(loss risk.Loss) bool {
	switch now := e.now.value.(type) {
	case string:
		return now == loss.Replacement && expressions.MatchString(now)
	case map[string]any, []any:
		return fmt.Sprint(now) == loss.Replacement
	}
	return false
}

// isCorruption reports whether the new value is the old one after an accident: a
// type that is misspelt, or a credential that has gained or lost white space,
// quotes or base64.
func (e edit) isCorruption(loss risk.Loss) bool {
	was, _ := e.was.value.(string)
	now, isText := e.now.value.(string)
	switch {
	case was == "", e.now.value == nil:
		return false
	case e.choosesType():
		// Short names, such as gp2 and gp3, differ by one letter on purpose.
		return strings.EqualFold(was, now) || len(was) > 5 && !strings.ContainsAny(was+now, "0123456789") && spelling.Edits(was, now) == 1
	case loss.Kind != safety.RiskCredential:
		return false
	case !isText:
		unquoted, _ := valuetree.Parse(was)
		return risk.NamesCredential(e.key()) && len(unquoted) == 1 && equal(unquoted[0], e.now.value)
	}
	const padding = " \t\r\n\"'"
	encodes := func(a, b string) bool { return a == base64.StdEncoding.EncodeToString([]byte(b)) }
	return strings.Trim(was, padding) == strings.Trim(now, padding) || encodes(was, now) || encodes(now, was)
}

func (e edit) choosesType() bool { return hasWord(e.key(), "type", "kind", "mode") }

// switchesOff reports whether the edit turns something off, or asks for none of it.
func (e edit) switchesOff() bool {
	switch now := e.now.value; {
	case hasWord(e.key(), "disable", "disabled", "skip"):
		return now == true
	case hasWord(e.key(), countWords...):
		return equal(now, 0.0) || now == "0"
	case e.choosesType() && (now == "none" || now == "disabled" || now == "external"):
		return true
	}
	return e.now.value == false
}

// lostSwitch reports whether the edit takes away a value that turned something on.
func (e edit) lostSwitch() bool { return e.gone() && e.was.value == true }

// renames reports whether the edit is to a name from which a chart derives others.
func (e edit) renames() bool {
	key := spelling.Fold(e.key())
	return key == "name" || key == "fullname" || strings.HasSuffix(key, "nameoverride") || key == "namespaceoverride"
}

// concerns reports whether the edit's key or value is about the thing that is lost.
func (e edit) concerns(loss risk.Loss) bool {
	words := topics[loss.Kind]
	if e.renames() {
		// Renaming a claim or a Secret counts. Renaming a Service, or a whole component, does not.
		keys := valuetree.Keys(e.path)
		named := hasWord(strings.Join(keys[max(len(keys)-3, 0):], "."), words...) || loss.Unread && !loss.Own && e.was.value == loss.Value
		return e.key() == "name" && loss.Kind != safety.RiskAddress && named
	}
	switch {
	case e.hasExactValue(loss), loss.Subject != "" && spelling.Fold(e.key()) == spelling.Fold(loss.Subject):
		return true
	case loss.Subject == risk.Replicas:
		return hasWord(e.key(), countWords...)
	case loss.Kind == safety.RiskCredential && risk.NamesCredential(e.key()):
		return true
	case e.choosesType():
		was, _ := e.was.value.(string)
		now, _ := e.now.value.(string)
		if loss.Kind == safety.RiskAddress && hasWord(e.key(), "type") || hasWord(was+"."+now, words...) ||
			loss.Kind == safety.RiskStorage && hasWord(e.path, "database", "db") {
			return true
		}
	}
	return hasWord(e.path, words...)
}

// hasExactValue reports whether the edit removes exactly the lost value, or adds its replacement.
func (e edit) hasExactValue(loss risk.Loss) bool {
	return mentions(e.was.value, loss.Value) || mentions(e.now.value, loss.Replacement) ||
		loss.Kind == safety.RiskReference && mentions(e.now.value, loss.Value)
}

// namesPartOf reports whether the section that the edit lies in is named in an
// object's kind or name, as "redis" is in "shop-redis-master".
func (e edit) namesPartOf(key bundle.Key) bool {
	keys := valuetree.Keys(e.path)
	return len(keys) > 1 && strings.Contains(spelling.Fold(key.Kind+key.Name), spelling.Fold(keys[len(keys)-2]))
}

// sectionContains reports whether another edit lies in the same section as this one, or beneath it.
func (e edit) sectionContains(other edit) bool {
	section := valuetree.Parent(e.path)
	return section != "" && valuetree.Within(other.path, section)
}
