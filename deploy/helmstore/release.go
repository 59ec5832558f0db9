package helmstore

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

// errNotRelease stands in for the decoder's errors, which can quote values.
var errNotRelease = errors.New("it does not hold a Helm release")

// helmRelease is Helm's record with the chart reduced to what the Helm command
// lines read of it, which also spares decoding the templates that Helm stores.
type helmRelease struct {
	release.Release
	Chart       helmChart `json:"chart"`
	Info        *helmInfo `json:"info"`
	ApplyMethod string    `json:"apply_method,omitempty"` // Helm 4's
}

type helmInfo struct {
	release.Info
	RollbackRevision int `json:"rollback_revision,omitempty"` // Helm 4's
}

type helmChart struct {
	Metadata json.RawMessage `json:"metadata"`
	Values   map[string]any  `json:"values"`
}

func encode(r *deploy.Record) ([]byte, error) {
	metadata, err := encodeMetadata(r.Chart)
	if err != nil {
		return nil, err
	}
	rel := helmRelease{
		Release: release.Release{
			Name: r.Location.Name, Namespace: r.Namespace, Version: r.Number,
			Config: r.Values, Manifest: r.Manifest,
		},
		Info: &helmInfo{
			Info: release.Info{
				FirstDeployed: helmtime.Time{Time: r.FirstDeployed},
				LastDeployed:  helmtime.Time{Time: r.LastDeployed},
				Deleted:       helmtime.Time{Time: r.Deleted},
				Description:   r.Description, Status: release.Status(r.Status), Notes: r.Notes,
			},
			RollbackRevision: r.RollbackRevision,
		},
		ApplyMethod: r.ApplyMethod,
		Chart:       helmChart{Metadata: metadata, Values: r.Chart.Defaults},
	}
	for _, h := range r.Hooks {
		rel.Hooks = append(rel.Hooks, &release.Hook{
			Name: h.Name, Kind: h.Kind, Path: h.Template, Manifest: h.YAML, Weight: h.Weight,
			Events:            convert[release.HookEvent](h.Events),
			DeletePolicies:    convert[release.HookDeletePolicy](h.DeletePolicies),
			OutputLogPolicies: convert[release.HookOutputLogPolicy](h.LogPolicies),
			LastRun: release.HookExecution{
				Phase:       release.HookPhase(h.LastRun.Phase),
				StartedAt:   helmtime.Time{Time: h.LastRun.Started},
				CompletedAt: helmtime.Time{Time: h.LastRun.Completed},
			},
		})
	}
	return json.Marshal(rel)
}

// encodeMetadata returns metadata that Helm can decode and that agrees with
// the chart's name and versions. Where it already is that, it is kept whole.
func encodeMetadata(c bundle.Chart) (json.RawMessage, error) {
	var m chart.Metadata
	if len(c.Metadata) > 0 {
		if err := json.Unmarshal(c.Metadata, &m); err != nil {
			return nil, fmt.Errorf("the chart's metadata is not a Chart.yaml: %w", err)
		}
		if m.Name != "" && m.Name == c.Name && m.Version == c.Version && m.AppVersion == c.AppVersion {
			return c.Metadata, nil
		}
	}
	m.Name, m.Version, m.AppVersion = c.Name, c.Version, c.AppVersion
	return json.Marshal(m)
}

func decode(document []byte) (*deploy.Record, error) {
	var rel helmRelease
	var m chart.Metadata
	if json.Unmarshal(document, &rel) != nil || rel.Info == nil ||
		len(rel.Chart.Metadata) > 0 && json.Unmarshal(rel.Chart.Metadata, &m) != nil {
		return nil, errNotRelease
	}
	r := &deploy.Record{
		Revision: deploy.Revision{
			Location: deploy.Location{Name: rel.Name}, Number: rel.Version, Status: deploy.RecordStatus(rel.Info.Status),
		},
		Namespace: rel.Namespace, Description: rel.Info.Description, Notes: rel.Info.Notes,
		FirstDeployed: rel.Info.FirstDeployed.Time, LastDeployed: rel.Info.LastDeployed.Time, Deleted: rel.Info.Deleted.Time,
		Chart: bundle.Chart{
			Name: m.Name, Version: m.Version, AppVersion: m.AppVersion,
			Metadata: rel.Chart.Metadata, Defaults: rel.Chart.Values,
		},
		Values: rel.Config, Manifest: rel.Manifest,
		ApplyMethod: rel.ApplyMethod, RollbackRevision: rel.Info.RollbackRevision,
	}
	for _, h := range rel.Hooks {
		if h == nil {
			return nil, errNotRelease
		}
		r.Hooks = append(r.Hooks, deploy.RecordHook{
			Hook: bundle.Hook{
				Document: bundle.Document{Template: h.Path, YAML: h.Manifest},
				Kind:     h.Kind, Name: h.Name, Weight: h.Weight,
				Events:         convert[bundle.HookEvent](h.Events),
				DeletePolicies: convert[bundle.HookPolicy](h.DeletePolicies),
				LogPolicies:    convert[bundle.HookPolicy](h.OutputLogPolicies),
			},
			LastRun: deploy.HookRun{
				Phase: deploy.HookPhase(h.LastRun.Phase), Started: h.LastRun.StartedAt.Time, Completed: h.LastRun.CompletedAt.Time,
			},
		})
	}
	return r, nil
}

func convert[To, From ~string](from []From) []To {
	var to []To
	for _, s := range from {
		to = append(to, To(s))
	}
	return to
}

// A keyTree names keys of a JSON object. A key with no subtree is meant whole.
type keyTree map[string]keyTree

// modelled returns the keys of Helm's record that a [deploy.Record] stands for.
// Helm 4's are left out: they are fixed when a record is created.
func modelled() keyTree {
	return keyTree{
		"name": nil, "namespace": nil, "version": nil, "config": nil, "manifest": nil, "hooks": nil,
		"chart": {"metadata": nil, "values": nil},
		"info": {
			"first_deployed": nil, "last_deployed": nil, "deleted": nil,
			"description": nil, "status": nil, "notes": nil,
		},
	}
}

// overlay returns stored with the given keys as fresh has them. The rest, such
// as the chart's templates and Helm 4's apply method, stays.
func overlay(stored, fresh json.RawMessage, keys keyTree) (json.RawMessage, error) {
	if keys == nil || stored == nil {
		return fresh, nil
	}
	var base, top map[string]json.RawMessage
	if err := errors.Join(json.Unmarshal(stored, &base), json.Unmarshal(fresh, &top)); err != nil {
		return nil, err
	}
	changed := false
	for key, value := range base {
		if inner, ok := keys[key]; ok {
			var err error
			if value, err = overlay(value, top[key], inner); err != nil {
				return nil, err
			}
		}
		if !bytes.Equal(value, top[key]) {
			top[key], changed = value, true
		}
	}
	if !changed { // as for a record of ours, and encoding a manifest is slow
		return fresh, nil
	}
	return json.Marshal(top)
}
