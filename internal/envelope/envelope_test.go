package envelope

import (
	"bytes"
	"compress/gzip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	format  = Format{Kind: "note", Version: 1}
	payload = []byte(`{"text":"one two three one two three"}`)
)

func TestRoundTrip(t *testing.T) {
	for _, want := range [][]byte{payload, {}, []byte("\n\n\x00")} {
		got, err := format.Unwrap(format.Wrap(want))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestHeader(t *testing.T) {
	header, _, _ := bytes.Cut(format.Wrap([]byte("abc")), []byte("\n"))
	assert.Equal(t, "safehelm-note 1 sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", string(header))
}

func TestEveryTruncationIsNamed(t *testing.T) {
	data := format.Wrap(payload)
	for n := 1; n < len(data); n++ {
		_, err := format.Unwrap(data[:n])
		require.EqualError(t, err, "it is cut short", "%d of %d bytes", n, len(data))
	}
}

// Some bits, such as those of gzip's timestamp, mean nothing.
func TestNoFlippedBitChangesThePayload(t *testing.T) {
	data := format.Wrap(payload)
	for bit := range 8 * len(data) {
		flipped := slices.Clone(data)
		flipped[bit/8] ^= 1 << (bit % 8)
		if got, err := format.Unwrap(flipped); err == nil {
			require.Equal(t, payload, got, "bit %d", bit)
		}
	}
}

func TestRefusals(t *testing.T) {
	data := format.Wrap(payload)
	header, _, _ := bytes.Cut(data, []byte("\n"))
	_, otherBody, _ := bytes.Cut(format.Wrap([]byte("{}")), []byte("\n"))
	for want, input := range map[string][]byte{
		"it is empty":               nil,
		"it is not a safehelm note": Format{Kind: "notes", Version: 1}.Wrap(payload),
		"does not match its digest": slices.Concat(header, []byte("\n"), otherBody),
		"1 stray bytes":             append(slices.Clone(data), '\n'),
		"stray bytes":               slices.Concat(data, data),
		"it is damaged":             slices.Concat(header, []byte("\n"), payload),
		"not a safehelm":            []byte("\n"),
	} {
		_, err := format.Unwrap(input)
		assert.ErrorContains(t, err, want)
	}

	_, err := format.Unwrap(Format{Kind: "note", Version: 2}.Wrap(payload))
	assert.ErrorIs(t, err, ErrVersion)
}

func TestSizeLimit(t *testing.T) {
	data := bytes.NewBufferString("safehelm-note 1 sha256:0\n")
	zw, err := gzip.NewWriterLevel(data, gzip.BestSpeed)
	require.NoError(t, err)
	zeros := make([]byte, 1<<20)
	for range MaxSize>>20 + 1 {
		_, err := zw.Write(zeros)
		require.NoError(t, err)
	}
	require.NoError(t, zw.Close())

	_, err = format.Unwrap(data.Bytes())
	assert.EqualError(t, err, "it unpacks to more than 256 MiB")
}

func FuzzUnwrap(f *testing.F) {
	f.Add(format.Wrap(payload))
	f.Add([]byte("safehelm-note 1 \n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := format.Unwrap(data); err == nil {
			require.True(t, bytes.HasPrefix(data, []byte("safehelm-note 1 "+Digest(got)+"\n")))
		}
	})
}
