// Controlplane runs the tests' control plane until it is interrupted, with its
// controllers if there is a kube-controller-manager.
//
//	controlplane KUBECONFIG
//
// It finds the binaries through KUBEBUILDER_ASSETS. Once the server is ready it
// writes the file KUBECONFIG, which must not exist, and removes it at the end.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/safehelm/safehelm/internal/testenv"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "controlplane:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 || args[0] == "" || args[0][0] == '-' {
		return errors.New("usage: controlplane KUBECONFIG")
	}
	kubeconfig := args[0]
	if _, err := os.Lstat(kubeconfig); err == nil {
		return fmt.Errorf("%s exists and would be overwritten", kubeconfig)
	}
	assets, err := testenv.Assets()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	opts := testenv.Options{Controllers: testenv.HasControllers(assets)}
	env, err := testenv.Start(ctx, assets, opts)
	if err != nil {
		return err
	}
	defer env.Stop()
	if err := env.WriteKubeconfig(kubeconfig); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "%s is ready, with its kubeconfig in %s\n", env.Config().Host, kubeconfig)
	if opts.Controllers {
		fmt.Fprintln(os.Stderr, "No container runs, but pods become ready and Jobs succeed, unless an image's tag is hang, crash or missing.")
	} else {
		fmt.Fprintf(os.Stderr, "%s has no kube-controller-manager, so nothing becomes ready: use --wait=false and --no-hooks.\n", assets)
	}
	<-ctx.Done()
	return os.Remove(kubeconfig)
}
