package main

import (
	"context"
	"crypto"
	"encoding"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/safehelm/safehelm/deploy/signature"
)

// outFlags say where a bundle or a plan is written, and who signs it.
type outFlags struct {
	path     string
	signKeys []string
}

func (o *outFlags) bind(cmd *cobra.Command, usage string) {
	cmd.Flags().StringVar(&o.path, "out", "", usage)
	cmd.Flags().StringArrayVar(&o.signKeys, "sign-key", nil, "PEM private key that signs the file of --out (repeatable)")
}

func (a *app) writeSealed(ctx context.Context, out outFlags, message encoding.BinaryMarshaler) error {
	var signers []crypto.Signer
	for _, path := range out.signKeys {
		signer, err := readKey(&a.fileReader, path, signature.ParsePrivateKey)
		if err != nil {
			return err
		}
		signers = append(signers, signer)
	}
	marshal := message.MarshalBinary
	if len(signers) > 0 {
		marshal = func() ([]byte, error) { return signature.Sign(message, signers...) }
	}
	data, err := marshal()
	if err == nil {
		err = replaceFile(ctx, out.path, data)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", out.path, err)
	}
	return nil
}

// readSealed opens a bundle or a plan. If there are key files, one of their keys must have signed it.
func readSealed[T any](fr *fileReader, path string, keyFiles []string, open func([]byte) (T, error)) (message T, _ error) {
	var keys []crypto.PublicKey
	for _, keyFile := range keyFiles {
		more, err := readKey(fr, keyFile, signature.ParsePublicKeys)
		if err != nil {
			return message, err
		}
		keys = append(keys, more...)
	}
	data, err := fr.read(path, maxFile)
	if err != nil {
		return message, err
	}
	if len(keyFiles) > 0 {
		data, err = signature.Verify(data, keys...)
	}
	if err == nil {
		message, err = open(data)
	}
	if err != nil {
		return message, badInput{fmt.Errorf("%s: %w", path, err)}
	}
	return message, nil
}

const maxKeyFile = 1 << 20

func readKey[K any](fr *fileReader, path string, parse func([]byte) (K, error)) (key K, _ error) {
	data, err := fr.read(path, maxKeyFile)
	if err != nil {
		return key, err
	}
	if key, err = parse(data); err != nil {
		return key, badInput{fmt.Errorf("%s: %w", path, err)}
	}
	return key, nil
}
