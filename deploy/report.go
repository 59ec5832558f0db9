package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// reportVersion is the format of the reports that this build writes and reads.
const reportVersion = 1

// A Report is what an agent tells its hub of one release. Its JSON form is a
// versioned format. It holds no secret, and can be a field of a custom resource:
// decoding does not validate it, so call [Report.Validate].
type Report struct {
	// Version is the format version, which is 1.
	Version   int    `json:"reportVersion"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`

	// KubeVersion and APIVersions are what the hub renders for.
	KubeVersion string   `json:"kubeVersion"`
	APIVersions []string `json:"apiVersions"`
	// Unavailable lists the API groups that did not answer.
	Unavailable []string `json:"unavailable,omitempty"`
	// KubeMinor is the server's own spelling of its minor version, such as "34+".
	KubeMinor string `json:"kubeMinor,omitempty"`
	// ClusterScoped lists the kinds that have no namespace, as "Kind.group".
	ClusterScoped []string `json:"clusterScoped,omitempty"`

	// Revision is the latest revision, and LastGood is the latest one that was
	// deployed. Either may be 0.
	Revision int           `json:"revision"`
	LastGood int           `json:"lastGood,omitempty"`
	Action   safety.Action `json:"action,omitempty"`
	Phase    safety.Phase  `json:"phase,omitempty"`
	// Input is the latest revision's input digest, and Sequence is the sequence of
	// the newest bundle accepted.
	Input    string `json:"input,omitempty"`
	Sequence int64  `json:"sequence,omitempty"`

	// Engine rendered the latest revision, and is empty for Helm 3. The hub renders
	// with the same engine, and keeps any digest that Flux appended to ChartVersion.
	Engine       string `json:"engine,omitempty"`
	ChartVersion string `json:"chartVersion,omitempty"`

	// Error is why the last bundle was refused, or why the release has failed.
	Error string `json:"error,omitempty"`
	// Holds are why the last bundle waits, and Approval is the token that lets it through.
	Holds    []string `json:"holds,omitempty"`
	Approval string   `json:"approval,omitempty"`
	// Risks are the risks of the last call's plan, whether or not it was held.
	Risks []safety.Risk `json:"risks,omitempty"`
}

// Report describes a release and its cluster for a hub. The release need not
// exist. Pass the result of the agent's latest call as last, or the zero Result. A
// refusal is not stored, so the report can learn of it only from last.
func (d *Deployer) Report(ctx context.Context, id ID, last Result) (Report, error) {
	var report Report
	_, err := d.do(ctx, id, func(c *call) error {
		if err := c.load(ctx); err != nil {
			return err
		}
		if err := c.view.refresh(ctx); err != nil {
			return err
		}
		s, served := c.journal.state, c.view.served
		report = Report{
			Version: reportVersion, Name: id.Name, Namespace: id.Namespace,
			KubeVersion: served.Version, APIVersions: slices.Clone(served.APIVersions), Unavailable: slices.Clone(served.Unavailable),
			Revision: s.Op.Revision, LastGood: s.Good, Action: s.Op.Action, Phase: s.Op.Phase, Input: s.Op.Input, Sequence: s.Sequence,
			KubeMinor: served.Minor, Engine: s.Op.Engine, ChartVersion: s.Op.ChartVersion,
		}
		for kind, info := range served.Kinds {
			if !info.Namespaced {
				report.ClusterScoped = append(report.ClusterScoped, kind.String())
			}
		}
		slices.Sort(report.ClusterScoped)
		if s.Op.Phase == safety.Stalled || s.Op.Phase == safety.RolledBack {
			report.Error = s.Op.Summary()
		}
		return nil
	})
	if err != nil {
		return Report{}, err
	}
	// A release of a stack that waits for another has not been refused.
	if ready := meta.FindStatusCondition(last.Conditions, ConditionReady); ready != nil && ready.Reason != string(last.Phase) && ready.Reason != string(safety.Waiting) {
		report.Error = last.Message
	}
	if last.Plan != nil {
		report.Holds, report.Approval, report.Risks = last.Plan.Holds, last.Plan.Approval, append(report.Risks, last.Plan.Risks...)
	}
	return report, nil
}

// DeepCopyInto copies r into out, for generated code.
func (r *Report) DeepCopyInto(out *Report) {
	*out = *r
	out.Unavailable = slices.Clone(r.Unavailable)
	out.APIVersions, out.ClusterScoped, out.Holds = slices.Clone(r.APIVersions), slices.Clone(r.ClusterScoped), slices.Clone(r.Holds)
	out.Risks = slices.Clone(r.Risks)
	for i := range r.Risks {
		r.Risks[i].DeepCopyInto(&out.Risks[i])
	}
}

// DeepCopy returns a copy that shares nothing with r.
func (r *Report) DeepCopy() *Report {
	if r == nil {
		return nil
	}
	out := new(Report)
	r.DeepCopyInto(out)
	return out
}

// Validate returns [ErrInvalid] for a report that is empty, incomplete or of a
// version that this build does not know. [Pack] calls it; call it yourself before
// you act on a report in any other way.
func (r Report) Validate() error {
	var err error
	switch {
	case r.Version == 0:
		err = errors.New("it has no reportVersion")
	case r.Version != reportVersion:
		err = fmt.Errorf("it is of version %d, and this build reads version %d", r.Version, reportVersion)
	case r.KubeVersion == "" || len(r.APIVersions) == 0:
		err = errors.New("it does not describe a cluster")
	case r.Revision < 0:
		err = errors.New("its revision is negative")
	default:
		err = bundle.ValidateName(r.Name, r.Namespace)
	}
	if err != nil {
		return errkind.Errorf(ErrInvalid, "invalid report: %w", err)
	}
	return nil
}
