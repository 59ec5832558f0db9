package main

import (
	"context"
	"crypto"
	"encoding/json"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/signature"
	"github.com/safehelm/safehelm/deploy/stack"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
)

// A mailbox is the transport, which is yours to choose: a custom resource, an
// object store, a queue. It must keep bundles private, and prove who wrote a report.
type mailbox struct {
	bundle  []byte // from the hub
	reports []byte // from the agent
}

// A hub has the charts and the values, and cannot reach the cluster.
type hub struct {
	certs, issuers *chart.Chart
	key            crypto.Signer
	box            *mailbox
	sequence       int64
}

// profile is an operator with its CRD, and the resources that need it.
func (h *hub) profile(certsValues string) (*stack.Stack, error) {
	policy := safety.Policy{CreateNamespace: true, Drift: safety.DriftCorrect}
	return stack.New(
		stack.Release{Release: deploy.Release{
			Name: certsID.Name, Namespace: certsID.Namespace, Policy: policy,
			Source: render.Source(h.certs, values.YAML("values.yaml", []byte(certsValues))),
		}},
		stack.Release{Needs: []string{certsID.Name}, Release: deploy.Release{
			Name: issuersID.Name, Namespace: issuersID.Namespace, Policy: policy, Source: render.Source(h.issuers),
		}},
	)
}

// publish renders the stack for the agent's cluster.
func (h *hub) publish(ctx context.Context, certsValues string) error {
	profile, err := h.profile(certsValues)
	if err != nil {
		return err
	}
	reports, err := h.reports()
	if err != nil {
		return err
	}
	h.sequence++
	return h.send(profile.Pack(ctx, stack.PackOptions{Reports: reports, Sequence: h.sequence}))
}

// remove is the only way to have the agent uninstall anything.
func (h *hub) remove() error {
	profile, err := h.profile("")
	if err != nil {
		return err
	}
	h.sequence++
	return h.send(profile.PackRemoval(h.sequence))
}

// send leaves the mailbox alone on an error. To ignore the error would do no
// harm either: there is then no bundle, and nothing else can be signed.
func (h *hub) send(sealed *stack.Bundle, err error) error {
	if err != nil {
		return err
	}
	data, err := signature.Sign(sealed, h.key)
	if err == nil {
		h.box.bundle = data
	}
	return err
}

func (h *hub) reports() (reports []deploy.Report, err error) {
	err = json.Unmarshal(h.box.reports, &reports)
	return reports, err
}
