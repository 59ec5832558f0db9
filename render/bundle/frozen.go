package bundle

import (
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

// thaw returns a copy.
func (f frozenContent) thaw() (Content, error) {
	c, err := unmarshalContent(f.rest)
	for i, doc := range c.documents() {
		doc.YAML = f.texts[i]
	}
	return c, err
}

func (f frozenContent) encode() []byte {
	c, _ := f.thaw() // freeze has encoded it
	payload, _ := json.Marshal(c)
	return payload
}

// maxSize bounds the size of the encoded content.
func (f frozenContent) maxSize() int {
	size := len(f.rest)
	for _, text := range f.texts {
		size += len(text) * len(`\u0000`)
	}
	return size
}
