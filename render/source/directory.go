package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"

	"github.com/safehelm/safehelm/internal/helmchart"
)

func (l *loader) directory(ctx context.Context, p place, req request) (loaded, error) {
	if req.digest != "" || l.Keyring != nil {
		return loaded{}, fmt.Errorf("%w: %s is a directory, which has neither a digest nor provenance", ErrVerification, p.path)
	}
	if err := l.verify(ctx, Artifact{Location: p.path}, req); err != nil {
		return loaded{}, err
	}
	dir, err := p.dir()
	if err != nil {
		return loaded{}, err
	}
	header, err := place{dir, "Chart.yaml"}.read(limit{helmchart.MaxSize, "Chart.yaml"})
	if errors.Is(err, ErrNotFound) {
		return loaded{}, fmt.Errorf("%w: %s has no Chart.yaml", ErrNotFound, p.path)
	} else if err != nil {
		return loaded{}, err
	}
	// Two file systems can share this key, so every entry is verified before use.
	k := key{kind: "directory", name: hashOf(p.path, string(header))}
	never := l.started.Add(math.MaxInt64 / 2)
	c, err := cached(ctx, l.Cache, k, never, func(old snapshot) (snapshot, error) {
		if old.chart != nil && old.unchanged(dir) {
			return old, nil
		}
		return takeSnapshot(dir)
	})
	if err != nil {
		return loaded{}, err
	}
	if err := checkVersion(c.chart.Shared().Metadata.Version, req.version); err != nil {
		return loaded{}, err
	}
	return l.complete(ctx, c.loaded, &p)
}

// A snapshot is a directory's chart, with every read that loading it made. While
// those reads give the same results, the chart need not be parsed again. Comparing
// sizes and dates would be cheaper, but can miss a change.
type snapshot struct {
	loaded
	seen []observation
}

type observation struct {
	ask          func(*recorder, string)
	name, answer string
}

func takeSnapshot(dir fs.FS) (snapshot, error) {
	r := &recorder{dir: dir}
	c, err := helmchart.FromFS(r)
	if err != nil {
		return snapshot{}, err
	}
	s := snapshot{loaded{chart: c, weight: weigh(c.Shared())}, r.seen}
	var parts []string
	for _, o := range r.seen {
		parts = append(parts, o.name, o.answer)
		s.weight += int64(len(o.name)) + 128
	}
	s.id = hashOf(parts...)
	return s, nil
}

// unchanged repeats the reads in the loader's order and stops at the first change, so
// a file that has outgrown the limits is not read.
func (s snapshot) unchanged(dir fs.FS) bool {
	r := &recorder{dir: dir}
	return !slices.ContainsFunc(s.seen, func(o observation) bool {
		r.seen = r.seen[:0]
		o.ask(r, o.name)
		return r.seen[0].answer != o.answer
	})
}

// A recorder is a file system that records each read and its result.
type recorder struct {
	dir  fs.FS
	seen []observation
}

func (r *recorder) note(ask func(*recorder, string), name, answer string, err error) {
	if err != nil {
		answer = fmt.Sprint("failed; absent: ", errors.Is(err, fs.ErrNotExist))
	}
	r.seen = append(r.seen, observation{ask, name, answer})
}

// Open is refused, since what was read through it could not be recorded.
func (r *recorder) Open(name string) (fs.File, error) {
	return nil, &fs.PathError{Op: "open", Path: name, Err: errors.ErrUnsupported}
}

func (r *recorder) Stat(name string) (fs.FileInfo, error) {
	info, err := fs.Stat(r.dir, name)
	var answer string
	if err == nil {
		if answer = info.Mode().Type().String(); !info.IsDir() {
			answer += strconv.FormatInt(info.Size(), 10)
		}
	}
	r.note(func(r *recorder, name string) { _, _ = r.Stat(name) }, name, answer, err)
	return info, err
}

func (r *recorder) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(r.dir, name)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	r.note(func(r *recorder, name string) { _, _ = r.ReadDir(name) }, name, hashOf(names...), err)
	return entries, err
}

func (r *recorder) ReadFile(name string) ([]byte, error) {
	data, err := fs.ReadFile(r.dir, name)
	r.note(func(r *recorder, name string) { _, _ = r.ReadFile(name) }, name, digestOf(data), err)
	return data, err
}
