// Package testenv gives tests a real Kubernetes API server.
//
// A package that needs one declares
//
//	func TestMain(m *testing.M) { testenv.Main(m) }
//
// and its tests call [Get]. The binaries are found through KUBEBUILDER_ASSETS.
// Without them those tests are skipped, or fail if
// SAFEHELM_REQUIRE_CONTROL_PLANE is set, as it is by "make test".
package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// shared is the test binary's one control plane.
var shared struct {
	sync.Mutex
	env     *Env
	err     error
	skipped []string
}

// Main runs the tests, stops the control plane if one of them started it, says
// which were skipped for want of one, and exits.
func Main(m *testing.M) {
	code := m.Run()
	shared.Lock()
	if shared.env != nil {
		shared.env.Stop()
	}
	reportSkipped(shared.skipped)
	os.Exit(code)
}

// Get returns the control plane, which the first call starts. Tests share it,
// so each works in its own [Env.Namespace].
func Get(t testing.TB) *Env {
	t.Helper()
	assets := assetsOrSkip(t)
	shared.Lock()
	defer shared.Unlock()
	if shared.env == nil && shared.err == nil {
		shared.env, shared.err = Start(context.Background(), assets)
	}
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return shared.env
}

// Own starts a control plane for one test alone.
func Own(t testing.TB) *Env {
	t.Helper()
	env, err := Start(context.Background(), assetsOrSkip(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(env.Stop)
	return env
}

func assetsOrSkip(t testing.TB) string {
	t.Helper()
	assets, err := Assets()
	if err != nil {
		missing(t, "a real API server", err)
	}
	return assets
}

// missing ends a test that lacks a program.
func missing(t testing.TB, program string, err error) {
	t.Helper()
	if os.Getenv("SAFEHELM_REQUIRE_CONTROL_PLANE") != "" {
		t.Fatal(err)
	}
	if testing.Short() {
		t.SkipNow()
	}
	shared.Lock()
	defer shared.Unlock()
	name, _, _ := strings.Cut(t.Name(), "/")
	shared.skipped = append(shared.skipped, name)
	t.Skipf(`needs %s, which "make test" installs: %v`, program, err)
}

// Assets returns the directory that holds etcd and kube-apiserver.
func Assets() (string, error) {
	dir := os.Getenv("KUBEBUILDER_ASSETS")
	if dir == "" {
		return "", errors.New("KUBEBUILDER_ASSETS is not set")
	}
	for _, name := range []string{"etcd", "kube-apiserver"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS has no %s: %w", name, err)
		}
	}
	return dir, nil
}

// reportSkipped prefers the terminal, because "go test ./..." discards all
// that a passing package prints.
func reportSkipped(names []string) {
	if len(names) == 0 {
		return
	}
	out := os.Stdout
	if tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		defer tty.Close()
		out = tty
	}
	slices.Sort(names)
	fmt.Fprintf(out, "SKIP\t%s: no API server or Helm (\"make test\" installs them): %s\n",
		strings.TrimSuffix(filepath.Base(os.Args[0]), ".test"), strings.Join(slices.Compact(names), ", "))
}
