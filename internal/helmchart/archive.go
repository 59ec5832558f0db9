package helmchart

import (
	"archive/tar"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"

	"github.com/safehelm/safehelm/internal/charttree"
)

// unpack returns the files of a packaged chart. Helm 3's reader refuses a file
// over 5 MiB, which Helm 4 accepts, and only a global variable changes that.
func (b *budget) unpack(archive []byte) ([]*charttree.File, error) {
	zr, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, errors.New("it is not a gzipped archive")
	}
	stream := &io.LimitedReader{R: zr, N: MaxSize + MaxFiles<<11} // with room for tar's headers
	files, err := b.readTar(tar.NewReader(stream))
	if err == nil {
		// Helm stops at the tar's end, short of the checksum, and so accepts altered content.
		if _, err = io.Copy(io.Discard, stream); errors.Is(err, gzip.ErrHeader) {
			err = nil // padding after a whole stream
		}
	}
	switch {
	case stream.N == 0:
		return nil, errTooLarge
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the archive is cut short")
	case errors.Is(err, gzip.ErrChecksum), errors.Is(err, tar.ErrHeader), errors.As(err, new(flate.CorruptInputError)):
		return nil, fmt.Errorf("the archive is damaged: %w", err)
	case err == nil && len(files) == 0:
		return nil, errors.New("the archive has no files")
	}
	return files, err
}

func (b *budget) readTar(r *tar.Reader) (files []*charttree.File, _ error) {
	for {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		if err := b.spend(header.Size); err != nil {
			return nil, err
		}
		if header.FileInfo().IsDir() || header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		name, ok := nameInChart(header.Name)
		if !ok {
			return nil, fmt.Errorf("%.200q is not inside the chart's folder", header.Name)
		}
		data, err := io.ReadAll(r)
		if err != nil {
			return nil, err
		}
		files = append(files, newFile(name, data))
	}
}

var outsideChart = regexp.MustCompile(`^(\.$|\.\.|/|[a-zA-Z]:/)`)

// nameInChart drops the chart's folder from the name of an archive's entry. It
// reports false for the names that Helm refuses.
func nameInChart(entry string) (string, bool) {
	separator := "/"
	if strings.Contains(entry, `\`) { // packaged on Windows
		separator = `\`
	}
	folder, name, _ := strings.Cut(entry, separator)
	name = path.Clean(strings.ReplaceAll(name, separator, "/"))
	return name, folder != "Chart.yaml" && !outsideChart.MatchString(name)
}
