package source_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	helm "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/provenance"
	"helm.sh/helm/v3/pkg/repo"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/source"
)

type signer struct {
	*openpgp.Entity
	binary, armored []byte
}

func newSigner(t *testing.T) signer {
	entity, err := openpgp.NewEntity("Charts", "", "charts@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	require.NoError(t, err)
	var binary, armored bytes.Buffer
	require.NoError(t, entity.Serialize(&binary))
	w, err := armor.Encode(&armored, openpgp.PublicKeyType, nil)
	require.NoError(t, err)
	require.NoError(t, errors.Join(entity.Serialize(w), w.Close()))
	return signer{entity, binary.Bytes(), append(armored.Bytes(), '\n')}
}

// sign writes the provenance file as `helm package --sign` does.
func (s signer) sign(t *testing.T, path string) {
	text, err := (&provenance.Signatory{Entity: s.Entity}).ClearSign(path)
	require.NoError(t, err)
	write(t, path+".prov", text)
}

func TestProvenance(t *testing.T) {
	ours, theirs := newSigner(t), newSigner(t)
	charts, oci := newRepository(t, plain, newChart("web", "1.0.0")), newRegistry(t, plain, false)
	path := charts.path("web-1.0.0.tgz")
	cache := &source.Cache{Refresh: -1}
	everywhere := func(keyring []byte, check func(string, source.Options)) {
		oci.pushFile(t, path, "web:1.0.0")
		for ref, name := range map[string]string{path: "", charts.URL: "web", charts.URL + "/web-1.0.0.tgz": "", oci.ref("web"): ""} {
			check(ref, source.Options{Chart: name, PlainHTTP: true, Keyring: keyring, Cache: cache})
		}
	}
	passes := func(ref string, opts source.Options) { assert.Equal(t, "web", load(t, ref, opts).Name()) }
	fails := func(kind error, cause string) func(string, source.Options) {
		return func(ref string, opts source.Options) { refused(t, ref, opts, kind, cause) }
	}

	everywhere(nil, passes)
	everywhere(ours.binary, fails(source.ErrVerification, "no provenance file"))
	write(t, path+".prov", "<html>")
	everywhere(ours.binary, fails(source.ErrVerification, "not a signed message"))
	ours.sign(t, path)
	everywhere(ours.binary, passes)
	everywhere(ours.armored, passes)
	everywhere(fmt.Appendf(nil, "Our keys\n\n%s\npub ed25519\n%s", theirs.armored, ours.armored), passes)
	everywhere(append([]byte("\ufeff"), bytes.ReplaceAll(ours.armored, []byte("\n"), []byte("\r\n"))...), passes)
	everywhere(theirs.binary, fails(source.ErrVerification, "unknown entity"))
	everywhere([]byte{}, fails(bundle.ErrInvalid, "Keyring is empty"))
	everywhere([]byte("text"), fails(bundle.ErrInvalid, "no usable OpenPGP key"))

	before := sum(read(t, path))
	charts.publish(t, edited(newChart("web", "1.0.0")))
	everywhere(ours.binary, fails(source.ErrVerification, "does not cover"))
	write(t, path+".prov", strings.Replace(string(read(t, path+".prov")), before, sum(read(t, path)), 1))
	everywhere(ours.binary, fails(source.ErrVerification, "invalid signature"))

	refused(t, unpacked(t, newChart("web", "1.0.0"), t.TempDir()), source.Options{Keyring: ours.binary}, source.ErrVerification, "is a directory")
}

func TestProvenanceBindsNameAndVersion(t *testing.T) {
	key := newSigner(t)
	charts, oci := newRepository(t, plain, newChart("web", "1.0.0")), newRegistry(t, plain, false)
	path := charts.path("web-1.0.0.tgz")
	key.sign(t, path)
	opts := source.Options{PlainHTTP: true, Keyring: key.binary}
	for _, as := range []string{"web:2.0.0", "db:1.0.0"} {
		oci.pushFile(t, path, as)
		refused(t, oci.ref(as), opts, source.ErrVerification, "signed as web 1.0.0")
	}
	oci.pushFile(t, path, "web:long_term")
	load(t, oci.ref("web:long_term"), opts)

	charts.reindex(t, func(v *repo.ChartVersion) { v.Version = "2.0.0" })
	opts.Chart = "web"
	refused(t, charts.URL, opts, source.ErrVerification, "signed as web 1.0.0")
}

func TestProvenanceCoversFetchedDependencies(t *testing.T) {
	key, charts := newSigner(t), newRepository(t, plain, newChart("db", "1.0.0"))
	charts.publish(t, newChart("web", "1.0.0", &helm.Dependency{Name: "db", Version: "1.x", Repository: charts.URL}))
	key.sign(t, charts.path("web-1.0.0.tgz"))
	opts := source.Options{Chart: "web", Keyring: key.binary}
	refused(t, charts.URL, opts, source.ErrVerification, "dependency db")
	key.sign(t, charts.path("db-1.0.0.tgz"))
	assert.Equal(t, []string{"db-1.0.0"}, subcharts(load(t, charts.URL, opts)))
}

func TestDigestPinning(t *testing.T) {
	charts, oci := newRepository(t, plain, newChart("web", "1.0.0"), newChart("web", "1.1.0")), newRegistry(t, plain, false)
	path := charts.path("web-1.0.0.tgz")
	archive, manifest, wrong := sum(read(t, path)), oci.push(t, newChart("web", "1.0.0")), sum(nil)
	oci.push(t, newChart("web", "1.1.0"))

	for ref, opts := range map[string]source.Options{
		path:                          {Digest: archive},
		charts.URL + "/web-1.0.0.tgz": {Digest: archive},
		charts.URL:                    {Digest: archive, Chart: "web"},
		oci.ref("web"):                {Digest: manifest, PlainHTTP: true},
	} {
		for _, opts.Version = range []string{"", "1.x", "1.0.0"} {
			assert.Equal(t, "1.0.0", load(t, ref, opts).Version(), ref)
		}
		opts.Digest = wrong
		refused(t, ref, opts, source.ErrVerification, wrong)
	}
	refused(t, oci.ref("web@"+manifest), source.Options{PlainHTTP: true, Version: "1.1.x"}, source.ErrNotFound, "no version matches")
	refused(t, oci.ref("web@"+wrong), source.Options{PlainHTTP: true}, source.ErrNotFound, wrong)
	refused(t, t.TempDir(), source.Options{Digest: archive}, source.ErrVerification, "is a directory")

	oci.push(t, edited(newChart("web", "1.0.0")))
	assert.Empty(t, load(t, oci.ref("web@"+manifest), source.Options{PlainHTTP: true}).AppVersion())
	refused(t, oci.ref("web:1.0.0@"+manifest), source.Options{PlainHTTP: true}, source.ErrVerification, "not the pinned")
}

func TestContentIsHeldToItsListing(t *testing.T) {
	charts, oci := newRepository(t, plain, newChart("web", "1.0.0")), newRegistry(t, plain, false)
	digest := oci.push(t, newChart("web", "1.0.0"))
	swapped := read(t, pack(t, edited(newChart("web", "1.0.0")), charts.dir))
	refused(t, charts.URL, source.Options{Chart: "web"}, source.ErrVerification, sum(swapped))

	replace := func(part string, body []byte) {
		oci.guard(func(w http.ResponseWriter, r *http.Request) bool {
			if !strings.Contains(r.URL.Path, part) {
				return false
			}
			w.Header().Set("Docker-Content-Digest", digest)
			_, err := w.Write(body)
			return assert.NoError(t, err)
		})
	}
	replace("/blobs/", swapped)
	refused(t, oci.ref("web"), source.Options{PlainHTTP: true}, source.ErrVerification, sum(swapped))
	replace("/manifests/", []byte("{}"))
	refused(t, oci.ref("web@"+digest), source.Options{PlainHTTP: true}, source.ErrVerification, "not the pinned")
	refused(t, oci.ref("web"), source.Options{PlainHTTP: true}, bundle.ErrInvalid, "no Helm chart among its layers")
}

func TestVerifyHook(t *testing.T) {
	charts, oci := newRepository(t, plain, newChart("db", "1.0.0")), newRegistry(t, plain, false)
	digest := oci.push(t, newChart("web", "1.4.0+a", &helm.Dependency{Name: "db", Version: "1.x", Repository: charts.URL}))
	var seen []source.Artifact
	var verdict error
	opts := source.Options{PlainHTTP: true, Cache: new(source.Cache), Verify: func(_ context.Context, a source.Artifact) error {
		seen = append(seen, a)
		return verdict
	}}

	verdict = os.ErrPermission
	require.ErrorIs(t, refusal(t, oci.ref("web"), opts, source.ErrVerification, oci.ref("web")), verdict)
	assert.NotContains(t, strings.Join(oci.takeLines(), " "), "/blobs/")

	seen, verdict = nil, nil
	load(t, oci.ref("web"), opts)
	assert.Equal(t, []source.Artifact{
		{Location: oci.ref("web"), Version: "1.4.0+a", Digest: digest},
		{Location: charts.URL + "/db-1.0.0.tgz", Version: "1.0.0", Digest: sum(read(t, charts.path("db-1.0.0.tgz"))), Dependency: true},
	}, seen)

	verdict = errors.New("signature revoked")
	refused(t, oci.ref("web"), opts, source.ErrVerification, "signature revoked")
	refused(t, unpacked(t, newChart("web", "1.0.0"), t.TempDir()), opts, source.ErrVerification, "signature revoked")
	verdict = fmt.Errorf("transparency log: %w", source.ErrUnavailable)
	refused(t, oci.ref("web"), opts, source.ErrUnavailable, "transparency log")
	opts.Verify = func(context.Context, source.Artifact) error { panic("bug") }
	refused(t, oci.ref("web"), opts, nil, "panic: bug")
}
