package valuetree

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v3"
)

// An Outline knows how YAML text was written: lines, spellings and repeats.
// Helm's decoder keeps none of that, so it takes a parse of its own. It is
// safe for concurrent use.
type Outline struct {
	docs []*yaml.Node
	// entries has the effective keys of each mapping, merged ones included.
	entries   map[*yaml.Node]map[string]entry
	repeats   []Remark
	surprises []Remark
}

type entry struct{ key, value *yaml.Node }

// maxRepeats keeps an error readable when a whole file was pasted twice.
const maxRepeats = 100

// NewOutline reads text that Helm's decoder has accepted, and whose aliases it
// has therefore found to be few and free of cycles. What the second parser
// cannot read has no lines.
func NewOutline(text string) (o *Outline) {
	o = &Outline{entries: map[*yaml.Node]map[string]entry{}}
	defer func() { _ = recover() }()
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		if decoder.Decode(&doc) != nil {
			return o
		}
		o.docs = append(o.docs, doc.Content[0])
		o.read(doc.Content[0], nil)
	}
}

// Repeats returns the first hundred keys that a mapping has twice, each at its second line.
func (o *Outline) Repeats() []Remark { return o.repeats }

// Surprises returns the keys and numbers that Helm does not read as written.
func (o *Outline) Surprises() []Remark { return o.surprises }

// DocumentLines returns the first line of each document that is not empty.
func (o *Outline) DocumentLines() []int {
	var lines []int
	for _, doc := range o.docs {
		if doc.Tag != "!!null" {
			lines = append(lines, doc.Line)
		}
	}
	return lines
}

// Line returns the line of pointer in the last document that has it, or 0.
func (o *Outline) Line(pointer string) int { return o.last(pointer).line() }

// LineIn returns the line of the key or item at pointer in one document, or 0.
func (o *Outline) LineIn(doc int, pointer string) int { return o.find(doc, pointer).line() }

// Blank reports whether nothing is written after the key at pointer, in the
// last document that has it.
func (o *Outline) Blank(pointer string) bool {
	value := o.last(pointer).value
	return value != nil && value.Tag == "!!null" && value.Value == ""
}

// InBraces reports whether the key at pointer is written in a map of the form {a: b},
// in the last document that has it.
func (o *Outline) InBraces(pointer string) bool {
	for doc := range slices.Backward(o.docs) {
		if o.find(doc, pointer).key != nil {
			parent := target(o.find(doc, Parent(pointer)).value)
			return parent.Kind == yaml.MappingNode && parent.Style&yaml.FlowStyle != 0
		}
	}
	return false
}

func (e entry) line() int {
	if e.key == nil {
		return 0
	}
	return e.key.Line
}

func (o *Outline) last(pointer string) entry {
	for doc := range slices.Backward(o.docs) {
		if at := o.find(doc, pointer); at.key != nil {
			return at
		}
	}
	return entry{}
}

func (o *Outline) find(doc int, pointer string) entry {
	if doc >= len(o.docs) {
		return entry{}
	}
	at := entry{o.docs[doc], o.docs[doc]}
	for _, key := range Keys(pointer) {
		node := target(at.value)
		at = o.entries[node][key]
		if i, err := strconv.ParseUint(key, 10, 31); err == nil && node.Kind == yaml.SequenceNode && int(i) < len(node.Content) {
			at = entry{node.Content[i], node.Content[i]}
		}
		if at.key == nil {
			break
		}
	}
	return at
}

