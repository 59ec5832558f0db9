// Cli deploys Helm charts with safehelm. It uses only the library's public API,
// and spells its flags as Helm does. Its manual is docs/cli.md.
//
//	go build -o safehelm ./examples/cli
//	./safehelm apply web ./chart -n shop -f production.yaml
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/safehelm/safehelm/deploy"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// An app runs the commands. Its parts print, reach the cluster and read input.
type app struct {
	console
	connection
	fileReader
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{console: console{stdout: stdout, stderr: stderr, format: table}, fileReader: fileReader{stdin: stdin}}
	started := false
	root := a.rootCommand(&started)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	a.logf("Error: %s", nameFlags(err.Error()))
	if !started {
		a.logf("Run '%s --help' for usage.", cmd.CommandPath())
		return exitRefused
	}
	if ctx.Err() != nil {
		a.logf("Interrupted. Run the same command to go on.")
	}
	return exitStatus(err)
}

// rootCommand sets started once the command line has been accepted.
func (a *app) rootCommand(started *bool) *cobra.Command {
	root := &cobra.Command{
		Use:   "safehelm",
		Short: "Deploy Helm charts so that a mistake cannot destroy what is running",
		Long: "Deploy Helm charts so that a mistake cannot destroy what is running.\n\n" +
			"Exit status: 0 done, 1 failed, 2 refused with nothing written, 3 drift found, 4 unhealthy.",
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			*started = err == nil
			return err
		},
	}
	a.bind(root)
	root.AddCommand(
		a.checkCommand(), a.templateCommand(), a.bundleCommand(),
		a.planCommand(), a.applyCommand(), a.driftCommand(), a.rollbackCommand(), a.testCommand(), a.uninstallCommand(),
		a.statusCommand(), a.healthCommand(), a.historyCommand(), a.listCommand(),
	)
	return root
}

const (
	exitDone = iota
	exitFailed
	exitRefused
	exitDrift
	exitUnhealthy
)

var errDrift = errors.New("the release has drifted")

// A badInput is a fault that the program finds before it calls a Deployer.
type badInput struct{ error }

func (e badInput) Unwrap() error { return e.error }

func exitStatus(err error) int {
	if e, ok := errors.AsType[*deploy.Error](err); ok && e.Written {
		return exitFailed
	}
	if _, ok := errors.AsType[badInput](err); ok {
		return exitRefused
	}
	for _, refusal := range []error{deploy.ErrInvalid, deploy.ErrPreflight, deploy.ErrHeld, deploy.ErrStale, deploy.ErrNotOwner} {
		if errors.Is(err, refusal) {
			return exitRefused
		}
	}
	if errors.Is(err, errDrift) {
		return exitDrift
	} else if errors.Is(err, errUnhealthy) {
		return exitUnhealthy
	}
	return exitFailed
}
