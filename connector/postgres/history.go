package postgres

import (
	"sync"
	"time"
)

// A history remembers how tables were, for the changes that arrive after the catalog has moved on.
type history struct {
	mu      sync.Mutex
	resumed *mark   // from the stored offset
	mark    *mark   // the newest
	survey  *survey // the newest
	// earlier holds each table as its last change found it, or else as it was first seen.
	earlier map[uint32]*relation
	// keys holds the key of each table's last change.
	keys map[uint32][]string
	// passedOver holds the tables of which a change was dropped, because the lists did not match.
	passedOver map[uint32]bool
	// outdated says that a change had a hidden column that the mark lacks.
	outdated bool
	// types holds those that the offset stores.
	types map[uint32]storedType

	visibility visibility // guarded by the Source's turn, not by mu
}

func newHistory() *history {
	return &history{earlier: map[uint32]*relation{}, keys: map[uint32][]string{}, passedOver: map[uint32]bool{}, types: map[uint32]storedType{}}
}

func (h *history) latest() *mark {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.mark
}

// publication returns that of the newest survey, or nil. The caller holds the lock.
func (h *history) publication() *publication {
	if h.survey == nil {
		return nil
	}
	return h.survey.publication
}

// knows reports whether a table is captured already.
func (h *history) knows(oid uint32) bool {
	_, known := h.latest().current(oid)
	return known
}

// advance takes in the result of a survey, and forgets the tables of which nothing more can come.
func (h *history) advance(m *mark, v *survey) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.mark, h.survey, h.outdated = m, v, false
	for oid := range m.tables {
		if r := v.relations[oid]; r != nil && h.earlier[oid] == nil && r.attributes != nil {
			h.earlier[oid] = r.alone()
		}
	}
	for oid := range h.earlier {
		if _, marked := m.tables[oid]; !marked && v.relations[oid] == nil && oid < m.newestTable {
			delete(h.earlier, oid)
			delete(h.keys, oid)
		}
	}
	for oid := range h.passedOver {
		if v.relations[oid] == nil && oid < m.newestTable {
			delete(h.passedOver, oid)
		}
	}
}

// surveyLife is far too short for transaction ids to wrap around.
const surveyLife = time.Hour

// lineageAfter returns a captured table and its ancestors from a survey that is newer than
// transaction xid, which spares a backlog the queries for each table. It returns nil without one.
func (h *history) lineageAfter(oid, xid uint32) relations {
	h.mu.Lock()
	defer h.mu.Unlock()
	v := h.survey
	if v == nil || xid == 0 || !precedes(xid, v.horizon) || time.Since(v.taken) > surveyLife || v.relations[oid] == nil || v.relations[oid].attributes == nil {
		return nil
	}
	lineage := relations{}
	for _, r := range v.relations[oid].lineage() {
		lineage[r.oid] = r
	}
	return lineage
}

// takePassedOver reports, once, whether a change of the table was dropped.
func (h *history) takePassedOver(oid uint32) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	passed := h.passedOver[oid]
	delete(h.passedOver, oid)
	return passed
}

// earlierKey returns the key that a table is last known to have had. The caller holds the lock.
func (h *history) earlierKey(oid uint32) (names []string, known bool) {
	if names, known := h.keys[oid]; known {
		return names, true
	}
	if h.resumed != nil {
		if t, marked := h.resumed.tables[oid]; marked {
			return t.key, true
		}
	}
	r := h.earlier[oid]
	return r.columnNames(r.key()), r != nil
}

// wantsSurvey reports whether the mark is outdated, or a change of a captured table was dropped under an earlier name.
func (h *history) wantsSurvey() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for oid := range h.passedOver {
		if t, captured := h.mark.current(oid); captured && t.parent == 0 {
			return true
		}
	}
	return h.outdated
}
