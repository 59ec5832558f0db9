package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/safehelm/safehelm/internal/invalid"
)

// maxIndexManifests bounds the requests that an image index can cause.
const maxIndexManifests = 32

// A descriptor points to a layer, or from an image index to a manifest.
type descriptor struct {
	MediaType, Digest string
	Size              int64
}

// A manifest has layers, unless it is an image index.
type manifest struct{ Layers, Manifests []descriptor }

// archive finds the chart in a manifest, or in the first manifest below an
// image index that has one.
func (r ociRepository) archive(ctx context.Context, doc document) (archive, error) {
	var queue []descriptor
	for read := 0; ; read++ {
		var m manifest
		if err := json.Unmarshal(doc.data, &m); err != nil {
			return archive{}, errors.New("the registry's answer is not a manifest")
		}
		a, err := r.archiveIn(m.Layers)
		if err != nil || a.content != nil {
			return a, err
		}
		for _, child := range m.Manifests {
			if digestFormat.MatchString(child.Digest) {
				queue = append(queue, child)
			}
		}
		switch read {
		case len(queue):
			return archive{}, invalid.Errorf("the manifest has no Helm chart among its layers; it may be an image's")
		case maxIndexManifests:
			return archive{}, fmt.Errorf("%w: no chart is among the first %d manifests of the image index", ErrTooLarge, read)
		}
		if doc, err = r.manifest(ctx, queue[read].Digest, forever); err != nil {
			return archive{}, err
		}
	}
}

// archiveIn finds the chart and its provenance among layers. With no chart, the
// archive has no content.
func (r ociRepository) archiveIn(layers []descriptor) (archive, error) {
	a := archive{partition: r.partition}
	a.provenance = func(context.Context) ([]byte, error) { return nil, ErrNotFound }
	for _, layer := range layers {
		if !digestFormat.MatchString(layer.Digest) {
			continue
		}
		u := r.base.JoinPath("blobs", layer.Digest)
		switch layer.MediaType {
		case chartType, legacyChartType:
			if err := r.loader.archiveLimit().check(layer.Size); err != nil {
				return archive{}, err
			}
			a.sum, a.content = layer.Digest, r.download(u, r.loader.archiveLimit())
		case provenanceType:
			a.provenance = r.download(u, provenanceLimit())
		}
	}
	return a, nil
}
