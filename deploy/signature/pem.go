package signature

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/safehelm/safehelm/internal/errkind"
)

// ParsePrivateKey reads one unencrypted private key in PEM, as openssl writes it.
func ParsePrivateKey(data []byte) (crypto.Signer, error) {
	blocks, err := pemBlocks(data)
	if err == nil && len(blocks) > 1 {
		err = fmt.Errorf("it has %d PEM blocks, and one private key is needed", len(blocks))
	}
	if err != nil {
		return nil, errkind.Mark(errkind.ErrInvalid, err)
	}
	key, err := privateKey(blocks[0])
	if err != nil {
		return nil, errkind.Mark(errkind.ErrInvalid, err)
	}
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, errkind.Errorf(errkind.ErrInvalid, "a %T cannot sign", key)
	}
	if _, err := algorithmOf(signer.Public()); err != nil {
		return nil, err
	}
	return signer, nil
}

func privateKey(block *pem.Block) (crypto.PrivateKey, error) {
	switch {
	case strings.Contains(block.Type+block.Headers["Proc-Type"], "ENCRYPTED"):
		return nil, errors.New("the key is encrypted; decrypt it with: openssl pkey -in FILE")
	case block.Type == "PRIVATE KEY":
		return x509.ParsePKCS8PrivateKey(block.Bytes)
	case block.Type == "EC PRIVATE KEY":
		return x509.ParseECPrivateKey(block.Bytes)
	case block.Type == "RSA PRIVATE KEY":
		return x509.ParsePKCS1PrivateKey(block.Bytes)
	}
	return nil, fmt.Errorf("it holds %.40q, and a PRIVATE KEY is needed", block.Type)
}

// ParsePublicKeys reads one or more public keys in PEM, as openssl writes them.
func ParsePublicKeys(data []byte) ([]crypto.PublicKey, error) {
	blocks, err := pemBlocks(data)
	if err != nil {
		return nil, errkind.Mark(errkind.ErrInvalid, err)
	}
	keys := make([]crypto.PublicKey, len(blocks))
	for i, block := range blocks {
		switch block.Type {
		case "PUBLIC KEY":
			keys[i], err = x509.ParsePKIXPublicKey(block.Bytes)
		case "RSA PUBLIC KEY":
			keys[i], err = x509.ParsePKCS1PublicKey(block.Bytes)
		default:
			err = fmt.Errorf("it holds %.40q, and a PUBLIC KEY is needed; make one with: openssl pkey -pubout -in PRIVATE_KEY", block.Type)
		}
		if err == nil {
			_, err = algorithmOf(keys[i])
		}
		if err != nil {
			return nil, errkind.Mark(errkind.ErrInvalid, err)
		}
	}
	return keys, nil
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
		return nil, errors.New("a PEM block in it is damaged, indented or cut short")
	} else if len(blocks) == 0 {
		return nil, errors.New("it holds no key in PEM")
	}
	return blocks, nil
}
