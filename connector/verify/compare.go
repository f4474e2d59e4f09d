package verify

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
)

// kind is what an entry says of its key.
type kind uint8

const (
	present kind = iota
	deleted
	// later is a change after the position. Those that follow it for the same key are later too.
	later
)

// entry is a row of a table or a record of a topic, reduced to what comparing needs.
type entry struct {
	Topic int // an index into comparison.topics
	Key   string
	Kind  kind
	Table int // an id from comparison.names
	Cells []cell
	// Read numbers the reading of its table that a row is from, and Place says where an event is.
	Read  int
	Place place
	// Incomplete marks an event that says that it lacks a value.
	Incomplete bool
	// ByDebezium marks an event of Debezium's, and AsDebezium holds a row as Debezium would write it.
	ByDebezium bool
	AsDebezium []cell
}

// cell is a column's id and the hash of its value.
type cell struct {
	Name int
	Hash uint64
}

// Hashes with a meaning of their own. A column that an event lacks counts as null.
const (
	nullHash uint64 = iota
	unchangedHash
)

func (e *entry) hash(name int) uint64 {
	if i := slices.IndexFunc(e.Cells, func(c cell) bool { return c.Name == name }); i >= 0 {
		return e.Cells[i].Hash
	}
	return nullHash
}

// names numbers the names of columns and tables.
type names struct {
	ids  map[string]int
	text []string
}

func (n *names) id(name string) int {
	id, known := n.ids[name]
	if !known {
		if n.ids == nil {
			n.ids = map[string]int{}
		}
		id = len(n.text)
		n.ids[name], n.text = id, append(n.text, name)
	}
	return id
}

// comparison joins the tables' entries with the topics', a bucket at a time.
type comparison struct {
	topics    []Topic
	names     *names
	truncates *truncates
	// finishedReads says by entry.Read which rows count.
	finishedReads []bool
	// bucketLimit is the size in bytes above which buckets are split again before they are loaded.
	bucketLimit int64
	listLimit   int
}

func (c *comparison) spills(rows, events *spill, depth int) error {
	for i := range fanOut {
		if err := c.buckets(rows.buckets[i], events.buckets[i], depth); err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) buckets(rows, events *bucket, depth int) error {
	// Only the events are held in memory, and only one for each key. So a bucket that stays large,
	// because of one busy key, needs no more splitting.
	const maxDepth = 4
	size, err := events.size()
	if err != nil || size <= c.bucketLimit || depth == maxDepth {
		return cmp.Or(err, c.join(rows, events))
	}
	seed := maphash.MakeSeed()
	finerRows, finerEvents := &spill{seed: seed}, &spill{seed: seed}
	defer finerRows.close()
	defer finerEvents.close()
	if err := cmp.Or(rows.each(finerRows.add), events.each(finerEvents.add)); err != nil {
		return err
	}
	return c.spills(finerRows, finerEvents, depth+1)
}

type topicKey struct {
	topic int
	key   string
}

// keyState is what a consumer holds for a key at the position, from the records of one partition.
type keyState struct {
	partition int32
	last      *entry // the last event before the position; nil when there is none
	closed    bool
}

// keyStates has several for a key that was written before and after its topic gained partitions.
type keyStates []keyState

func (states keyStates) apply(event *entry) keyStates {
	at := slices.IndexFunc(states, func(s keyState) bool { return s.partition == event.Place.Partition })
	if at < 0 {
		at, states = len(states), append(states, keyState{partition: event.Place.Partition})
	}
	s := &states[at]
	if s.closed = s.closed || event.Kind == later; s.closed {
		return states
	}
	for i, c := range event.Cells {
		if c.Hash == unchangedHash && s.last != nil && s.last.Kind == present {
			event.Cells[i].Hash = s.last.hash(c.Name)
		}
	}
	s.last = event
	return states
}

// row returns the event whose row the consumer holds, or nil.
func (states keyStates) row() (newest *entry) {
	for _, s := range states {
		if s.last != nil && (newest == nil || newest.Place.before(s.last.Place)) {
			newest = s.last
		}
	}
	if newest == nil || newest.Kind != present {
		return nil
	}
	return newest
}

func (c *comparison) join(rows, events *bucket) error {
	states := map[topicKey]keyStates{}
	eventsErr := events.each(func(event *entry) error {
		if event.Kind == present && c.truncates.removes(event) {
			event.Kind = deleted
		}
		key := topicKey{event.Topic, event.Key}
		states[key] = states[key].apply(event)
		return nil
	})
	rowsErr := rows.each(func(row *entry) error {
		if c.finishedReads[row.Read] {
			key := topicKey{row.Topic, row.Key}
			c.compareRow(row, states[key].row())
			delete(states, key)
		}
		return nil
	})
	for key, state := range states {
		if state.row() != nil {
			c.topics[key.topic].Extra.add(Difference{Key: key.key}, c.listLimit)
		}
	}
	return cmp.Or(eventsErr, rowsErr)
}

func (c *comparison) compareRow(row, event *entry) {
	topic := &c.topics[row.Topic]
	if event == nil {
		topic.Missing.add(Difference{Key: row.Key}, c.listLimit)
		return
	}
	differences := &topic.Differing
	if event.Incomplete {
		differences = &topic.Unavailable
	}
	if columns := c.differing(row, event); columns != nil {
		differences.add(Difference{Key: row.Key, Columns: columns}, c.listLimit)
	}
}

// differing looks only at the table's present columns, as events outlive a dropped one.
func (c *comparison) differing(row, event *entry) (columns []string) {
	cells := row.Cells
	if event.ByDebezium && row.AsDebezium != nil {
		cells = row.AsDebezium
	}
	for _, cell := range cells {
		if event.hash(cell.Name) != cell.Hash {
			columns = append(columns, c.names.text[cell.Name])
		}
	}
	slices.Sort(columns)
	return columns
}

// add keeps the first keys in a fixed order, so that two runs list the same ones.
func (d *Differences) add(difference Difference, limit int) {
	d.Count++
	at, _ := slices.BinarySearchFunc(d.Keys, difference, func(a, b Difference) int {
		return cmp.Or(cmp.Compare(len(a.Key), len(b.Key)), strings.Compare(a.Key, b.Key))
	})
	if at < limit {
		d.Keys = slices.Insert(d.Keys[:min(len(d.Keys), limit-1)], at, difference)
	}
}
