// Pull runs both halves of pull mode, on a cluster in memory. A hub renders,
// seals and signs a stack of two releases, and an agent applies it. Then
// everything that could make the agent wipe them goes wrong in turn.
//
//	go run ./examples/pull
//
// The halves to copy are hub.go and agent.go.
package main

import (
	"context"
	"crypto/ed25519"
	"embed"
	"errors"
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

//go:embed all:certs all:issuers
var files embed.FS

var (
	certsID, issuersID = deploy.ID{Name: "certs", Namespace: "pki"}, deploy.ID{Name: "issuers", Namespace: "pki"}

	deployment = deploytest.Ref("apps/v1", "Deployment", "pki", "certs")
	issuer     = deploytest.Ref("pki.example/v1", "Issuer", "pki", "internal")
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
	var oldRemoval []byte
	return []scene{
		{"The hub publishes a removal, and then good values.", func() error {
			err := h.remove()
			oldRemoval = h.box.bundle
			return errors.Join(err, h.publish(ctx, "replicaCount: 2"))
		}},
		{"The wipe: replicaCount is indented under metrics.", publish("metrics:\n  enabled: true\n  replicaCount: 3")},
		{"The values are valid, and render nothing.", publish("enabled: false")},
		{"The bundle is cut short on its way.", func() error {
			h.box.bundle = h.box.bundle[:len(h.box.bundle)/2]
			return nil
		}},
		{"Another hub orders a removal.", func() (err error) {
			other := *h
			_, other.key, err = ed25519.GenerateKey(nil)
			return errors.Join(err, other.remove())
		}},
		{"The old removal comes again.", func() error {
			h.box.bundle = oldRemoval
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

func newHub(ctx context.Context) (*hub, error) {
	certs, certsErr := source.LoadFS(ctx, files, "certs", source.Options{})
	issuers, issuersErr := source.LoadFS(ctx, files, "issuers", source.Options{})
	_, key, keyErr := ed25519.GenerateKey(nil)
	return &hub{certs: certs, issuers: issuers, key: key, box: new(mailbox)}, errors.Join(certsErr, issuersErr, keyErr)
}

func newAgent(h *hub, cluster *deploytest.Cluster) *agent {
	deployer := deploy.New(cluster, helmstore.New(cluster), deploy.Options{Clock: cluster})
	return &agent{ids: []deploy.ID{certsID, issuersID}, hubKey: h.key.Public(), deployer: deployer, box: h.box}
}

func run(ctx context.Context, cluster *deploytest.Cluster, out io.Writer) error {
	h, err := newHub(ctx)
	if err != nil {
		return err
	}
	a := newAgent(h, cluster)
	if _, err := a.sync(ctx); err != nil { // the first reports tell the hub what to render for
		return err
	}
	for _, s := range story(ctx, h, cluster) {
		fmt.Fprintln(out, s.title)
		if err := s.play(); err != nil {
			fmt.Fprintln(out, "  hub      publishes nothing:", err)
		}
		result, err := a.deployer.Await(ctx, a.sync)
		if err != nil {
			fmt.Fprintln(out, "  agent    refuses:", strings.ReplaceAll(err.Error(), "\n", "\n           and "))
		}
		for _, d := range result.Drift {
			fmt.Fprintln(out, "  agent    finds drift:", d)
		}
		var replicas int64
		if live := cluster.Object(deployment); live != nil {
			replicas, _, _ = unstructured.NestedInt64(live.Object, "spec", "replicas")
		}
		fmt.Fprintf(out, "  cluster  replicas: %d, issuer: %t\n", replicas, cluster.Object(issuer) != nil)
	}
	return nil
}
