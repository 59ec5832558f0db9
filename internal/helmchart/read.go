package helmchart

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"helm.sh/helm/v3/pkg/ignore"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/invalid"
)

// FromArchive loads a gzipped tar, as `helm package` writes.
func FromArchive(r io.Reader) (_ *Chart, err error) {
	defer recoverTo(&err)
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxSize {
		return nil, errTooLarge
	}
	var b budget
	files, err := b.unpack(data)
	if err != nil {
		return nil, invalid.Mark(err)
	}
	return b.finish(files)
}

// FromFS loads the chart at the root of fsys, less what .helmignore names.
func FromFS(fsys fs.FS) (_ *Chart, err error) {
	defer recoverTo(&err)
	// Checked first, so that a wrong directory is not read in full.
	if _, err := fs.Stat(fsys, "Chart.yaml"); err != nil {
		return nil, err
	}
	w := walker{fsys: fsys}
	if w.rules, err = w.ignoreRules(); err != nil {
		return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
	}
	if err := w.walk("."); err != nil {
		return nil, err
	}
	return w.finish(w.found)
}

// finish does no I/O, so any error means that the chart is invalid.
func (b *budget) finish(files []*charttree.File) (_ *Chart, err error) {
	defer func() { err = invalid.Mark(err) }()
	defer recoverTo(&err)
	c, err := b.load(files, 0)
	if err != nil {
		return nil, err
	}
	return freeze(c)
}

type walker struct {
	budget
	fsys  fs.FS
	rules *ignore.Rules
	found []*charttree.File
}

func (w *walker) ignoreRules() (*ignore.Rules, error) {
	text, err := fs.ReadFile(w.fsys, ignore.HelmIgnore)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// Helm's parser misses a fault after the first literal of a pattern, and
	// then logs it for every file.
	for line := range bytes.Lines(text) {
		if rule := bytes.TrimSpace(line); !bytes.HasPrefix(rule, []byte("#")) {
			if _, err := path.Match(string(rule), ""); err != nil {
				return nil, invalid.Errorf("%q: %w", rule, err)
			}
		}
	}
	rules, err := ignore.Parse(bytes.NewReader(text))
	if err != nil {
		return nil, invalid.Mark(err)
	}
	rules.AddDefaults()
	return rules, nil
}

// walk follows symbolic links, as Helm does and fs.WalkDir does not.
func (w *walker) walk(dir string) error {
	entries, err := fs.ReadDir(w.fsys, dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		info, err := fs.Stat(w.fsys, name)
		switch {
		case err != nil:
		case w.rules.Ignore(name, info):
		case info.IsDir():
			if err = w.spend(0); err == nil {
				err = w.walk(name)
			}
		case !info.Mode().IsRegular():
			err = invalid.Errorf("%q is not a regular file", name)
		default:
			err = w.read(name, info.Size())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) read(name string, size int64) error {
	if err := w.spend(size); err != nil {
		return err
	}
	data, err := fs.ReadFile(w.fsys, name)
	if err != nil {
		return err
	}
	w.found = append(w.found, newFile(name, data))
	return nil
}

// newFile drops a byte order mark, as Helm does.
func newFile(name string, data []byte) *charttree.File {
	return &charttree.File{Name: name, Data: bytes.TrimPrefix(data, []byte("\ufeff"))}
}
