package state

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strconv"
	"strings"
)

// receiptLabel keeps a copy of the [Receipt] on the release's latest record, so
// that it outlasts the state. Helm carries labels on to its own revisions.
const receiptLabel = "safehelm/receipt"

// short returns Delivered in a form that fits in a label.
func (r Receipt) short() string {
	if r.Delivered == Removal || strings.HasPrefix(r.Delivered, shortPrefix) {
		return r.Delivered
	}
	return fmt.Sprintf("%s%.12x", shortPrefix, sha256.Sum256([]byte(r.Delivered)))
}

const shortPrefix = "input."

// Same reports whether two receipts are of one bundle. Either may have come from a label.
func (r Receipt) Same(other Receipt) bool {
	return r.Sequence == other.Sequence && r.short() == other.short()
}

// Label returns a record's labels with the receipt among them, if there is one.
func (r Receipt) Label(labels map[string]string) map[string]string {
	if r.Sequence == 0 {
		return labels
	}
	all := map[string]string{}
	maps.Copy(all, labels)
	all[receiptLabel] = fmt.Sprintf("%d-%s", r.Sequence, r.short())
	return all
}

// ReceiptIn returns the receipt among a record's labels, or the zero one.
func ReceiptIn(labels map[string]string) Receipt {
	number, delivered, _ := strings.Cut(labels[receiptLabel], "-")
	sequence, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return Receipt{}
	}
	return Receipt{Sequence: sequence, Delivered: delivered}
}

// MergeReceipt replaces the state's receipt with one from a record, if that is newer.
func (s *State) MergeReceipt(r Receipt) {
	if r.Sequence > s.Sequence {
		s.Receipt = r
	}
}

// ReceiptUnrecorded reports whether the latest record lacks the state's receipt.
func (s *State) ReceiptUnrecorded() bool { return s.Op.Recorded < s.Sequence }
