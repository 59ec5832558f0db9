package drift

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A pair is one item's index in the desired and in the live list, or -1.
type pair struct{ want, live int }

func byLive(a, b pair) int { return a.live - b.live }

// An alignment says which items of two lists are the same item.
type alignment struct {
	// pairs has the desired items in order, then those that only live has.
	pairs []pair
	// keys are the fields that identify an item, if any do.
	keys []string
	// merged says that an apply leaves alone the items it does not mention.
	merged bool
	// unsure says that live items share an identity, or that one was paired by a guess.
	unsure bool

	owners owners
	byID   map[string]owners
}

// align pairs the items of the list at p. The server's keys come first, then
// those of the built-in lists, then names, which identify items even where the
// server sees only an atomic list. Items with no identity pair by position.
func align(p *place, want, live []any) alignment {
	a := alignment{owners: p.owners}
	if p.owners.granular() {
		a.byID, a.keys = p.owners.items()
		a.merged = len(a.byID) > 0
	}
	if !a.merged {
		a.keys = guessKeys(want, live)
		a.merged = len(p.owners) == 0 && p.builtin && mergedList(p)
	}
	if a.merged || a.keys != nil {
		a.pairByIdentity(want, live)
		return a
	}
	a.pairs = byPosition(len(want), len(live), 0)
	return a
}

// guessKeys returns the first of the usual keys whose value is unique in every item.
func guessKeys(lists ...[]any) []string {
	for _, keys := range [][]string{
		{"mountPath"}, {"devicePath"}, {"containerPort", "protocol"}, {"uid"}, {"name"}, {"port", "protocol"}, {"ip"},
	} {
		if !slices.ContainsFunc(lists, func(list []any) bool { return !identifies(keys, list) }) {
			return keys
		}
	}
	return nil
}

func identifies(keys []string, list []any) bool {
	seen := map[string]bool{}
	for _, item := range list {
		if dig(item, keys[0]) == nil || seen[identity(item, keys)] {
			return false
		}
		seen[identity(item, keys)] = true
	}
	return true
}

// byPosition pairs items from the front, but the last tail items from the back.
func byPosition(wants, lives, tail int) []pair {
	var pairs []pair
	for i := range wants {
		switch {
		case i >= wants-tail:
			pairs = append(pairs, pair{i, i - wants + lives})
		case i < lives-tail:
			pairs = append(pairs, pair{i, i})
		default:
			pairs = append(pairs, pair{i, -1})
		}
	}
	for i := wants - tail; i < lives-tail; i++ {
		pairs = append(pairs, pair{-1, i})
	}
	return pairs
}

// keepTail pairs positional items from both ends, so that inserting or removing an
// item is one change, and not one for each item after it.
func (a *alignment) keepTail(want, live []any) {
	if a.merged || a.keys != nil {
		return
	}
	tail := 0
	for tail < min(len(want), len(live)) && equal(want[len(want)-1-tail], live[len(live)-1-tail]) {
		tail++
	}
	a.pairs = byPosition(len(want), len(live), tail)
}

func (a *alignment) pairByIdentity(want, live []any) {
	waiting := make(map[string][]int, len(live))
	for i, item := range live {
		id := identity(item, a.keys)
		waiting[id] = append(waiting[id], i)
		a.unsure = a.unsure || len(waiting[id]) > 1
	}
	taken := make([]bool, len(live))
	for i, item := range want {
		id, j := identity(item, a.keys), -1
		if queue := waiting[id]; len(queue) > 0 {
			j, waiting[id] = queue[0], queue[1:]
			taken[j] = true
		}
		a.pairs = append(a.pairs, pair{i, j})
	}
	for i, p := range a.pairs {
		if p.live < 0 {
			a.pairs[i].live = a.takeByPartOfKey(want[i], live, taken)
		}
	}
	for j := range live {
		if !taken[j] {
			a.pairs = append(a.pairs, pair{-1, j})
		}
	}
}

// takeByPartOfKey matches a desired item that omits part of its key, which the
// server has defaulted. It skips live items that only other managers own.
func (a *alignment) takeByPartOfKey(item any, live []any, taken []bool) int {
	given := slices.DeleteFunc(slices.Clone(a.keys), func(key string) bool {
		_, has := keyField(item, key)
		return !has
	})
	if len(given) == 0 || len(given) == len(a.keys) {
		return -1
	}
	for j, other := range live {
		if taken[j] || identity(item, given) != identity(other, given) {
			continue
		}
		if o := a.ownersOf(other); o.ours() || len(o) == 0 {
			taken[j], a.unsure = true, a.unsure || !o.ours()
			return j
		}
	}
	return -1
}

// ownersOf returns the owners of a live item.
func (a *alignment) ownersOf(item any) owners {
	if a.owners.atomic() {
		return a.owners
	}
	if !present(item) {
		return nil
	}
	return a.byID[identity(item, a.keys)]
}

// label returns the path segment for an item, in the syntax of exclusions.
func (a *alignment) label(item any, index int) string {
	var terms []string
	for _, key := range a.keys {
		if value, ok := keyField(item, key); ok {
			terms = append(terms, key+"="+value)
		}
	}
	selector := strings.Join(terms, ",")
	if len(terms) == 0 || strings.Count(selector, ",") >= len(terms) {
		return strconv.Itoa(index)
	}
	return "[" + selector + "]"
}

// identity returns the text that identifies an item: its key fields, or in a set
// the item itself.
func identity(item any, keys []string) string {
	if keys == nil {
		encoded, _ := json.Marshal(item) // what is not JSON has no identity
		return string(encoded)
	}
	var id []byte
	for _, key := range keys {
		value, _ := keyField(item, key)
		id = append(append(id, value...), 0)
	}
	return string(id)
}

// keyField returns a scalar field of an item as text.
func keyField(item any, key string) (string, bool) {
	value := canonical(dig(item, key))
	if key == "protocol" && zero(value) {
		return "TCP", true
	}
	switch value := value.(type) {
	case nil, map[string]any, []any:
		return "", false
	case string:
		return value, true
	default:
		return fmt.Sprint(value), true
	}
}
