package valuetree

import "fmt"

// The limits on values. They apply after aliases are expanded.
const (
	MaxSize  = 8 << 20
	MaxDepth = 100
	// nodeCost is what a value counts for besides its text.
	nodeCost = 8
)

// A Remark is something wrong or surprising in values. It never quotes a value.
type Remark struct {
	Path    string
	Line    int
	Message string
}

func (r *Remark) Error() string { return r.Message }

// TooLarge is the error for values past [MaxSize].
func TooLarge() error {
	return &Remark{Message: fmt.Sprintf("the values are larger than the limit of %d MiB", MaxSize>>20)}
}

// A Budget counts values against the limits while a tree is built.
type Budget struct{ spent int }

// Spend counts one key or value, with size bytes of text, at depth.
func (b *Budget) Spend(size, depth int) error {
	if depth > MaxDepth {
		return &Remark{Message: fmt.Sprintf("the values are nested deeper than the limit of %d levels", MaxDepth)}
	}
	if b.spent += size + nodeCost; b.spent > MaxSize {
		return TooLarge()
	}
	return nil
}

// CheckLimits returns an error if a finished tree is past a limit.
func CheckLimits(tree any) error { return new(Budget).measure(tree, 0, 0) }

func (b *Budget) measure(tree any, keySize, depth int) error {
	text, _ := tree.(string)
	if err := b.Spend(keySize+len(text), depth); err != nil {
		return err
	}
	switch node := tree.(type) {
	case map[string]any:
		for key, value := range node {
			if err := b.measure(value, len(key), depth+1); err != nil {
				return err
			}
		}
	case []any:
		for _, value := range node {
			if err := b.measure(value, 0, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}
