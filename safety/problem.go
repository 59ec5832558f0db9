package safety

// A ProblemReason says what kind of [Problem] it is. Later releases may add more.
type ProblemReason string

// The reasons. Only [ProblemKindNotServed] is expected to go away by itself.
const (
	// ProblemKindNotServed means that the cluster does not serve the object's kind in
	// its version, as when its CRD has not been installed yet.
	ProblemKindNotServed ProblemReason = "KindNotServed"
	// ProblemNamespaceMissing means that a namespace neither exists nor is planned.
	ProblemNamespaceMissing ProblemReason = "NamespaceMissing"
	// ProblemOwnership means that the object belongs to another release, or to none.
	ProblemOwnership ProblemReason = "Ownership"
	// ProblemImmutable means that a field cannot be changed in place.
	ProblemImmutable ProblemReason = "Immutable"
	// ProblemStoredVersion means that a CRD would lose a version in which objects are stored.
	ProblemStoredVersion ProblemReason = "StoredVersion"
	// ProblemInvalid means that the object is malformed, or rendered twice.
	ProblemInvalid ProblemReason = "Invalid"
	// ProblemForbidden means that the caller's rights, or admission control, do not allow the write.
	ProblemForbidden ProblemReason = "Forbidden"
	// ProblemQuota means that a ResourceQuota has no room for the object.
	ProblemQuota ProblemReason = "Quota"
	// ProblemTooLarge means that the object, or the release's record, does not fit.
	ProblemTooLarge ProblemReason = "TooLarge"
	// ProblemDenied means that one of the caller's guards forbids the plan.
	ProblemDenied ProblemReason = "Denied"
	// ProblemStale means that the plan is not the one that was reviewed.
	ProblemStale ProblemReason = "Stale"
)
