// This controller deploys a chart for each ConfigMap that has its label.
package main

import (
	"log"
	"log/slog"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/render/chart"
)

func main() {
	ctrllog.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	notes, err := chart.FromDir("chart")
	if err != nil {
		return err
	}
	mgr, err := manager.New(config.GetConfigOrDie(), manager.Options{Metrics: server.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	cluster, err := kube.New(mgr.GetConfig(), kube.Options{})
	if err != nil {
		return err
	}
	deployer := deploy.New(cluster, helmstore.New(cluster), deploy.Options{Logger: slog.Default()})
	r := &reconciler{client: mgr.GetClient(), deployer: deployer, chart: notes}
	if err := builder.ControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Complete(r); err != nil {
		return err
	}
	return mgr.Start(signals.SetupSignalHandler())
}
