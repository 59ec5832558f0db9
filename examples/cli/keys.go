package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/safehelm/safehelm/render/bundle"
)

// keys is the value of --delete.
type keys []bundle.Key

func (k *keys) bind(cmd *cobra.Command) {
	cmd.Flags().Var(k, "delete", "protected object that may be deleted: Kind/name or Kind/namespace/name (repeatable)")
}

func (k *keys) String() string { return "" }
func (k *keys) Type() string   { return "object" }

func (k *keys) Set(text string) error {
	parts := strings.Split(text, "/")
	// "pvc" would match nothing, in silence.
	if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") || text[0] < 'A' || text[0] > 'Z' {
		return errors.New("write it as Kind/name, such as PersistentVolumeClaim/data")
	}
	key := bundle.Key{Name: parts[len(parts)-1]}
	if key.Kind, key.Group, _ = strings.Cut(parts[0], "."); len(parts) == 3 {
		key.Namespace = parts[1]
	}
	*k = append(*k, key)
	return nil
}
