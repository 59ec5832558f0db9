package gz

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

// A writer that is reused must carry nothing from one stream into the next.
func TestStreamsAreWholeAndRepeatable(t *testing.T) {
	var text []byte
	for i := 0; len(text) <= small; i++ {
		text = fmt.Appendf(text, `{"name":"object-%d"},`, i)
	}
	for name, pack := range map[string]func(dst, data []byte) []byte{"Append": Append, "AppendTight": AppendTight} {
		for _, size := range []int{small, 0, 100, small + 1, 100} {
			packed := pack([]byte("header"), text[:size])
			require.Equal(t, packed, pack([]byte("header"), text[:size]), "%s of %d bytes", name, size)

			stream, ok := bytes.CutPrefix(packed, []byte("header"))
			require.True(t, ok)
			zr, err := gzip.NewReader(bytes.NewReader(stream))
			require.NoError(t, err)
			unpacked, err := io.ReadAll(zr)
			require.NoError(t, err)
			require.Equal(t, text[:size], unpacked, "%s of %d bytes", name, size)
		}
	}
}
