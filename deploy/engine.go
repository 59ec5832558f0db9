package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/render/bundle"
)

// renderedOf returns the engine and chart of a record. Only Helm 4 stores an apply method.
func renderedOf(record *Record) state.Rendered {
	rendered := state.Rendered{ChartVersion: record.Chart.Version, ChartInfo: state.InfoOf(record.Chart)}
	if record.ApplyMethod != "" {
		rendered.Engine = bundle.Helm4
	}
	return rendered
}

// engineOf returns the engine that rendered a record's manifest. A rollback
// renders nothing, but each Helm marks the rollback's record as its own. So the
// engine is that of the restored revision, if that can still be read.
func (h *history) engineOf(ctx context.Context, record *Record) (string, error) {
	target := record.RollbackRevision
	if target == 0 {
		_, _ = fmt.Sscanf(record.Description, "Rollback to %d", &target) // Helm 3 says it nowhere else
	}
	if target < record.Number && h.revisions.Index(target) >= 0 {
		restored, err := h.record(ctx, target)
		if err == nil && restored.Manifest == record.Manifest {
			return h.engineOf(ctx, restored)
		} else if err != nil && !errors.Is(err, ErrUnreadable) {
			return "", err
		}
	}
	return renderedOf(record).Engine, nil
}

// applyMethodOf marks a record of Helm 4's engine as Helm 4 marks its own.
func applyMethodOf(content bundle.Content) string {
	if content.Engine == bundle.Helm4 {
		return "ssa"
	}
	return ""
}

// engineHolds returns a reason to hold the plan if the release's own engine was
// not supplied. There is none if the engine that was used reproduces the latest
// revision.
func (p *planner) engineHolds(ctx context.Context, s *state.State, input bundle.Input, content bundle.Content) ([]string, error) {
	if !decide.IsFallbackEngine(s, content.Engine, content.EngineChosen) {
		return nil, nil
	}
	record, err := p.history.record(ctx, s.Op.Revision)
	if err != nil {
		return nil, err
	}
	docs := desired.Documents{Manifest: content.Manifest, Hooks: content.Hooks}
	if input.Tracer != nil {
		all, err := input.Tracer.RenderWith(ctx, p.renderer.environmentOf(record, s), record.Values)
		if err != nil && !errors.Is(err, bundle.ErrInvalid) {
			return nil, sourceError(err)
		} else if err == nil {
			docs = desired.Documents{Manifest: slices.DeleteFunc(all, isCRDFile)}
		}
	}
	if same, err := p.renderer.sameObjects(ctx, docs, record, content.Unstable); same || err != nil {
		return nil, err
	}
	last, used := s.LastEngine(), cmp.Or(content.Engine, bundle.Helm3)
	return []string{fmt.Sprintf("%[1]s rendered the release, and the output of %[2]s differs; add %[1]s to Options.Engines of package render, or set Options.Engine to change engine on purpose", last, used)}, nil
}

func isCRDFile(doc bundle.Document) bool {
	return strings.Contains(doc.Template, "/crds/") && !strings.Contains(doc.Template, "/templates/")
}
