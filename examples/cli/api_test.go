package main

import (
	"fmt"
	"testing"

	"github.com/spf13/pflag"

	"github.com/safehelm/safehelm/internal/apicheck"
)

func TestAPI(t *testing.T) {
	var features []string
	for _, cmd := range new(app).rootCommand(new(bool)).Commands() {
		add := func(flag *pflag.Flag) {
			features = append(features, fmt.Sprintf("%s --%s %s", cmd.Name(), flag.Name, flag.Value.Type()))
			// No default depends on the environment, which is read only when a command runs.
			features = append(features, fmt.Sprintf("%s --%s defaults to %q", cmd.Name(), flag.Name, flag.DefValue))
			if flag.Shorthand != "" {
				features = append(features, fmt.Sprintf("%s -%s is --%s", cmd.Name(), flag.Shorthand, flag.Name))
			}
		}
		cmd.InheritedFlags().VisitAll(add)
		cmd.LocalFlags().VisitAll(add)
	}
	apicheck.Hold(t, "../../api/cli.txt", features)
}
