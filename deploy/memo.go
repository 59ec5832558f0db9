package deploy

import (
	"bytes"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/safehelm/safehelm/deploy/internal/state"
)

// A memo caches what the last call learnt about a release. It only saves work or
// waiting: each part is used only while what it was derived from is unchanged.
// Calls share the data that it points to, so they replace its parts and never
// modify them.
type memo struct {
	// stored is the state as the store holds it, and state the same decoded.
	stored []byte
	state  *state.State
	// chart is the chart of the record with UID chartRecord, for a state that does not
	// name its chart.
	chart        state.ChartInfo
	chartRecord  types.UID
	drift        driftFindings
	health       lastHealth
	explanations explanations
	lists        listHints
	crds         awaitedCRDs
	// lock and pending measure the age of another writer's lock, and of Helm's pending revision.
	lock, pending firstSeen
	// lastHolder is the holder ID of this Deployer's last lock. That call has
	// returned, so the lock is dead.
	lastHolder string
	// refusal is the answer to the last input, if that was held or refused.
	refusal *refusal
}

// chartOf returns the chart of the latest revision, or zero if that is not known.
func (m *memo) chartOf(s *state.State) ChartInfo {
	if s.Op.ChartInfo.Name == "" && m.chartRecord == s.Op.UID {
		return ChartInfo(m.chart)
	}
	return ChartInfo(s.Op.ChartInfo)
}

// has reports whether the memo's state is the one in blob.
func (m *memo) has(blob Blob) bool { return m.state != nil && bytes.Equal(blob.Data, m.stored) }

// memos keeps the memos of the most recently used releases.
// Refusals are kept apart, because one can hold all of a release's objects.
type memos struct {
	cache    *lru.Cache
	refusals *sizedCache[Location, *refusal]
}

func newMemos(maxCount int) memos {
	return memos{cache: lru.New(maxCount), refusals: newSizedCache[Location, *refusal](maxCount, maxRefusalsSize)}
}

func (m memos) get(at Location) memo {
	value, _ := m.cache.Get(at)
	found, _ := value.(memo)
	found.refusal = m.refusals.get(at)
	return found
}

// put remembers a memo, or forgets the release if the memo is empty.
func (m memos) put(at Location, value memo) {
	if value.refusal == nil {
		m.refusals.remove(at)
	} else {
		m.refusals.put(at, value.refusal, value.refusal.size)
		value.refusal = nil
	}
	if value.state == nil && value.drift.byObject == nil && value.pending.at.IsZero() && value.lastHolder == "" {
		m.cache.Remove(at)
	} else {
		m.cache.Add(at, value)
	}
}
