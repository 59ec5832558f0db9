package cause

import (
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/risk"
	"github.com/safehelm/safehelm/internal/spelling"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// topics are the words, in the singular, by which charts' keys speak of each kind of thing.
var topics = map[safety.RiskKind][]string{
	safety.RiskStorage:    strings.Fields("persistence persistent persist storage volume claim pvc pv disk mount subpath emptydir nfs crd"),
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
	// An empty credential or claim is what an unset variable in a pipeline looks like.
	if e.gone() || e.now.value == "" && (loss.Kind == safety.RiskCredential || loss.Kind == safety.RiskStorage) {
		return false
	}
	return e.switchesOff() || e.speaksOf(loss)
}

// switchesOff reports whether the edit turns something off, or asks for none of it.
func (e edit) switchesOff() bool {
	switch now := e.now.value; {
	case hasWord(e.key(), "disable", "disabled", "skip"):
		return now == true
	case hasWord(e.key(), countWords...):
		return equal(now, 0.0) || now == "0"
	}
	return e.now.value == false
}

// renames reports whether the edit is to a name from which a chart derives others.
func (e edit) renames() bool {
	key := spelling.Fold(e.key())
	return key == "name" || key == "fullname" || strings.HasSuffix(key, "nameoverride") || key == "namespaceoverride"
}

// speaksOf reports whether the edit's key or value is about the thing that is lost.
func (e edit) speaksOf(loss risk.Loss) bool {
	words := topics[loss.Kind]
	if e.renames() {
		// The name of a claim or a Secret is about it. That of a Service, or of a whole component, is not.
		keys := valuetree.Keys(e.path)
		return e.key() == "name" && loss.Kind != safety.RiskAddress && hasWord(strings.Join(keys[max(len(keys)-3, 0):], "."), words...)
	}
	switch {
	case e.quotes(loss), loss.Subject != "" && spelling.Fold(e.key()) == spelling.Fold(loss.Subject):
		return true
	case loss.Subject == risk.Replicas:
		return hasWord(e.key(), countWords...)
	case loss.Kind == safety.RiskCredential && risk.NamesCredential(e.key()):
		return true
	case hasWord(e.key(), "type", "kind", "mode"):
		was, _ := e.was.value.(string)
		now, _ := e.now.value.(string)
		if loss.Kind == safety.RiskAddress && hasWord(e.key(), "type") || hasWord(was+"."+now, words...) ||
			loss.Kind == safety.RiskStorage && hasWord(e.path, "database", "db") {
			return true
		}
	}
	return hasWord(e.path, words...)
}

// quotes reports whether the edit takes out the very value that is lost, or brings in its replacement.
func (e edit) quotes(loss risk.Loss) bool {
	return mentions(e.was.value, loss.Value) || mentions(e.now.value, loss.Replacement) ||
		loss.Kind == safety.RiskReference && mentions(e.now.value, loss.Value)
}

// namesPartOf reports whether the section that the edit lies in is named in an
// object's kind or name, as "redis" is in "shop-redis-master".
func (e edit) namesPartOf(key bundle.Key) bool {
	keys := valuetree.Keys(e.path)
	return len(keys) > 1 && strings.Contains(spelling.Fold(key.Kind+key.Name), spelling.Fold(keys[len(keys)-2]))
}

// governs reports whether another edit lies in the same section as this one, or beneath it.
func (e edit) governs(other edit) bool {
	section := valuetree.Parent(e.path)
	return section != "" && valuetree.Within(other.path, section)
}
