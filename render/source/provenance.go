package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/Masterminds/semver/v3"
	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/internal/invalid"
)

func provenanceLimit() limit { return limit{1 << 20, "a provenance file"} }

// checkProvenance does in memory what Helm's provenance package does on disk.
func (l *loader) checkProvenance(ctx context.Context, a archive) error {
	keys, err := readKeyring(l.Keyring)
	if err != nil {
		return err
	}
	data, err := a.provenance(ctx)
	if errors.Is(err, ErrNotFound) {
		return fmt.Errorf("%w: %s has no provenance file", ErrVerification, a.Location)
	} else if err != nil {
		return err
	}
	if err := vouches(keys, data, a.sum); err != nil {
		return fmt.Errorf("%w: the provenance of %s: %w", ErrVerification, a.Location, err)
	}
	return nil
}

func readKeyring(data []byte) (openpgp.EntityList, error) {
	read := openpgp.ReadKeyRing
	if bytes.Contains(data, []byte("-----BEGIN PGP")) {
		read = readArmored
	}
	keys, err := read(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	if err != nil || len(keys) == 0 {
		return nil, invalid.Errorf("Options.Keyring holds no usable OpenPGP key; give it the output of gpg --export")
	}
	return keys, nil
}

// readArmored reads every block, since a KEYS file is one export after another.
func readArmored(r io.Reader) (openpgp.EntityList, error) {
	var keys openpgp.EntityList
	blocks := bufio.NewReader(r) // or each read would take more than its block
	for {
		block, err := armor.Decode(blocks)
		if errors.Is(err, io.EOF) {
			return keys, nil
		} else if err != nil {
			return nil, err
		}
		more, err := openpgp.ReadKeyRing(block.Body)
		if err != nil {
			return nil, err
		}
		keys = append(keys, more...)
	}
}

func vouches(keys openpgp.EntityList, provenance []byte, sum string) error {
	block, _ := clearsign.Decode(provenance)
	if block == nil {
		return errors.New("it is not a signed message")
	}
	if _, err := block.VerifySignature(keys, nil); err != nil {
		return err
	}
	// The message is Chart.yaml, an end-of-document mark, then the digests.
	_, sums, _ := bytes.Cut(block.Plaintext, []byte("\n...\n"))
	var signed struct {
		Files map[string]string `json:"files"`
	}
	if err := yaml.Unmarshal(sums, &signed); err != nil {
		return err
	}
	if !slices.Contains(slices.Collect(maps.Values(signed.Files)), sum) {
		return fmt.Errorf("it does not cover an archive with digest %s", sum)
	}
	return nil
}

// signedAsListed checks that the signed chart has the listed name and version.
// Otherwise a server could serve an old signed version as the latest.
func signedAsListed(name, version string, a archive) error {
	_, notVersion := semver.NewVersion(a.Version) // a tag need not be one
	if (a.name != "" && a.name != name) || (notVersion == nil && !satisfies(version, a.Version)) {
		return fmt.Errorf("%w: %s is listed as %s %s but signed as %s %s", ErrVerification, a.Location, a.name, a.Version, name, version)
	}
	return nil
}
