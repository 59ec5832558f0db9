package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"

	"github.com/safehelm/safehelm/internal/invalid"
)

// A place is a path in a file system, or on the host if fsys is nil.
type place struct {
	fsys fs.FS
	path string
}

// join resolves the path of a file:// dependency.
func (p place) join(target string) (place, error) {
	switch {
	case p.fsys == nil && filepath.IsAbs(target):
		return place{path: target}, nil
	case p.fsys == nil:
		return place{path: filepath.Join(p.path, target)}, nil
	case path.IsAbs(target) || !fs.ValidPath(path.Join(p.path, target)):
		return place{}, invalid.Errorf("%s is outside the file system; give LoadFS one that holds both charts", target)
	}
	return place{p.fsys, path.Join(p.path, target)}, nil
}

func (p place) stat() (info fs.FileInfo, err error) {
	if p.fsys == nil {
		info, err = os.Stat(p.path)
	} else {
		info, err = fs.Stat(p.fsys, p.path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	return info, err
}

func (p place) dir() (fs.FS, error) {
	if p.fsys == nil {
		return os.DirFS(p.path), nil
	}
	return fs.Sub(p.fsys, p.path)
}

func (p place) read(most limit) ([]byte, error) {
	info, err := p.stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() { // opening a pipe would block
		return nil, invalid.Errorf("%s is not a regular file", p.path)
	}
	var f fs.File
	if p.fsys == nil {
		f, err = os.Open(p.path)
	} else {
		f, err = p.fsys.Open(p.path)
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return most.read(f, info.Size())
}

// local loads a directory or an archive, which it reads every time.
func (l *loader) local(ctx context.Context, p place, req request) (loaded, error) {
	if req.name != "" && !req.dependency {
		return loaded{}, invalid.Errorf("Options.Chart needs a repository's URL, with its scheme, and this is a path")
	}
	if p.fsys == nil {
		abs, err := filepath.Abs(p.path)
		if err != nil {
			return loaded{}, err
		}
		if err := l.allow(&url.URL{Scheme: "file", Path: filepath.ToSlash(abs)}); err != nil {
			return loaded{}, err
		}
	}
	info, err := p.stat()
	if err != nil {
		return loaded{}, err
	}
	if info.IsDir() {
		return l.directory(ctx, p, req)
	}
	data, err := p.read(l.archiveLimit())
	if err != nil {
		return loaded{}, err
	}
	sum := digestOf(data)
	c, err := l.open(ctx, archive{
		Artifact:   Artifact{Location: p.path, Digest: sum},
		sum:        sum,
		local:      true,
		content:    func(context.Context) ([]byte, error) { return data, nil },
		provenance: func(context.Context) ([]byte, error) { return place{p.fsys, p.path + ".prov"}.read(provenanceLimit()) },
	}, req)
	if err != nil || req.dependency {
		return c, err
	}
	return l.complete(ctx, c, nil)
}
