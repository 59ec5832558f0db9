package signature

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"strings"

	"github.com/safehelm/safehelm/internal/errkind"
)

// ParsePrivateKey reads one unencrypted private key in PEM, as openssl writes it.
func ParsePrivateKey(data []byte) (crypto.Signer, error) {
	blocks, err := pemBlocks(data)
	if err != nil {
		return nil, err
	} else if len(blocks) > 1 {
		return nil, invalidKey("it has %d PEM blocks, and one private key is needed", len(blocks))
	}
	var key crypto.PrivateKey
	switch block := blocks[0]; {
	case strings.Contains(block.Type+block.Headers["Proc-Type"], "ENCRYPTED"):
		return nil, invalidKey("the key is encrypted; decrypt it with: openssl pkey -in FILE")
	case block.Type == "PRIVATE KEY":
		key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	case block.Type == "EC PRIVATE KEY":
		key, err = x509.ParseECPrivateKey(block.Bytes)
	case block.Type == "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	default:
		return nil, invalidKey("it holds %.40q, and a PRIVATE KEY is needed", block.Type)
	}
	if err != nil {
		return nil, invalidKey("%w; %s", err, usableKeys)
	}
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, invalidKey("a %T cannot sign; %s", key, usableKeys)
	}
	if _, err := algorithmOf(signer.Public()); err != nil {
		return nil, err
	}
	return signer, nil
}

// ParsePublicKeys reads one or more public keys in PEM, as openssl writes them.
func ParsePublicKeys(data []byte) ([]crypto.PublicKey, error) {
	blocks, err := pemBlocks(data)
	if err != nil {
		return nil, err
	}
	keys := make([]crypto.PublicKey, len(blocks))
	for i, block := range blocks {
		switch block.Type {
		case "PUBLIC KEY":
			keys[i], err = x509.ParsePKIXPublicKey(block.Bytes)
		case "RSA PUBLIC KEY":
			keys[i], err = x509.ParsePKCS1PublicKey(block.Bytes)
		default:
			return nil, invalidKey("it holds %.40q, and a PUBLIC KEY is needed; make one with: openssl pkey -pubout -in PRIVATE_KEY", block.Type)
		}
		if err != nil {
			return nil, invalidKey("%w; %s", err, usableKeys)
		}
		if _, err := algorithmOf(keys[i]); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

func invalidKey(format string, args ...any) error {
	return errkind.Errorf(errkind.ErrInvalid, format, args...)
}

// pemBlocks returns at least one block, and leaves out the parameters that
// "openssl ecparam" writes before a key.
func pemBlocks(data []byte) (blocks []*pem.Block, _ error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	unread := bytes.Count(data, []byte("-----BEGIN "))
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if unread--; block.Type != "EC PARAMETERS" {
			blocks = append(blocks, block)
		}
	}
	if unread > 0 { // pem.Decode skips such a block in silence
		return nil, invalidKey("a PEM block in it is damaged, indented or cut short")
	} else if len(blocks) == 0 {
		return nil, invalidKey("it holds no key in PEM")
	}
	return blocks, nil
}
