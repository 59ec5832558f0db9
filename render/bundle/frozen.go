package bundle

import (
	"bytes"
	"encoding/json"
	"slices"
)

// frozenContent is a [Content] that nothing can change. Its copies share the text
// of the documents, which is nearly all of it.
type frozenContent struct {
	texts []string
	// rest is the JSON of the content without those texts.
	rest []byte
}

func freeze(c Content) (f frozenContent, err error) {
	c.CRDs, c.Manifest, c.Hooks = slices.Clone(c.CRDs), slices.Clone(c.Manifest), slices.Clone(c.Hooks)
	for _, doc := range c.documents() {
		f.texts, doc.YAML = append(f.texts, doc.YAML), ""
	}
	f.rest, err = json.Marshal(c)
	return f, err
}

// thaw returns a copy that the caller may modify.
func (f frozenContent) thaw() (Content, error) {
	c, err := unmarshalContent(f.rest)
	for i, doc := range c.documents() {
		doc.YAML = f.texts[i]
	}
	return c, err
}

// encode returns the JSON of the content as it was given. It puts the texts into
// rest, because decoding that would round large integers and change the digest.
func (f frozenContent) encode() []byte {
	const blank = `"yaml":""`
	fields := json.NewDecoder(bytes.NewReader(f.rest))
	_, _ = fields.Token() // freeze has encoded it
	for fields.More() {
		name, _ := fields.Token()
		if name == "crds" || name == "manifest" || name == "hooks" { // the values, which come before, may have a blank too
			break
		}
		if fields.Decode(new(json.RawMessage)) != nil {
			break
		}
	}
	var payload []byte
	at, done := int(fields.InputOffset()), 0
	for _, text := range f.texts {
		at += bytes.Index(f.rest[at:], []byte(blank)) + len(blank)
		quoted, _ := json.Marshal(text)
		payload, done = append(append(payload, f.rest[done:at-len(`""`)]...), quoted...), at
	}
	return append(payload, f.rest[done:]...)
}

// maxSize bounds the size of the encoded content.
func (f frozenContent) maxSize() int {
	size := len(f.rest)
	for _, text := range f.texts {
		size += len(text) * len(`\u0000`)
	}
	return size
}
