package preflight

import (
	"encoding/json"

	"github.com/safehelm/safehelm/safety"
)

// Copy returns a plan as it would be read back from a file.
func Copy(plan *safety.Plan) *safety.Plan {
	data, _ := json.Marshal(plan) // a plan is all JSON data
	copied := new(safety.Plan)
	_ = json.Unmarshal(data, copied)
	return copied
}
