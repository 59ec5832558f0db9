// Command operator deploys a Helm chart for each ChartRelease resource. It is a
// complete controller-runtime operator, and docs/operator.md is its manual.
// Start reading at reconciler.go.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/clustervalues"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/examples/operator/api"
	"github.com/safehelm/safehelm/render/source"
)

// operatorName owns the releases. All shards share it, so that a release can move between them.
const operatorName = "safehelm-operator"

type settings struct {
	shard, leaseNamespace        string
	metricsAddress, probeAddress string
	lease, interval              time.Duration
	workers                      int
	chartHosts                   []string
}

func main() {
	var s settings
	flag.StringVar(&s.shard, "shard", "", "look after the resources whose label "+api.ShardLabel+" has this value (default: those with no such label)")
	flag.StringVar(&s.leaseNamespace, "lease-namespace", "safehelm-system", "where the leader's Lease is")
	flag.DurationVar(&s.lease, "lease", 15*time.Second, "how long after its death a leader is replaced")
	flag.DurationVar(&s.interval, "interval", 5*time.Minute, "how often to look for a new chart, and for drift that no watch has shown")
	flag.IntVar(&s.workers, "workers", 8, "how many releases to reconcile at once")
	flag.StringVar(&s.metricsAddress, "metrics-address", "127.0.0.1:8080", `where to serve /metrics, or "0" for nowhere`)
	flag.StringVar(&s.probeAddress, "probe-address", "127.0.0.1:8081", `where to serve /healthz and /readyz, or "0" for nowhere`)
	flag.Func("chart-host", "a `host[:port]` that may serve charts; repeat it for more (default: any)", func(host string) error {
		if host == "" || strings.Contains(host, "/") {
			return errors.New("give only a host and port, as in ghcr.io")
		}
		s.chartHosts = append(s.chartHosts, host)
		return nil
	})
	flag.Parse()

	logger := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	log.SetLogger(logr.FromSlogHandler(logger.Handler()))
	klog.SetSlogLogger(logger)
	if err := run(signals.SetupSignalHandler(), s, logger); err != nil {
		logger.Error("The operator has stopped", "error", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings, logger *slog.Logger) error {
	if flag.NArg() > 0 { // a flag that follows it, such as -shard, would be ignored
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	opts, err := s.managerOptions()
	if err != nil {
		return err
	}
	restConfig, err := config.GetConfig()
	if err != nil {
		return err
	}
	mgr, err := manager.New(restConfig, opts)
	if err != nil {
		return err
	}
	if err := mgr.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	if err := mgr.AddReadyzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	if err := addController(ctx, mgr, s, logger); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func (s settings) managerOptions() (manager.Options, error) {
	if s.interval <= 0 || s.lease < time.Second || s.workers < 1 {
		return manager.Options{}, fmt.Errorf("-interval and -workers must be positive, and -lease at least %s", time.Second)
	}
	// Each shard has its own leader, and sees only its own resources.
	leaseName, shard := operatorName, "!"+api.ShardLabel
	if s.shard != "" {
		if faults := validation.IsDNS1123Label(s.shard); len(faults) > 0 {
			return manager.Options{}, fmt.Errorf("-shard %q: %s", s.shard, strings.Join(faults, "; "))
		}
		leaseName, shard = operatorName+"-"+s.shard, api.ShardLabel+"="+s.shard
	}
	cacheOpts, err := cacheOptions(shard)
	if err != nil {
		return manager.Options{}, err
	}
	scheme := runtime.NewScheme()
	return manager.Options{
		Scheme: scheme, Cache: cacheOpts,
		// Against a stale status, a change back to it would look like none, and be lost.
		Client:  client.Options{Cache: &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}},
		Metrics: server.Options{BindAddress: s.metricsAddress}, HealthProbeBindAddress: s.probeAddress,
		LeaderElection: true, LeaderElectionID: leaseName, LeaderElectionNamespace: s.leaseNamespace,
		LeaseDuration: &s.lease, RenewDeadline: new(s.lease * 2 / 3), RetryPeriod: new(s.lease / 8),
		LeaderElectionReleaseOnCancel: true,
	}, api.AddToScheme(scheme)
}

// cacheOptions leave managed fields in the cache, because drift is judged by them.
func cacheOptions(shard string) (cache.Options, error) {
	ours, err := labels.Parse(shard)
	if err != nil {
		return cache.Options{}, err
	}
	released, err := labels.Parse(deploy.Selector)
	if err != nil {
		return cache.Options{}, err
	}
	byObject := map[client.Object]cache.ByObject{&api.ChartRelease{}: {Label: ours}}
	for _, k := range wholeKinds {
		byObject[objectOf(k)] = cache.ByObject{Label: labels.Everything(), Transform: dropRecord}
	}
	return cache.Options{DefaultLabelSelector: released, ByObject: byObject, ReaderFailOnMissingInformer: true}, nil
}

func addController(ctx context.Context, mgr manager.Manager, s settings, logger *slog.Logger) error {
	cluster, err := kube.New(mgr.GetConfig(), kube.Options{HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return err
	}
	err = mgr.GetFieldIndexer().IndexField(ctx, &api.ChartRelease{}, referencesIndex, func(obj client.Object) []string {
		return references(obj.(*api.ChartRelease).Spec)
	})
	if err != nil {
		return err
	}
	watcher := &watcher{cache: mgr.GetCache()}
	inputs := &inputs{objects: clustervalues.NewReader(cluster, watcher), charts: new(source.Cache), hosts: s.chartHosts}
	reporter := newReporter(mgr.GetClient(), mgr.GetEventRecorder(operatorName), metrics.Registry)
	deployer := deploy.New(cluster, helmstore.New(cluster), deploy.Options{
		Cache: watcher, Observer: reporter.observe, Logger: logger, Owner: operatorName,
		// The locks of a leader that dies expire about when its successor is elected.
		LockTTL: s.lease,
	})
	// The status is ours, so a change to it is no news.
	edited := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	return builder.ControllerManagedBy(mgr).
		For(&api.ChartRelease{}, builder.WithPredicates(edited)).
		Watches(&api.ChartRelease{}, handler.EnqueueRequestsFromMapFunc(watcher.dependents)).
		WatchesRawSource(watcher).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: s.workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, s.interval),
		}).
		Complete(&reconciler{
			client: mgr.GetClient(), deployer: deployer, reporter: reporter,
			source: inputs.source, watch: watcher.watch, interval: s.interval,
		})
}
