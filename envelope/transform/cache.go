package transform

import "github.com/walfeed/walfeed/envelope"

// The caches of a chain have no bounds of their own, since a cached step may hold further caches. They count
// what they keep against one budget, and the chain drops them all together when that is exceeded.

// entryBytes is about what an entry of a cache takes besides the text and the schemas in it.
const entryBytes = 128

// spend counts bytes that are kept for the sake of the record at hand.
func (s *stage) spend(bytes int) { s.budget.Spend(s.lastSeen.shape.Table, bytes) }

// A stepCache holds the steps that were planned for each key. Its zero value is empty.
type stepCache[K comparable] struct{ steps map[K]step }

// of returns the step for key, calling plan the first time.
func (c *stepCache[K]) of(s *stage, key K, plan func() step) step {
	if known, found := c.steps[key]; found {
		return known
	}
	if c.steps == nil {
		c.steps = map[K]step{}
	}
	c.steps[key] = s.counted(plan())
	return c.steps[key]
}

// counted returns a step that counts the shapes that it keeps. What it makes is known only once it has run.
func (s *stage) counted(planned step) step {
	hasRun := false
	return func(r *envelope.Record) error {
		if hasRun {
			return planned(r)
		}
		given := r.Shape
		err := planned(r)
		hasRun = true
		s.spend(given.PlanBytes() + r.Shape.PlanBytes() + len(r.Topic) + len(s.lastSeen.topic))
		return err
	}
}

// A memo remembers what was worked out from bytes of a record. A hit does not allocate. Its zero value is empty.
type memo[V any] struct{ entries map[string]V }

// of returns the value for key, calling compute the first time. Failures are not remembered.
// Only the key is counted here: compute counts what its result takes.
func (m *memo[V]) of(s *stage, key []byte, compute func(key string) (V, error)) (V, error) {
	if value, found := m.entries[string(key)]; found {
		return value, nil
	}
	owned := string(key)
	value, err := compute(owned)
	if err != nil {
		return value, err
	}
	if m.entries == nil {
		m.entries = map[string]V{}
	}
	m.entries[owned] = value
	s.spend(entryBytes + len(key))
	return value, nil
}

// intern turns bytes into a string, allocating each only once.
func (s *stage) intern(b []byte) string {
	text, _ := s.interned.of(s, b, func(key string) (string, error) { return key, nil })
	return text
}