func target(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func (o *Outline) read(node *yaml.Node, path []string) {
	switch node.Kind {
	case yaml.MappingNode:
		o.readMapping(node, path)
	case yaml.SequenceNode:
		for i, item := range node.Content {
			o.read(item, append(path, strconv.Itoa(i)))
		}
	case yaml.ScalarNode:
		if message := numberSurprise(node, path); message != "" {
			o.surprises = append(o.surprises, Remark{Pointer(path...), node.Line, message})
		}
	default:
	}
}

func (o *Outline) readMapping(node *yaml.Node, path []string) {
	entries := make(map[string]entry, len(node.Content)/2)
	own := make(map[string]int, len(node.Content)/2)
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		if key.Tag == "!!merge" {
			o.merge(entries, own, value, path)
			continue
		}
		name := keyName(target(key))
		child := append(slices.Clip(path), name)
		if first, ok := own[name]; ok && len(o.repeats) < maxRepeats {
			o.repeats = append(o.repeats, Remark{Pointer(child...), key.Line,
				fmt.Sprintf("appears twice, at line %d and line %d", first, key.Line)})
		}
		if message := keySurprise(target(key), name); message != "" {
			o.surprises = append(o.surprises, Remark{Pointer(child...), key.Line, message})
		}
		own[name], entries[name] = key.Line, entry{key, value}
		o.read(value, child)
	}
	o.entries[node] = entries
}

// merge applies "<<" as Helm's decoder does: the first of several sources
// wins, and all of them win over the keys written above them.
func (o *Outline) merge(entries map[string]entry, own map[string]int, value *yaml.Node, path []string) {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	for _, source := range sources {
		o.read(source, path)
	}
	for _, source := range slices.Backward(sources) {
		for name, merged := range o.entries[target(source)] {
			if line, ok := own[name]; ok && entries[name].key.Line == line {
				o.surprises = append(o.surprises, Remark{Child(Pointer(path...), name), line,
					fmt.Sprintf(`Helm lets the "<<" at line %d replace this key; move the "<<" above it`, value.Line)})
			}
			entries[name] = merged
		}
	}
}

// typedKey matches every plain key that YAML 1.1 might read as a boolean or a number.
var typedKey = regexp.MustCompile(`^(?:[-+.0-9][-+.\w]*|(?i:y|n|yes|no|on|off|true|false))$`)

func keyName(key *yaml.Node) string {
	if key.Style != 0 || !typedKey.MatchString(key.Value) {
		return key.Value
	}
	var decoded any
	if yamlv2.Unmarshal([]byte(key.Value), &decoded) == nil {
		if name, ok := keyText(decoded); ok {
			return name
		}
	}
	return key.Value
}

func keySurprise(key *yaml.Node, name string) string {
	switch {
	case !strings.EqualFold(name, key.Value):
		return fmt.Sprintf("Helm reads the key %s as %q; quote it to keep it as written", key.Value, name)
	case key.Style != 0:
	case strings.HasPrefix(name, "\u00a0"):
		return "the line is indented with no-break spaces, which become part of the key; use plain spaces"
	case strings.HasPrefix(name, "\ufeff"):
		return "the key starts with a byte order mark, as when two files are joined; remove it"
	}
	return ""
}

var (
	longInteger  = regexp.MustCompile(`^[-+]?[1-9][0-9]{15,307}$`)
	trailingZero = regexp.MustCompile(`^[0-9]+\.[0-9]*0$`)
	versionKey   = regexp.MustCompile(`(^tag|Tag|[vV]ersion)$`)
	leadingZero  = regexp.MustCompile(`^0[0-9]+$`)
	// Up to four octal digits are a file's mode, where the number is what is meant.
	fileMode = regexp.MustCompile(`^0[0-7]{1,4}$`)
)

func numberSurprise(node *yaml.Node, path []string) string {
	if node.Style != 0 || len(path) == 0 || node.Tag == "!!str" {
		return ""
	}
	if digits := strings.ReplaceAll(node.Value, "_", ""); longInteger.MatchString(digits) {
		n, _ := new(big.Int).SetString(digits, 10)
		if _, accuracy := n.Float64(); accuracy != big.Exact {
			return "Helm reads numbers as float64, which loses the last digits of this one; quote it"
		}
	}
	if leadingZero.MatchString(node.Value) && !fileMode.MatchString(node.Value) {
		return "Helm reads these digits as a number, which loses the leading zero and may be octal; quote them"
	}
	if trailingZero.MatchString(node.Value) && versionKey.MatchString(path[len(path)-1]) {
		return "Helm reads this version as a number, which loses its trailing zero; quote it"
	}
	return ""
}
