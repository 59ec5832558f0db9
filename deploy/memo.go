package deploy

import (
	"container/list"
	"sync"

	"github.com/safehelm/safehelm/render/bundle"
)

// A memo is what the last call learnt of a release. It only saves work: each
// part is used only while what it was derived from is unchanged. It is never
// modified once it is shared.
type memo struct {
	at Location
	// stored is the state as the store holds it, and state the same decoded.
	stored []byte
	state  *state
	// findings are those of the last check for drift, which was made under scope.
	findings map[bundle.Key]finding
	scope    string
}

// memos keeps the most recently used.
type memos struct {
	mu    sync.Mutex
	limit int
	order *list.List // of *memo, the newest first
	index map[Location]*list.Element
}

func newMemos(limit int) *memos {
	return &memos{limit: limit, order: list.New(), index: map[Location]*list.Element{}}
}

func (m *memos) get(at Location) memo {
	m.mu.Lock()
	defer m.mu.Unlock()
	e, ok := m.index[at]
	if !ok {
		return memo{at: at}
	}
	m.order.MoveToFront(e)
	return *e.Value.(*memo)
}

// put remembers a memo, or forgets the release if the memo is empty.
func (m *memos) put(value memo) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.remove(value.at)
	if value.state == nil && value.findings == nil {
		return
	}
	m.index[value.at] = m.order.PushFront(&value)
	if m.order.Len() > m.limit {
		m.remove(m.order.Back().Value.(*memo).at)
	}
}

func (m *memos) remove(at Location) {
	if e, ok := m.index[at]; ok {
		m.order.Remove(e)
		delete(m.index, at)
	}
}
