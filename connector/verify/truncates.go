package verify

// place says where a record is in its topic.
type place struct {
	Partition int32
	Offset    int64
	Millis    int64  // the record's timestamp
	LSN       uint64 // of a streamed change; a copied row's says nothing of when it was published
}

// before orders the records of different partitions as they were written, as far as that can be told.
func (p place) before(other place) bool {
	if p.Millis != other.Millis {
		return p.Millis < other.Millis
	}
	return other.LSN == 0 || p.LSN != 0 && p.LSN < other.LSN
}

type tableOnTopic struct{ topic, table int }

// truncates holds each table's truncate events. A consumer applies one to the rows that came before it in its
// partition. LSNs cannot tell which those are, since a backfill's rows have none, and neither may its truncate.
type truncates struct {
	// last holds, by partition, the last one up to the position.
	last map[tableOnTopic]map[int32]place
	// later holds the partitions in which the replay has passed one that follows the position.
	later map[tableOnTopic]map[int32]bool
	lone  map[tableOnTopic]*place // the results of newestLone
}

func newTruncates() *truncates {
	return &truncates{last: map[tableOnTopic]map[int32]place{}, later: map[tableOnTopic]map[int32]bool{}, lone: map[tableOnTopic]*place{}}
}

// add takes the truncates of each partition in their order.
func (t *truncates) add(truncate *entry, isLater bool) {
	table := tableOnTopic{truncate.Topic, truncate.Table}
	if t.last[table] == nil {
		t.last[table], t.later[table] = map[int32]place{}, map[int32]bool{}
	}
	if isLater || t.followsLaterOne(truncate) {
		t.later[table][truncate.Place.Partition] = true
	} else {
		t.last[table][truncate.Place.Partition] = truncate.Place
	}
}

// followsLaterOne reports whether the event that the replay has reached comes after a truncate that follows the position.
func (t *truncates) followsLaterOne(event *entry) bool {
	return t.later[tableOnTopic{event.Topic, event.Table}][event.Place.Partition]
}

// removes reports whether a truncate up to the position takes an event's row away. Call it after the replay.
func (t *truncates) removes(event *entry) bool {
	table := tableOnTopic{event.Topic, event.Table}
	if own, found := t.last[table][event.Place.Partition]; found && event.Place.Offset < own.Offset {
		return true
	}
	lone := t.newestLone(table)
	return lone != nil && lone.Partition != event.Place.Partition && !lone.before(event.Place)
}

// newestLone returns the last truncate that went to one partition only, or nil. In Debezium's shape
// each does, and stands for the whole table.
func (t *truncates) newestLone(table tableOnTopic) *place {
	newest, known := t.lone[table]
	if known {
		return newest
	}
	copies := map[uint64]int{}
	for _, p := range t.last[table] {
		copies[p.LSN]++
	}
	for _, p := range t.last[table] {
		if copies[p.LSN] == 1 && (newest == nil || newest.before(p)) {
			newest = &p
		}
	}
	t.lone[table] = newest
	return newest
}
