package bundle

// The names of the engines, as [Request.Engine] and [Content.Engine] hold them.
// An empty name in stored data means Helm3.
const (
	Helm3 = "helm3"
	Helm4 = "helm4"
)
