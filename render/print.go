package render

import (
	"io"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/render/bundle"
)

// PrintOptions are the flags of `helm template` that choose what is printed.
type PrintOptions struct {
	_ [0]func() // not comparable, so that it can gain a list

	// IncludeCRDs adds the files of the crds/ folders.
	IncludeCRDs bool
	// NoHooks leaves out the hooks, tests among them.
	NoHooks bool
}

// Print writes the manifests of b exactly as `helm template` does. Unlike
// everything else that this library prints, they include the secrets.
func Print(w io.Writer, b *bundle.Bundle, opts PrintOptions) error {
	content, err := b.Content()
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, manifests(content, opts))
	return err
}

func manifests(c bundle.Content, opts PrintOptions) string {
	manifest := c.Manifest
	if opts.IncludeCRDs {
		manifest = slices.Concat(c.CRDs, manifest)
	}
	var hooks bundle.Manifest
	if !opts.NoHooks {
		for _, hook := range c.Hooks {
			hooks = append(hooks, hook.Document)
		}
	}
	return strings.TrimSpace(manifest.Text()) + "\n" + hooks.Text()
}
