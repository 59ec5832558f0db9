package schema

import (
	"math"
	"strconv"

	"github.com/safehelm/safehelm/internal/valuetree"
)

const maxCount = 1_000_000

// reportCounts refuses a huge number that a template counts up to, as with one
// address for each replica. Helm's engine cannot be stopped, and would take the
// whole process down with all its other releases.
func (c *check) reportCounts() {
	valuetree.Walk(c.user, "", func(path string, value any) {
		if math.Abs(number(value)) > maxCount && c.keys.Counted(path) {
			f := c.add(path, SeverityError, KindInvalid, "must be between -1000000 and 1000000, because a template counts to it")
			f.Expected = "between -1000000 and 1000000"
		}
	})
}

// number is what a template's "int" makes of value.
func number(value any) float64 {
	switch v := value.(type) {
	case float64:
		return v
	case int64:
		return float64(v)
	case string:
		n, _ := strconv.ParseInt(v, 10, 64)
		return float64(n)
	}
	return 0
}
