// Package dsse reads and writes the Dead Simple Signing Envelope, version 1:
// https://github.com/secure-systems-lab/dsse. It neither signs nor verifies.
package dsse

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// PayloadType is that of every sealed message. The payload's own header, which
// the signature covers, says whether it is a bundle, a stack or a plan.
const PayloadType = "application/vnd.safehelm.sealed.v1"

// ErrUnsigned marks data that is not an envelope at all.
var ErrUnsigned = errors.New("it is not signed")

// An Envelope is a payload and its signatures.
type Envelope struct {
	PayloadType string      `json:"payloadType"`
	Payload     Bytes       `json:"payload"`
	Signatures  []Signature `json:"signatures"`
}

// A Signature is one key's.
type Signature struct {
	Sig Bytes `json:"sig"`
}

// Bytes are written in standard base64, and read in that or the URL-safe form, as the format requires.
type Bytes []byte

// UnmarshalText implements [encoding.TextUnmarshaler].
func (b *Bytes) UnmarshalText(text []byte) (err error) {
	*b, err = base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(string(text)))
	return err
}

// Message returns the bytes that are signed: the format's pre-authentication encoding.
func (e Envelope) Message() []byte {
	return fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(e.PayloadType), e.PayloadType, len(e.Payload), []byte(e.Payload))
}

// Parse decodes an envelope of [PayloadType].
func Parse(data []byte) (Envelope, error) {
	var e Envelope
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	switch {
	case !bytes.HasPrefix(data, []byte("{")):
		return Envelope{}, ErrUnsigned
	case json.Unmarshal(data, &e) != nil:
		return Envelope{}, errors.New("its signed envelope is damaged or cut short")
	case e.PayloadType == "":
		return Envelope{}, ErrUnsigned
	case e.PayloadType != PayloadType:
		return Envelope{}, fmt.Errorf("its signed envelope holds %.80q, and this build reads %s", e.PayloadType, PayloadType)
	}
	return e, nil
}

// Payload returns what an envelope holds, unverified, or data itself if it is not one.
func Payload(data []byte) ([]byte, error) {
	e, err := Parse(data)
	if errors.Is(err, ErrUnsigned) {
		return data, nil
	}
	return e.Payload, err
}
