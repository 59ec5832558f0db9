package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/safehelm/safehelm/deploy"
)

var errUnhealthy = errors.New("the release is not healthy")

type healthOutput struct {
	*deploy.Health
	failure
}

func (a *app) healthCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "health NAME", Short: "Say whether a release works now, and if not, why", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var health *deploy.Health
			deployer, err := a.connect()
			if err == nil {
				health, err = deployer.Health(cmd.Context(), a.id(args[0]))
			}
			if err != nil {
				return errors.Join(err, a.print(healthOutput{failure: failureOf(err)}, ""))
			} else if err := a.print(health, healthText(health)); err != nil {
				return err
			}
			switch health.Status {
			case deploy.Healthy:
				return nil
			case deploy.HealthUnknown:
				return errors.New("some objects could not be read")
			default:
				return errUnhealthy
			}
		},
	}
	a.bindOutput(cmd)
	return cmd
}

// healthText lists only the objects that are not healthy.
func healthText(health *deploy.Health) string {
	var b strings.Builder
	healthy := 0
	for _, o := range health.Objects {
		if o.Status == deploy.Healthy {
			healthy++
			continue
		}
		fmt.Fprintf(&b, "%s is %s: %s\n", o.Object, o.Status, o.Message)
		for line := range strings.Lines(o.Log) {
			fmt.Fprintf(&b, "    | %s\n", strings.TrimSuffix(line, "\n"))
		}
	}
	fmt.Fprintf(&b, "revision %d is %s: %d of %d objects are healthy\n", health.Revision, health.Status, healthy, len(health.Objects))
	return escape(b.String())
}
