package benchmarks

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/internal/testenv"
)

// A program is a command line, with its way to install or upgrade with no waits and no hooks.
type program struct {
	name, path string
	apply      []string
}

func programs(b *testing.B) []program {
	realCharts[0].dir(b)
	helm := os.Getenv("HELM4")
	if helm == "" {
		b.Skip("set HELM4 to Helm 4's command line")
	}
	ours := filepath.Join(b.TempDir(), "safehelm")
	out, err := exec.CommandContext(b.Context(), "go", "build", "-C", "../../..", "-o", ours, "./examples/cli").CombinedOutput()
	require.NoError(b, err, "%s", out)
	return []program{
		{"helm4", helm, []string{"upgrade", "--install", "--no-hooks", "--qps=1000"}},
		{"safehelm", ours, []string{"apply", "--no-hooks", "--wait=false"}},
	}
}

// A shell runs one program, and adds up its processor time.
type shell struct {
	program
	home, kubeconfig string
	cpu              time.Duration
}

func (s *shell) run(b *testing.B, args ...string) {
	cmd := exec.CommandContext(b.Context(), s.path, args...)
	cmd.Env = []string{"HOME=" + s.home, "KUBECONFIG=" + s.kubeconfig}
	out, err := cmd.CombinedOutput()
	require.NoError(b, err, "%s", out)
	s.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

func (s *shell) deploy(b *testing.B, c realChart, counter int) {
	s.run(b, slices.Concat(s.apply, []string{c.name, c.dir(b), "--set", c.setting(counter)})...)
}

func (s *shell) measure(b *testing.B, work func()) {
	for s.cpu = 0; b.Loop(); {
		work()
	}
	b.ReportMetric(float64(s.cpu.Milliseconds())/float64(b.N), "cpu-ms/op")
}

// BenchmarkRealProcess times whole processes. Each install gets an empty server.
func BenchmarkRealProcess(b *testing.B) {
	all := programs(b)
	eachRealChart(b, func(b *testing.B, c realChart) {
		for _, p := range all {
			b.Run(p.name, func(b *testing.B) { benchmarkProcess(b, c, p) })
		}
	})
}

func benchmarkProcess(parent *testing.B, c realChart, p program) {
	s := &shell{program: p, home: parent.TempDir(), kubeconfig: os.DevNull}
	parent.Run("template", func(b *testing.B) {
		s.measure(b, func() { s.run(b, "template", c.name, c.dir(b), "--set", c.set, "--kube-version", kubeVersion) })
	})

	var env *testenv.Env
	newServer := func() {
		if env != nil {
			env.Stop()
		}
		env = testenv.Own(parent)
		s.home, s.kubeconfig = parent.TempDir(), env.Kubeconfig(parent)
	}
	parent.Run("install", func(b *testing.B) {
		s.measure(b, func() {
			b.StopTimer()
			newServer()
			b.StartTimer()
			s.deploy(b, c, 1)
		})
	})
	counter := 1
	parent.Run("upgrade", func(b *testing.B) {
		if env == nil {
			newServer()
			s.deploy(b, c, counter)
		}
		settle()
		s.measure(b, func() { counter++; s.deploy(b, c, counter) })
	})
}
