package safety

import (
	"maps"
	"slices"
)

// DeepCopyInto copies p into out, for generated code.
func (p *Policy) DeepCopyInto(out *Policy) {
	*out = *p
	p.Default.DeepCopyInto(&out.Default)
	out.Install, out.Upgrade = p.Install.DeepCopy(), p.Upgrade.DeepCopy()
	out.Rollback, out.Uninstall = p.Rollback.DeepCopy(), p.Uninstall.DeepCopy()
	out.Recreate, out.Retain, out.Delete = slices.Clone(p.Recreate), slices.Clone(p.Retain), slices.Clone(p.Delete)
	out.Approvals = slices.Clone(p.Approvals)
	for i := range out.Approvals {
		out.Approvals[i].Deletions = slices.Clone(out.Approvals[i].Deletions)
		out.Approvals[i].Risks = slices.Clone(out.Approvals[i].Risks)
	}
}

// DeepCopy returns a copy that shares nothing with p.
func (p *Policy) DeepCopy() *Policy {
	if p == nil {
		return nil
	}
	out := new(Policy)
	p.DeepCopyInto(out)
	return out
}

// DeepCopyInto copies s into out, for generated code.
func (s *Steps) DeepCopyInto(out *Steps) {
	*out = *s
	out.Labels, out.TestFilters = maps.Clone(s.Labels), slices.Clone(s.TestFilters)
}

// DeepCopy returns a copy that shares nothing with s.
func (s *Steps) DeepCopy() *Steps {
	if s == nil {
		return nil
	}
	out := new(Steps)
	s.DeepCopyInto(out)
	return out
}

// DeepCopyInto copies r into out, for generated code.
func (r *Risk) DeepCopyInto(out *Risk) {
	*out = *r
	out.Causes, out.Signs = slices.Clone(r.Causes), slices.Clone(r.Signs)
}
