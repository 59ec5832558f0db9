package render

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// An Image overrides a container image, as an entry of Kustomize's images does.
type Image struct {
	// Name is the image to override, as the chart writes it, without tag or digest.
	Name string `json:"name"`
	// NewName replaces the name, if set.
	NewName string `json:"newName,omitempty"`
	// NewTag and Digest, if either is set, together replace the tag and the digest.
	NewTag string `json:"newTag,omitempty"`
	Digest string `json:"digest,omitempty"`
}

// Images returns a step that overrides images, in order, in every list of
// containers and every image volume, those of custom resources included.
// An override that matches nothing is a warning.
func Images(images ...Image) Step {
	images = slices.Clone(images)
	config := [][]string{}
	for _, image := range images {
		config = append(config, []string{image.Name, image.NewName, image.NewTag, image.Digest})
	}
	return builtin("images", config, func(release Release, objects []Object) ([]Object, error) {
		for _, image := range images {
			if err := image.validate(); err != nil {
				return nil, fmt.Errorf("%.256q: %w", image.Name, err)
			}
			matched := false
			for _, obj := range objects {
				if obj.GetKind() == "CustomResourceDefinition" {
					continue // its defaults and examples are not workloads
				}
				rewriteImages(obj.Object, func(reference string) string {
					reference, ok := image.apply(reference)
					matched = matched || ok
					return reference
				})
			}
			if !matched {
				release.Warnf("the override of image %q matches no container", image.Name)
			}
		}
		return objects, nil
	})
}

var (
	imageTag    = regexp.MustCompile(`^(\w[\w.-]{0,127})?$`)
	imageDigest = regexp.MustCompile(`^([a-z0-9+._-]+:[\w=-]+)?$`)
)

func (i Image) validate() error {
	switch {
	case i.Name == "" || imageName(i.Name) != i.Name:
		return errors.New("name must be an image without tag or digest")
	case imageName(i.NewName) != i.NewName:
		return fmt.Errorf("newName %.256q must have no tag or digest; set newTag or digest", i.NewName)
	case !imageTag.MatchString(i.NewTag):
		return fmt.Errorf("newTag %.256q is not a tag", i.NewTag)
	case !imageDigest.MatchString(i.Digest):
		return fmt.Errorf(`digest %.256q is not of the form "sha256:…"`, i.Digest)
	}
	return nil
}

func (i Image) apply(reference string) (string, bool) {
	if imageName(reference) != i.Name {
		return reference, false
	}
	version := ""
	if i.NewTag != "" {
		version = ":" + i.NewTag
	}
	if i.Digest != "" {
		version += "@" + i.Digest
	}
	return cmp.Or(i.NewName, i.Name) + cmp.Or(version, reference[len(i.Name):]), true
}

// imageName cuts the tag and digest off a reference. A colon before the last
// slash is a registry's port.
func imageName(reference string) string {
	name, _, _ := strings.Cut(reference, "@")
	if colon := strings.LastIndexByte(name, ':'); colon > strings.LastIndexByte(name, '/') {
		return name[:colon]
	}
	return name
}

func rewriteImages(value any, rewrite func(string) string) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			rewriteImages(item, rewrite)
		}
	case map[string]any:
		for key, child := range v {
			items, _ := child.([]any)
			for _, item := range items {
				holder, _ := item.(map[string]any)
				switch key {
				case "containers", "initContainers", "ephemeralContainers":
					rewriteField(holder, "image", rewrite)
				case "volumes":
					source, _ := holder["image"].(map[string]any)
					rewriteField(source, "reference", rewrite)
				}
			}
			rewriteImages(child, rewrite)
		}
	}
}

func rewriteField(fields map[string]any, key string, rewrite func(string) string) {
	if text, ok := fields[key].(string); ok {
		fields[key] = rewrite(text)
	}
}
