// Pull runs both halves of pull mode, on a cluster in memory. A hub renders and
// seals a release, and an agent applies it. Then everything that could make the
// agent wipe the release goes wrong in turn.
//
//	go run ./examples/pull
//
// The halves to copy are hub.go and agent.go.
package main

import (
	"context"
	"embed"
	"fmt"
	"io"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/render/source"
)

//go:embed all:chart
var files embed.FS

var (
	id         = deploy.ID{Name: "certs", Namespace: "pki"}
	deployment = deploytest.Ref("apps/v1", "Deployment", id.Namespace, id.Name)
)

func main() {
	if err := run(context.Background(), deploytest.NewCluster(deploytest.Options{}), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "pull:", err)
		os.Exit(1)
	}
}

// A scene is something that happens before the agent's next turn.
type scene struct {
	title string
	play  func() error
}

func story(ctx context.Context, h *hub, cluster *deploytest.Cluster) []scene {
	publish := func(values string) func() error {
		return func() error { return h.publish(ctx, values) }
	}
	return []scene{
		{"The hub publishes good values.", publish("replicaCount: 2")},
		{"The wipe: replicaCount is indented under metrics.", publish("metrics:\n  enabled: true\n  replicaCount: 3")},
		{"The values are valid, and render nothing.", publish("enabled: false")},
		{"The bundle is cut short on its way.", func() error {
			h.box.bundle = h.box.bundle[:len(h.box.bundle)/2]
			return nil
		}},
		{"The bundle is lost, and someone deletes the Deployment.", func() error {
			h.box.bundle = nil
			return cluster.Remove(deployment)
		}},
		{"The values are put right.", publish("metrics:\n  enabled: true\nreplicaCount: 3")},
		{"The hub orders the removal.", h.remove},
	}
}

func run(ctx context.Context, cluster *deploytest.Cluster, out io.Writer) error {
	certs, err := source.LoadFS(ctx, files, "chart", source.Options{})
	if err != nil {
		return err
	}
	box := new(mailbox)
	h := &hub{id: id, chart: certs, box: box}
	a := &agent{id: id, box: box, deployer: deploy.New(cluster, helmstore.New(cluster), deploy.Options{Clock: cluster})}
	if _, err := a.sync(ctx); err != nil { // the first report tells the hub what to render for
		return err
	}
	for _, s := range story(ctx, h, cluster) {
		fmt.Fprintln(out, s.title)
		if err := s.play(); err != nil {
			fmt.Fprintln(out, "  hub      publishes nothing:", err)
		}
		result, err := a.deployer.Await(ctx, a.sync)
		if err != nil {
			fmt.Fprintln(out, "  agent    refuses:", strings.TrimPrefix(err.Error(), "release "+id.String()+": "))
		}
		for _, d := range result.Drift {
			fmt.Fprintln(out, "  agent    finds drift:", d)
		}
		if live := cluster.Object(deployment); live != nil {
			replicas, _, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
			fmt.Fprintf(out, "  cluster  runs revision %d, with %d replicas\n", result.Revision, replicas)
		} else {
			fmt.Fprintln(out, "  cluster  runs nothing")
		}
	}
	return nil
}
