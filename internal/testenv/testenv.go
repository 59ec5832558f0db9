// Package testenv gives tests a real Kubernetes control plane.
//
// A package that needs one declares
//
//	func TestMain(m *testing.M) { testenv.Main(m) }
//
// and its tests call [Get], or [WithControllers] to see rollouts happen.
// The binaries are found through KUBEBUILDER_ASSETS. Without them those tests
// are skipped, or fail if SAFEHELM_REQUIRE_CONTROL_PLANE is set, as it is by
// "make test". SAFEHELM_REQUIRE_CONTROLLERS does the same for
// kube-controller-manager.
package testenv

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// shared holds the test binary's control planes, which start on first use.
var shared struct {
	sync.Mutex
	start   map[Options]func() (*Env, error)
	skipped []string
}

// Main runs the tests, stops the control planes that they started, says which
// were skipped for want of a program, and exits.
func Main(m *testing.M) {
	code := m.Run()
	shared.Lock()
	for _, start := range shared.start {
		if env, err := start(); err == nil {
			env.Stop()
		}
	}
	reportSkipped(shared.skipped)
	os.Exit(code)
}

// MainParallel is [Main] for tests that mostly wait for the controllers, so that
// more can run at once than there are cores. The flag -parallel overrides it.
func MainParallel(m *testing.M) {
	_ = flag.Set("test.parallel", strconv.Itoa(max(8, runtime.GOMAXPROCS(0))))
	Main(m)
}

// Get returns a control plane without controllers. Tests share it, so each
// works in its own [Env.Namespace].
func Get(t testing.TB) *Env {
	t.Helper()
	return share(t, Options{})
}

// WithControllers is like [Get], with [Options.Controllers]. Where the assets
// have no kube-controller-manager, as envtest's do not, the test is skipped.
func WithControllers(t testing.TB) *Env {
	t.Helper()
	return share(t, Options{Controllers: true})
}

func share(t testing.TB, opts Options) *Env {
	t.Helper()
	assets := assetsOrSkip(t, opts)
	shared.Lock()
	if shared.start == nil {
		shared.start = map[Options]func() (*Env, error){}
	}
	if shared.start[opts] == nil {
		shared.start[opts] = sync.OnceValues(func() (*Env, error) { return Start(context.Background(), assets, opts) })
	}
	start := shared.start[opts]
	shared.Unlock()
	env, err := start()
	if err != nil {
		t.Fatal(err)
	}
	return env
}

// Own starts a control plane without controllers for one test alone.
func Own(t testing.TB) *Env {
	t.Helper()
	return OwnWith(t, Options{})
}

// OwnWith is [Own] with options.
func OwnWith(t testing.TB, opts Options) *Env {
	t.Helper()
	env, err := Start(context.Background(), assetsOrSkip(t, opts), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(env.Stop)
	return env
}

func assetsOrSkip(t testing.TB, opts Options) string {
	t.Helper()
	assets, err := Assets()
	if err != nil {
		missing(t, "SAFEHELM_REQUIRE_CONTROL_PLANE", err)
	}
	if opts.Controllers && !HasControllers(assets) {
		missing(t, "SAFEHELM_REQUIRE_CONTROLLERS", errors.New("KUBEBUILDER_ASSETS has no "+controllerManager))
	}
	return assets
}

// HasControllers reports whether [Options.Controllers] can be met from assets.
func HasControllers(assets string) bool {
	_, err := os.Stat(filepath.Join(assets, controllerManager))
	return err == nil
}

// missing skips a test that lacks a program, or fails it if the environment
// variable requiredBy is set.
func missing(t testing.TB, requiredBy string, err error) {
	t.Helper()
	if os.Getenv(requiredBy) != "" {
		t.Fatal(err)
	}
	if testing.Short() {
		t.SkipNow()
	}
	shared.Lock()
	defer shared.Unlock()
	name, _, _ := strings.Cut(t.Name(), "/")
	shared.skipped = append(shared.skipped, name)
	t.Skipf(`%v; "make test" installs what it can`, err)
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
	fmt.Fprintf(out, "SKIP\t%s: no API server, controller manager or Helm (see \"make test\"): %s\n",
		strings.TrimSuffix(filepath.Base(os.Args[0]), ".test"), strings.Join(slices.Compact(names), ", "))
}
