// Quickstart installs a small chart, and then makes four mistakes that have
// each broken a release elsewhere. It needs nothing but Go:
//
//	go run ./examples/quickstart
//
// With --kubeconfig it uses that cluster instead of one in memory. It works in
// the namespace safehelm-quickstart, and leaves that empty.
package main

import (
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/render/source"
)

//go:embed all:chart
var files embed.FS

const name, namespace = "shop", "safehelm-quickstart"

func main() {
	kubeconfig := flag.String("kubeconfig", "", "use this cluster instead of one in memory")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *kubeconfig, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "quickstart:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, kubeconfig string, out io.Writer) error {
	cluster, err := connect(kubeconfig)
	if err != nil {
		return err
	}
	shop, err := source.LoadFS(ctx, files, "chart", source.Options{})
	if err != nil {
		return err
	}
	t := &tour{
		out: out, chart: shop, cluster: cluster,
		deployer: deploy.New(cluster, helmstore.New(cluster), deploy.Options{}),
	}
	// An interrupted run may have left the release behind.
	if _, err := t.uninstall(ctx); err != nil {
		return err
	}
	for _, stop := range []func(context.Context) error{t.install, t.wipe, t.exclusion, t.global, t.emptied, t.cleanUp} {
		if err := stop(ctx); err != nil {
			_, left := t.uninstall(ctx)
			return errors.Join(err, left)
		}
	}
	return nil
}

func connect(kubeconfig string) (deploy.Cluster, error) {
	if kubeconfig == "" {
		return deploytest.NewCluster(deploytest.Options{}), nil
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	return kube.New(config, kube.Options{})
}
