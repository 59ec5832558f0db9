// Package signature proves who made a bundle, a stack or a saved plan. A digest
// shows only that it is intact.
//
// The sender calls [Sign] instead of MarshalBinary. The receiver calls [Verify]
// before it unmarshals, and so reads nothing that is not signed by one of its
// keys.
//
// The format is a DSSE envelope, which is JSON. Keys are Ed25519, ECDSA on
// P-256, P-384 or P-521, or RSA of 2048 bits or more. A signature hides nothing:
// the message still holds its secrets in the clear.
package signature

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	_ "crypto/sha256" // for crypto.SHA256
	_ "crypto/sha512" // for crypto.SHA384 and crypto.SHA512
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/safehelm/safehelm/internal/dsse"
	"github.com/safehelm/safehelm/internal/errkind"
)

// ErrUntrusted marks a message that none of the given keys has signed. Such an
// error also matches deploy.ErrInvalid.
var ErrUntrusted = errors.New("untrusted message")

// maxSignatures bounds the work that an untrusted message can cause.
const maxSignatures = 16

// Sign marshals a message and signs it with each signer, which may be a key in a
// KMS or a hardware token. To rotate keys, sign with the old and the new one until
// all receivers have the new one.
func Sign(message encoding.BinaryMarshaler, signers ...crypto.Signer) ([]byte, error) {
	if len(signers) == 0 || len(signers) > maxSignatures || slices.Contains(signers, nil) {
		return nil, fmt.Errorf("signing needs from 1 to %d signers, none of them nil", maxSignatures)
	}
	payload, err := message.MarshalBinary()
	if err != nil {
		return nil, err
	}
	e := dsse.Envelope{PayloadType: dsse.PayloadType, Payload: payload}
	signed := e.Message()
	for _, signer := range signers {
		a, err := algorithmOf(signer.Public())
		if err != nil {
			return nil, err
		}
		sig, err := crypto.SignMessage(signer, rand.Reader, signed, a.opts)
		if err != nil {
			return nil, fmt.Errorf("signing: %w", err)
		} else if !a.verifies(signed, sig) { // a KMS key may be bound to another hash or padding
			return nil, errors.New("signing: the signer's own public key does not verify its signature")
		}
		e.Signatures = append(e.Signatures, dsse.Signature{Sig: sig})
	}
	return json.Marshal(e)
}

// Verify returns the marshalled message in data, if any of the keys has signed
// it. With no keys it trusts nothing.
func Verify(data []byte, keys ...crypto.PublicKey) ([]byte, error) {
	algorithms := make([]algorithm, len(keys))
	for i, key := range keys {
		var err error
		if algorithms[i], err = algorithmOf(key); err != nil {
			return nil, err
		}
	}
	e, err := dsse.Parse(data)
	switch {
	case len(keys) == 0:
		return nil, untrusted(errors.New("there is no key to verify it with"))
	case err != nil:
		return nil, untrusted(err)
	case len(e.Signatures) > maxSignatures:
		return nil, untrusted(fmt.Errorf("it has %d signatures; the limit is %d", len(e.Signatures), maxSignatures))
	}
	signed := e.Message()
	for _, s := range e.Signatures {
		if slices.ContainsFunc(algorithms, func(a algorithm) bool { return a.verifies(signed, s.Sig) }) {
			return e.Payload, nil
		}
	}
	return nil, untrusted(errors.New("it was signed by another key, or has been altered since"))
}

func untrusted(why error) error {
	return errkind.Errorf(errkind.ErrInvalid, "%w: %w", ErrUntrusted, why)
}

const usableKeys = "a key must be Ed25519, ECDSA on P-256, P-384 or P-521, or RSA of 2048 bits or more"

// An algorithm is how one key signs. The key alone decides it, and nothing in a message does.
type algorithm struct {
	opts crypto.SignerOpts
	// verify is given the message's hash, or the message if opts has no hash.
	verify func(digest, sig []byte) bool
}

func (a algorithm) verifies(message, sig []byte) bool {
	if hash := a.opts.HashFunc(); hash != 0 {
		h := hash.New()
		h.Write(message)
		message = h.Sum(nil)
	}
	return a.verify(message, sig)
}

func algorithmOf(key crypto.PublicKey) (algorithm, error) {
	switch key := key.(type) {
	case ed25519.PublicKey:
		if len(key) == ed25519.PublicKeySize {
			return algorithm{crypto.Hash(0), func(message, sig []byte) bool { return ed25519.Verify(key, message, sig) }}, nil
		}
	case *ecdsa.PublicKey:
		hashes := map[elliptic.Curve]crypto.Hash{elliptic.P256(): crypto.SHA256, elliptic.P384(): crypto.SHA384, elliptic.P521(): crypto.SHA512}
		if hash, ok := hashes[key.Curve]; ok {
			return algorithm{hash, func(digest, sig []byte) bool { return ecdsa.VerifyASN1(key, digest, sig) }}, nil
		}
	case *rsa.PublicKey:
		if key.N.BitLen() >= 2048 {
			opts := &rsa.PSSOptions{Hash: crypto.SHA256, SaltLength: rsa.PSSSaltLengthEqualsHash}
			return algorithm{opts, func(digest, sig []byte) bool { return rsa.VerifyPSS(key, crypto.SHA256, digest, sig, nil) == nil }}, nil
		}
	}
	return algorithm{}, errkind.Errorf(errkind.ErrInvalid, "this %T cannot be used: %s", key, usableKeys)
}
