package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
	"github.com/safehelm/safehelm/schema"
)

// A tour prints only what the library and the cluster tell it.
type tour struct {
	out      io.Writer
	chart    *chart.Chart
	cluster  deploy.Cluster
	deployer *deploy.Deployer
}

var (
	deployment = deploytest.Ref("apps/v1", "Deployment", namespace, name)
	routes     = deploytest.Ref("v1", "ConfigMap", namespace, name+"-routes")
	newImage   = values.SetString("tag=3.10")
)

// apply is all that an operator needs: a chart, values, and what to leave alone.
func (t *tour) apply(ctx context.Context, layers ...values.Layer) (deploy.Result, error) {
	label := render.Labels(map[string]string{"team": "checkout"})
	return t.deployer.Apply(ctx, deploy.Release{
		Name: name, Namespace: namespace,
		Source:     render.SourceWith(t.chart, render.Options{Steps: []render.Step{label}}, layers...),
		Exclusions: []drift.Exclusion{{Target: drift.Target{Kind: "Deployment"}, Paths: []string{"/spec/replicas"}}},
		Policy: safety.Policy{
			CreateNamespace: true,
			Drift:           safety.DriftCorrect,
			Default:         safety.Steps{NoWait: true}, // so that a cluster with no node will do
		},
	})
}

func (t *tour) install(ctx context.Context) error {
	result, err := t.apply(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintln(t.out, result.Plan.Summary())
	return t.showCluster(ctx)
}

func (t *tour) wipe(ctx context.Context) error {
	fmt.Fprintln(t.out, "\n1. The wipe: replicaCount is indented under metrics by mistake.")
	if err := t.refuse(ctx, values.YAML("prod.yaml", []byte("metrics:\n  enabled: true\n  replicaCount: 2\n"))); err != nil {
		return err
	}
	return t.showCluster(ctx)
}

func (t *tour) exclusion(ctx context.Context) error {
	fmt.Fprintln(t.out, "\n2. The exclusion: /spec/replicas is excluded. An autoscaler sets it to 5.")
	if err := t.meddle(ctx, "autoscaler", `{"spec": {"replicas": 5}}`); err != nil {
		return err
	}
	result, err := t.apply(ctx, newImage)
	if err != nil {
		return err
	}
	t.say("upgrade", "to a new image: %s", result.Message)
	if err := t.showCluster(ctx); err != nil {
		return err
	}

	fmt.Fprintln(t.out, "   Then someone changes the image by hand.")
	const edit = `{"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "registry.k8s.io/pause:3.1",
		"volumeMounts": [{"name": "data", "mountPath": "/data"}]}]}}}}`
	if err := t.meddle(ctx, "kubectl-edit", edit); err != nil {
		return err
	}
	if result, err = t.apply(ctx, newImage); err != nil {
		return err
	}
	for _, d := range result.Drift {
		for _, change := range d.Diff {
			t.say("drift", "%s, by %s", change.Path, change.Manager)
		}
	}
	return t.showCluster(ctx)
}

func (t *tour) global(ctx context.Context) error {
	fmt.Fprintln(t.out, "\n3. The global: --set global.cluster=eu-1, which no schema here declares.")
	global := values.Set("global.cluster=eu-1")
	result, err := t.apply(ctx, newImage, global)
	if err != nil {
		return err
	}
	t.say("upgrade", "%s", result.Message)
	live, err := t.cluster.Get(ctx, routes)
	if err != nil {
		return err
	}
	seen, _, _ := unstructured.NestedString(live.Object, "data", "cluster")
	t.say("cluster", "the subchart's ConfigMap has cluster: %q", seen)

	fmt.Fprintln(t.out, "   The subchart's schema still catches a typo.")
	return t.refuse(ctx, newImage, global, values.Set("routes.prefx=/shop"))
}

func (t *tour) emptied(ctx context.Context) error {
	fmt.Fprintln(t.out, "\n4. The emptied file: prod.yaml puts the data on a volume claim.")
	result, err := t.apply(ctx, values.YAML("prod.yaml", []byte("tag: \"3.10\"\ndataClaim: orders\n")))
	if err != nil {
		return err
	}
	t.say("upgrade", "%s", result.Message)

	fmt.Fprintln(t.out, "   Then a script truncates it. Empty values are valid, and delete no object.")
	result, err = t.apply(ctx, values.YAML("prod.yaml", nil))
	if !errors.Is(err, deploy.ErrHeld) {
		return errors.Join(errors.New("the empty file was not held"), err)
	}
	for _, risk := range result.Plan.Risks {
		t.say("held", "%s", risk.Message)
		for _, cause := range risk.Causes {
			t.say("because", "%s", cause.Message)
		}
	}
	return t.showCluster(ctx)
}

func (t *tour) cleanUp(ctx context.Context) error {
	result, err := t.uninstall(ctx)
	if err == nil {
		fmt.Fprintf(t.out, "\n%s\n", result.Plan.Summary())
	}
	return err
}

func (t *tour) uninstall(ctx context.Context) (deploy.Result, error) {
	return t.deployer.Await(ctx, func(ctx context.Context) (deploy.Result, error) {
		return t.deployer.Uninstall(ctx, deploy.ID{Name: name, Namespace: namespace}, deploy.UninstallOptions{})
	})
}

// refuse applies bad values, and shows why they got nowhere.
func (t *tour) refuse(ctx context.Context, layers ...values.Layer) error {
	_, err := t.apply(ctx, layers...)
	if err == nil {
		return errors.New("bad values were deployed")
	}
	if e, ok := errors.AsType[*deploy.Error](err); !ok || e.Written || !errors.Is(err, deploy.ErrInvalid) {
		return err
	}
	for _, f := range schema.FindingsOf(err) {
		if f.Severity == schema.SeverityError {
			t.say("refused", "%s", f)
		}
	}
	return nil
}

// meddle changes the Deployment as someone else.
func (t *tour) meddle(ctx context.Context, who, patch string) error {
	_, err := t.cluster.Patch(ctx, deployment, []byte(patch), deploy.WriteOptions{Manager: who})
	return err
}

func (t *tour) showCluster(ctx context.Context) error {
	status, err := t.deployer.Get(ctx, deploy.ID{Name: name, Namespace: namespace})
	if err != nil {
		return err
	}
	for _, ref := range status.Inventory {
		if _, err := t.cluster.Get(ctx, ref); err != nil {
			return err
		}
	}
	live, err := t.cluster.Get(ctx, deployment)
	if err != nil {
		return err
	}
	replicas, _, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	containers, _, _ := unstructured.NestedSlice(live.Object, "spec", "template", "spec", "containers")
	app, _ := containers[0].(map[string]any)
	t.say("cluster", "revision %d, %d objects, replicas: %d, image: %s", status.Record.Number, len(status.Inventory), replicas, app["image"])
	return nil
}

func (t *tour) say(label, format string, args ...any) {
	fmt.Fprintf(t.out, "   %-8s %s\n", label, fmt.Sprintf(format, args...))
}
