// Package gz compresses what is stored in a cluster.
package gz

import (
	"bytes"
	"compress/gzip"
	"sync"
)

// small is the size up to which speed matters more than the bytes saved. Such
// data is far from any limit, and a state is written several times in a call.
const small = 64 << 10

// quick is a pool of writers, because each takes a megabyte to set up.
var quick = sync.Pool{New: func() any { return newWriter(gzip.BestSpeed) }}

// Append appends data to dst as a gzip stream.
func Append(dst, data []byte) []byte {
	if len(data) > small {
		return write(newWriter(gzip.DefaultCompression), dst, data)
	}
	zw := quick.Get().(*gzip.Writer)
	defer quick.Put(zw)
	return write(zw, dst, data)
}

// AppendLoose is [Append] in half the time, for an eighth more bytes.
func AppendLoose(dst, data []byte) []byte {
	if len(data) <= small {
		return Append(dst, data)
	}
	return write(newWriter(4), dst, data)
}

// AppendTight is [Append] at Helm's level, which is several times slower and
// saves a few percent.
func AppendTight(dst, data []byte) []byte {
	return write(newWriter(gzip.BestCompression), dst, data)
}

func newWriter(level int) *gzip.Writer {
	zw, _ := gzip.NewWriterLevel(nil, level) // the level is a constant
	return zw
}

func write(zw *gzip.Writer, dst, data []byte) []byte {
	buf := bytes.NewBuffer(dst)
	zw.Reset(buf)
	// Writes to a bytes.Buffer cannot fail.
	_, _ = zw.Write(data)
	_ = zw.Close()
	return buf.Bytes()
}
