package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/deploy/kube"
)

// A connection holds the flags that say where a release is and how long to wait for it.
type connection struct {
	kubeconfig, kubeContext, namespace string
	timeout, lockTTL, takeOverAfter    time.Duration
}

func (c *connection) bind(root *cobra.Command) {
	f := root.PersistentFlags()
	f.StringVar(&c.kubeconfig, "kubeconfig", "", "path of the kubeconfig (default $KUBECONFIG, then ~/.kube/config)")
	f.StringVar(&c.kubeContext, "kube-context", "", "kubeconfig context to use")
	f.StringVarP(&c.namespace, "namespace", "n", "", "the release's namespace (default the context's)")
	c.timeout = 5 * time.Minute
	f.Var((*positive)(&c.timeout), "timeout", "time to wait for a held lock, for each hook, and for the rollout")
	f.Var((*positive)(&c.lockTTL), "lock-ttl", "how long the release stays locked if this process is killed (default 30s)")
	f.Var((*positive)(&c.takeOverAfter), "take-over-after", "age at which a revision that Helm left pending is taken over (default --lock-ttl if given, else 10m)")
}

func (c *connection) config() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = c.kubeconfig, nil
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: c.kubeContext})
}

func (c *connection) id(name string) deploy.ID {
	if c.namespace == "" {
		// Rendering needs no kubeconfig, and connecting reports a bad one.
		fromContext, _, _ := c.config().Namespace()
		c.namespace = cmp.Or(fromContext, "default")
	}
	return deploy.ID{Name: name, Namespace: c.namespace}
}

func (a *app) connect() (*deploy.Deployer, error) {
	config, err := a.config().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: pass --kubeconfig or set KUBECONFIG")
	} else if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	cluster, err := kube.New(config, kube.Options{
		Warn: func(_ context.Context, _ deploy.Ref, message string) { a.warn(message) },
	})
	if err != nil {
		return nil, err
	}
	store := helmstore.New(cluster)
	switch driver := os.Getenv("HELM_DRIVER"); driver {
	case "", "secret", "secrets":
	case "configmap", "configmaps":
		store = helmstore.NewConfigMaps(cluster)
	default:
		return nil, badInput{fmt.Errorf("HELM_DRIVER is %q; it must be secret or configmap", driver)}
	}
	host, _ := os.Hostname() // it only helps to find who holds a lock
	return deploy.New(cluster, store, deploy.Options{
		Identity: fmt.Sprintf("process %d on %s", os.Getpid(), host),
		Observer: a.observe, LockTTL: cmp.Or(a.lockTTL, 30*time.Second), TakeOverAfter: cmp.Or(a.takeOverAfter, a.lockTTL),
	}), nil
}

// A step is one call that does not wait, such as [deploy.Deployer.Reconcile].
type step func(context.Context, *deploy.Deployer) (deploy.Result, error)

// await repeats a step until the release is at rest, or until the step has met
// nothing but a held lock or other errors for --timeout. The policy bounds the
// rest: a deadline on the whole would cut short the rollback of a timed-out upgrade.
func (a *app) await(ctx context.Context, call step) (deploy.Result, error) {
	deployer, err := a.connect()
	if err != nil {
		return deploy.Result{Message: err.Error()}, err
	}
	deadline, stuck := time.Now().Add(a.timeout), false
	return deployer.Await(ctx, func(ctx context.Context) (deploy.Result, error) {
		result, err := call(ctx, deployer)
		if err == nil {
			deadline, stuck = time.Now().Add(a.timeout+result.RequeueAfter), false
			return result, nil
		}
		if e, ok := errors.AsType[*deploy.Error](err); ok && time.Now().After(deadline) {
			e.Retryable = false // or Await would go on waiting for a server that is down
		}
		result.RequeueAfter = max(min(result.RequeueAfter, time.Until(deadline)), 0)
		if result.RequeueAfter > 0 && !stuck && ctx.Err() == nil {
			a.logf("  waiting: %s", nameFlags(result.Message))
			stuck = true
		}
		return result, err
	})
}

// positive is a duration flag that refuses zero, which the library would read as its default.
type positive time.Duration

func (p *positive) Type() string { return "duration" }

func (p *positive) String() string {
	if *p == 0 {
		return ""
	}
	return time.Duration(*p).String()
}

func (p *positive) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err == nil && d <= 0 {
		return errors.New("it must be more than zero")
	}
	*p = positive(d)
	return err
}
