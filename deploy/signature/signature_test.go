package signature_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy/signature"
	"github.com/safehelm/safehelm/internal/dsse"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/render/bundle"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed([]byte(rand.Text() + "......")[:ed25519.SeedSize])
}

func Example() {
	public, private, _ := ed25519.GenerateKey(nil)
	sealed, _ := bundle.FromObjects("web", "shop")

	data, _ := signature.Sign(sealed, private)
	_, err := signature.Verify(data, public) // its result is for bundle.Unmarshal
	fmt.Println(err)

	unsigned, _ := sealed.MarshalBinary()
	_, err = signature.Verify(unsigned, public)
	fmt.Println(err)
	// Output:
	// <nil>
	// untrusted message: it is not signed
}

// openssl made the file's signatures, one for each kind of key. It is never edited.
func TestVersion1Verifies(t *testing.T) {
	signed, want := must(os.ReadFile("testdata/v1.signed")), must(os.ReadFile("../../render/bundle/testdata/v1.bundle"))
	keys := must(signature.ParsePublicKeys(must(os.ReadFile("testdata/v1.pub"))))
	require.Len(t, keys, 5)
	for _, key := range keys {
		require.Equal(t, want, must(signature.Verify(signed, key)))
	}
	require.Equal(t, must(bundle.Unmarshal(want)).Digest(), must(bundle.Unmarshal(signed)).Digest(), "a receiver with no keys can read it too")
}

func TestEachSignersKeyVerifies(t *testing.T) {
	sealed := must(bundle.FromObjects("web", "shop"))
	signers := []crypto.Signer{newKey(), must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)), must(rsa.GenerateKey(rand.Reader, 2048))}
	data := must(signature.Sign(sealed, signers...))
	for _, signer := range signers {
		require.Equal(t, must(sealed.MarshalBinary()), must(signature.Verify(data, newKey().Public(), signer.Public())))
	}
}

func TestVerifyTakesNothingElse(t *testing.T) {
	key, sealed := newKey(), must(bundle.FromObjects("web", "shop"))
	signed := must(signature.Sign(sealed, key))
	edited := func(edit func(*dsse.Envelope)) []byte {
		e := must(dsse.Parse(signed))
		edit(&e)
		return must(json.Marshal(e))
	}
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"nothing":         {nil, "not signed"},
		"unsigned":        {must(sealed.MarshalBinary()), "not signed"},
		"a stranger's":    {must(signature.Sign(sealed, newKey())), "another key"},
		"cut short":       {signed[:len(signed)/2], "cut short"},
		"no signature":    {edited(func(e *dsse.Envelope) { e.Signatures = nil }), "another key"},
		"another type":    {edited(func(e *dsse.Envelope) { e.PayloadType = "text/plain" }), "text/plain"},
		"too many":        {edited(func(e *dsse.Envelope) { e.Signatures = slices.Repeat(e.Signatures, 17) }), "the limit is 16"},
		"another payload": {edited(func(e *dsse.Envelope) { e.Payload = must(must(bundle.FromObjects("db", "shop")).MarshalBinary()) }), "altered"},
	} {
		payload, err := signature.Verify(c.data, key.Public())
		require.Nil(t, payload, name)
		require.ErrorIs(t, err, signature.ErrUntrusted, name)
		require.ErrorIs(t, err, errkind.ErrInvalid, name)
		require.ErrorContains(t, err, c.want, name)
	}
	_, err := signature.Verify(signed)
	require.ErrorIs(t, err, signature.ErrUntrusted, "no keys trust nothing")
	for _, unusable := range []crypto.PublicKey{nil, key, ed25519.PublicKey("short"), must(rsa.GenerateKey(rand.Reader, 1024)).Public()} {
		_, err = signature.Verify(signed, unusable, key.Public())
		require.ErrorContains(t, err, "cannot be used")
	}
}

type wrongSigner struct{ crypto.Signer }

func (wrongSigner) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) {
	return []byte("no"), nil
}

func TestSignSendsNothingThatWouldBeRefused(t *testing.T) {
	sealed := must(bundle.FromObjects("web", "shop"))
	_, err := signature.Sign(sealed)
	require.ErrorContains(t, err, "signers")
	_, err = signature.Sign(sealed, wrongSigner{newKey()})
	require.ErrorContains(t, err, "does not verify")
	_, err = signature.Sign((*bundle.Bundle)(nil), newKey())
	require.ErrorIs(t, err, bundle.ErrInvalid)
}

func TestKeyFiles(t *testing.T) {
	block := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	private, public := block("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))), block("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(key.Public())))
	fromNotepad := func(text string) []byte {
		return bytes.TrimSpace([]byte("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")))
	}
	for _, text := range []string{private, block("EC PARAMETERS", []byte{6}) + block("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(key)))} {
		require.True(t, key.Equal(must(signature.ParsePrivateKey(fromNotepad(text)))))
	}
	require.Len(t, must(signature.ParsePublicKeys(fromNotepad(public+public))), 2)

	for text, want := range map[string]string{
		"": "no key", public: "a PRIVATE KEY is needed", private + private: "2 PEM blocks", block("ENCRYPTED PRIVATE KEY", nil): "encrypted",
		block("PRIVATE KEY", []byte("of another kind")): "must be Ed25519", block("EC PRIVATE KEY", nil): "must be Ed25519",
	} {
		_, err := signature.ParsePrivateKey([]byte(text))
		require.ErrorContains(t, err, want)
	}
	for text, want := range map[string]string{"": "no key", private: "-pubout", public + public[:60]: "cut short", block("PUBLIC KEY", nil): "must be Ed25519"} {
		_, err := signature.ParsePublicKeys([]byte(text))
		require.ErrorContains(t, err, want)
	}
}
