package helmstore

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/gz"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
)

const (
	// maxDocument bounds a record's JSON, which gzip can shrink a thousandfold.
	maxDocument = 128 << 20
	// The room that a dry run leaves, in stored bytes.
	descriptionRoom = 6 << 10
	hookRoom        = 128
)

// pack encodes a document as Helm does: gzip, then base64.
func pack(document []byte, compress func(dst, data []byte) []byte) []byte {
	return base64.StdEncoding.AppendEncode(nil, compress(nil, document))
}

// document returns the JSON in a record's object.
func (d driver) document(obj *unstructured.Unstructured) ([]byte, error) {
	data, err := d.data(obj, recordKey)
	if err != nil {
		return nil, err
	}
	if data, err = base64.StdEncoding.AppendDecode(nil, data); err != nil {
		return nil, errors.New("its content is not base64")
	}
	zr, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return data, nil //nolint:nilerr // Helm reads uncompressed records too.
	}
	document, err := io.ReadAll(io.LimitReader(zr, maxDocument+1))
	if err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	if len(document) > maxDocument {
		return nil, fmt.Errorf("it unpacks to more than %d MiB", maxDocument>>20)
	}
	return document, nil
}

// fit packs the document of record, if it fits in one object.
func (d driver) fit(record *deploy.Record, document []byte, opts deploy.PutOptions) ([]byte, error) {
	if len(document) > maxDocument {
		return nil, fmt.Errorf("%v is %w: it takes more than %d MiB before compression", record, deploy.ErrTooLarge, maxDocument>>20)
	}
	room := 0
	if opts.DryRun {
		room = descriptionRoom + hookRoom*len(record.Hooks)
	}
	data := pack(document, gz.AppendLoose) // an upgrade packs four records
	if size := len(data) + room; size > maxSize && size < 2*maxSize {
		data = pack(document, gz.AppendTight)
	}
	if size := len(data) + room; size > maxSize {
		return nil, fmt.Errorf("%v is %w: it needs %s compressed, and a %s holds %s; its largest parts are %s",
			record, deploy.ErrTooLarge, kibibytes(size), d, kibibytes(maxSize), largestParts(record))
	}
	return data, nil
}

// largestParts names what takes most room in a record, each part compressed alone.
func largestParts(record *deploy.Record) string {
	const shown = 3
	parts := map[string][]byte{"the notes": []byte(record.Notes), "the description": []byte(record.Description)}
	// The record has been encoded, so its values can be.
	parts["the values"], _ = json.Marshal(record.Values)
	parts["the chart's default values"], _ = json.Marshal(record.Chart.Defaults)
	parts["the chart's metadata"] = record.Chart.Metadata
	documents := bundle.ParseManifest(record.Manifest)
	for _, hook := range record.Hooks {
		documents = append(documents, hook.Document)
	}
	for _, doc := range documents {
		name := printable.Clip(printable.Line(cmp.Or(doc.Template, "the manifest")), 200)
		parts[name] = append(parts[name], doc.YAML...)
	}
	sizes := map[string]int{}
	for name, part := range parts {
		sizes[name] = len(pack(part, gz.Append))
	}
	names := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int {
		return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b))
	})[:shown]
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%s)", name, kibibytes(sizes[name]))
	}
	return strings.Join(names, ", ")
}

func kibibytes(n int) string { return fmt.Sprintf("%d KiB", (n+1023)/1024) }
