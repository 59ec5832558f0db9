// Canary rolls a stack over several clusters in memory. The first cluster is the
// canary: the rest follow only once it has stayed healthy for a while.
//
//	go run ./examples/canary
package main

import (
	"context"
	"embed"
	"fmt"
	"io"
	"os"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/stack"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/source"
	"github.com/safehelm/safehelm/render/values"
)

//go:embed all:chart
var files embed.FS

type cluster struct {
	name string
	*deploy.Deployer
	// soak lets time pass. A controller would requeue instead.
	soak func()
}

// rollOut deploys a stack to one cluster after another, and stops at the first that is not healthy.
func rollOut(ctx context.Context, s *stack.Stack, fleet []cluster, out io.Writer) error {
	for i, c := range fleet {
		var result stack.Result
		_, err := c.Await(ctx, func(ctx context.Context) (_ deploy.Result, err error) {
			result, err = s.Reconcile(ctx, c.Deployer)
			return result.Result, err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		fmt.Fprintf(out, "  %s: %s\n", c.name, result.Message)
		if i == 0 {
			c.soak()
		}
		for _, release := range result.Releases {
			if health, err := c.Health(ctx, release.ID); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			} else if health.Status != deploy.Healthy {
				return fmt.Errorf("%s: release %s is %s: %s", c.name, release.ID, health.Status, health)
			}
		}
	}
	return nil
}

func shop(workload *chart.Chart, appImage string) (*stack.Stack, error) {
	release := func(name, image string) deploy.Release {
		return deploy.Release{Name: name, Namespace: "shop", Source: render.Source(workload, values.Set("image="+image))}
	}
	return stack.New(
		stack.Release{Release: release("db", "db:16")},
		stack.Release{Release: release("app", appImage), Needs: []string{"db"}},
	)
}

func run(ctx context.Context, out io.Writer) error {
	workload, err := source.LoadFS(ctx, files, "chart", source.Options{})
	if err != nil {
		return err
	}
	fleet := []cluster{inMemory("canary"), inMemory("europe"), inMemory("asia")}
	for _, image := range []string{"app:1", leakyImage} {
		fmt.Fprintln(out, "Rolling out", image)
		s, err := shop(workload, image)
		if err != nil {
			return err
		}
		if err := rollOut(ctx, s, fleet, out); err != nil {
			fmt.Fprintln(out, "  stopped at", err)
		}
	}
	return nil
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "canary:", err)
		os.Exit(1)
	}
}
