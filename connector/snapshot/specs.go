package snapshot

import "sync"

// mostDescribed is how many tables share the queries of one call of Describe.
const mostDescribed = 256

// specCache holds the descriptions of the tables that readers will soon start on.
type specCache struct {
	mu    sync.Mutex
	ahead map[uint32]*Spec // nil for a table that is no longer captured
	// singly is set once a locked table has held up the description of others.
	singly bool
}

// currentSpec describes a table, or returns nil if it is no longer captured.
func (r *Round) currentSpec(w *work) (*Spec, error) {
	c := &r.specs
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		if spec, described := c.ahead[w.OID]; described {
			delete(c.ahead, w.OID)
			return spec, nil
		}
		oids := []uint32{w.OID}
		if !c.singly {
			oids = r.queue.upcoming(w, mostDescribed)
		}
		specs, err := r.Describe(oids)
		if len(oids) > 1 && hasCode(err, lockNotAvailable) {
			c.singly = true
			continue
		} else if err != nil {
			return nil, err
		}
		c.ahead = make(map[uint32]*Spec, len(oids))
		for _, oid := range oids {
			c.ahead[oid] = specs[oid]
		}
	}
}
