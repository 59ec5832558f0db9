// Controlplane runs the tests' API server until it is interrupted.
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
	env, err := testenv.Start(ctx, assets)
	if err != nil {
		return err
	}
	defer env.Stop()
	if err := env.WriteKubeconfig(kubeconfig); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "%s is ready, with its kubeconfig in %s\n", env.Config().Host, kubeconfig)
	<-ctx.Done()
	return os.Remove(kubeconfig)
}
