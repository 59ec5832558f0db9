package main

import (
	"context"
	"encoding/json"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
)

// A mailbox is the transport, which is yours to choose: a custom resource, an
// object store, a queue. It must prove who wrote to it, and keep bundles private.
type mailbox struct {
	bundle []byte // from the hub
	report []byte // from the agent
}

// A hub has the chart and the values, and cannot reach the cluster.
type hub struct {
	id       deploy.ID
	chart    *chart.Chart
	box      *mailbox
	sequence int64
}

// publish renders the release for the agent's cluster.
func (h *hub) publish(ctx context.Context, valuesYAML string) error {
	report, err := h.report()
	if err != nil {
		return err
	}
	h.sequence++
	return h.send(deploy.Pack(ctx, deploy.Release{
		Name: h.id.Name, Namespace: h.id.Namespace,
		Source: render.Source(h.chart, values.YAML("values.yaml", []byte(valuesYAML))),
		Policy: safety.Policy{CreateNamespace: true, Drift: safety.DriftCorrect},
	}, deploy.PackOptions{Report: &report, Sequence: h.sequence}))
}

// remove is the only way to have the agent uninstall the release.
func (h *hub) remove() error {
	h.sequence++
	return h.send(deploy.PackRemoval(h.id, deploy.RemovalOptions{Sequence: h.sequence}))
}

// send leaves the mailbox alone on an error. To ignore the error would do no
// harm either: there is then no bundle, and nothing else can be marshalled.
func (h *hub) send(sealed *bundle.Bundle, err error) error {
	if err != nil {
		return err
	}
	data, err := sealed.MarshalBinary()
	if err == nil {
		h.box.bundle = data
	}
	return err
}

func (h *hub) report() (report deploy.Report, err error) {
	err = json.Unmarshal(h.box.report, &report)
	return report, err
}
