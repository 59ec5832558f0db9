package schema

import (
	"math"

	"github.com/safehelm/safehelm/internal/valuetree"
)

const maxCount = 1_000_000

// reportCounts refuses a huge number that a template counts up to, for example to list
// one address for each replica. Rendering refuses it too, but cannot name the line.
func (c *check) reportCounts() {
	valuetree.Walk(c.user, "", func(path string, value any) {
		if math.Abs(valuetree.Number(value)) > maxCount && c.keys.Counted(path) {
			f := c.add(path, SeverityError, KindInvalid, "must be between -1000000 and 1000000, because a template counts to it")
			f.Expected = "between -1000000 and 1000000"
		}
	})
}
