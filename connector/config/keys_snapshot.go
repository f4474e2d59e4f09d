package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/walfeed/walfeed/schema/java"
)

// Startup says what a connector does before it streams.
type Startup struct {
	Copy         bool // copy the tables when there is no offset
	CopyAlways   bool // copy them at every start
	CopyWhenLost bool // copy them when the position can no longer be had
	SkipBacklog  bool // with no offset and no copy, start at the end of the WAL and not at the slot
	Stream       bool // go on after the copy
}

var snapshotModes = map[string]Startup{
	"initial":      {Copy: true, Stream: true},
	"initial_only": {Copy: true},
	"always":       {Copy: true, CopyAlways: true, CopyWhenLost: true, Stream: true},
	"when_needed":  {Copy: true, CopyWhenLost: true, Stream: true},
	"no_data":      {Stream: true},
}

var startupModes = map[string]Startup{
	"initial":          snapshotModes["initial"],
	"snapshot":         snapshotModes["initial_only"],
	"committed-offset": snapshotModes["no_data"],
	"latest-offset":    {SkipBacklog: true, Stream: true},
}

// TableOrder is the order in which tables are copied.
type TableOrder string

// The values of snapshot.tables.order.by.row.count.
const (
	SmallTablesFirst TableOrder = "disabled"
	RowsAscending    TableOrder = "ascending"
	RowsDescending   TableOrder = "descending"
)

// ChunkKey names the column that some tables are split by.
type ChunkKey struct {
	Tables *java.Regexp // nil for every table that has the column
	Column string
}

// Snapshot holds the settings of copies.
type Snapshot struct {
	Startup       Startup
	AddedTables   bool // copy an older table that is captured later
	CreatedTables bool // copy a table that is created under the connector
	Include       java.Patterns
	Selects       map[string]string // statements by schema.table
	Order         TableOrder

	Rounds           bool // false: one round without a time bound
	Live             bool // a first copy withholds nothing
	RoundLength      time.Duration
	RoundsEndEarly   bool // a round gives way to the changes of tables that are copied already
	Readers          int
	CloseIdleReaders bool
	RowsPerSecond    int // 0: no limit

	ChunkSize         int
	BackfillChunkSize int
	ChunkKeys         []ChunkKey
	TailFirst         bool
	FactorLow         float64
	FactorHigh        float64
	FetchSize         int
	TableGroup        int
}

const (
	defaultChunkSize = 131072
	selectsKey       = "snapshot.select.statement.overrides"
)

// AddedTablesKey turns the backfill of added tables on or off.
const AddedTablesKey = "scan.newly-added-table.enabled"

// snapshotChoices holds the keys that only feed the check.
type snapshotChoices struct {
	mode, startupMode string
	configured        Startup
	ignored           bool
	selectTables      []string
	statements        map[string]string
	pool, fetchSize   int
}

func snapshotArea(c *Config) area {
	var given snapshotChoices
	return area{
		title: "Snapshots",
		intro: "See [snapshots](snapshots.md).",
		keys:  slices.Concat(startupKeys(&c.Snapshot, &given), readerKeys(&c.Snapshot, &given), chunkKeys(&c.Snapshot)),
		check: func(p *parser) {
			given.checkStartup(p)
			given.checkSelects(p)
			s := &c.Snapshot
			if s.Readers == 0 {
				s.Readers = min(max(runtime.GOMAXPROCS(0)/2, 2), 4)
			}
			s.Readers, s.RoundsEndEarly = min(s.Readers, given.pool-1), !c.IsSet("snapshot.round.ms")
			s.BackfillChunkSize = cmp.Or(s.BackfillChunkSize, s.ChunkSize)
			s.FetchSize = cmp.Or(given.fetchSize, s.FetchSize)
		},
	}
}

func startupKeys(s *Snapshot, given *snapshotChoices) []*key {
	const based = "snapshot.mode.configuration.based."
	return []*key{
		enum("snapshot.mode", &given.mode, "initial", "When tables are copied, and whether a stream follows.",
			"initial", "initial_only", "always", "when_needed", "no_data", "configuration_based").
			formerValue("never", "no_data").formerValue("schema_only", "no_data").formerValue("exported", "initial").important(),
		enum("scan.startup.mode", &given.startupMode, "", "Flink CDC's form of `snapshot.mode`.",
			slices.Sorted(maps.Keys(startupModes))...),
		boolean(based+"snapshot.data", &given.configured.Copy, false, "Under `configuration_based`: copy the tables at every start."),
		boolean(based+"start.stream", &given.configured.Stream, false, "Under `configuration_based`: stream changes."),
		boolean(based+"snapshot.on.data.error", &given.configured.CopyWhenLost, false,
			"Under `configuration_based`: copy the tables when the position is lost."),
		boolean(based+"snapshot.schema", &given.ignored, false, "Has no effect: tables are always described from the catalog."),
		boolean(based+"snapshot.on.schema.error", &given.ignored, false, "Has no effect: there is no schema history."),
		parsed(AddedTablesKey, &s.AddedTables, "", "Copy the rows of a table that is captured later. "+
			"When unset, this is done if the startup mode copies tables, and always for a table that is created under the connector. An older outbox is never copied.", parseBool).typed("BOOLEAN"),
		patterns("snapshot.include.collection.list", &s.Include, "Copy only these of the captured tables. The others are just streamed."),
		list(selectsKey, &given.selectTables, "", "Tables, as `schema.table`, that are copied by a statement of their own.").guard(),
		family(selectsKey+".<schema.table>", "The SELECT for such a table. It runs whole, so it cannot resume.",
			func(parts []string, statement string) error {
				if given.statements == nil {
					given.statements = map[string]string{}
				}
				given.statements[unquoteTable(parts[0])] = statement
				return nil
			}).guard(),
		enum("snapshot.tables.order.by.row.count", &s.Order, SmallTablesFirst,
			"Copy tables in the order of their estimated rows. With `disabled`, tables under 64 MB go first.",
			SmallTablesFirst, RowsAscending, RowsDescending),
	}
}

func readerKeys(s *Snapshot, given *snapshotChoices) []*key {
	return []*key{
		boolean("scan.incremental.snapshot.enabled", &s.Rounds, true,
			"With `false`, a first copy is one round: a single point in time, during which the slot stands still."),
		boolean("scan.incremental.snapshot.backfill.skip", &s.Live, false,
			"Make the first copy beside the stream, with no second slot. A row may then be followed by a change that it already holds."),
		millis("snapshot.round.ms", &s.RoundLength, time.Minute, "How long a first copy reads under one snapshot before the stream catches up. "+
			"When unset, a round also ends after about a second if changes are waiting and some table is copied already."),
		integer("snapshot.max.threads", &s.Readers, 0, 0, 1024, "Parallel readers. 0 means half the cores, from 2 to 4.").important(),
		integer("connection.pool.size", &given.pool, 20, 2, math.MaxInt32, "The most connections that a copy reads with, one of which holds the snapshot."),
		boolean("scan.incremental.close-idle-reader.enabled", &s.CloseIdleReaders, false,
			"Close the readers' connections after each round, and not only after the copy."),
		integer("snapshot.max.rows.per.second", &s.RowsPerSecond, 0, 0, math.MaxInt32, "A limit for all readers together. 0 means none."),
		integer("scan.snapshot.fetch.size", &s.FetchSize, 1024, 1, math.MaxInt32,
			"Rows that a reader takes between updates of its progress and its clock. Rows are streamed, so it costs no memory."),
		integer("snapshot.fetch.size", &given.fetchSize, 0, 0, math.MaxInt32, "Debezium's name for the same, which wins unless it is 0."),
		integer("chunk-meta.group.size", &s.TableGroup, 1000, 2, math.MaxInt32, "The most tables that one offset commit marks as begun."),
	}
}

func chunkKeys(s *Snapshot) []*key {
	const factor = "even-distribution.factor."
	return []*key{
		integer("scan.incremental.snapshot.chunk.size", &s.ChunkSize, defaultChunkSize, 1, math.MaxInt32,
			"Rows in a chunk. Chunks are made smaller where rows are wide or slow to read."),
		integer("incremental.snapshot.chunk.size", &s.BackfillChunkSize, 0, 0, math.MaxInt32, "The same for backfills. 0 means no difference."),
		parsed("scan.incremental.snapshot.chunk.key-column", &s.ChunkKeys, "",
			"The column to split by in place of the key: `column`, or `schema.table:column` entries separated by `;`. "+
				"It must be NOT NULL and part of the replica identity.", parseChunkKeys),
		boolean("scan.incremental.snapshot.unbounded-chunk-first.enabled", &s.TailFirst, false,
			"Copy the open end of a table first, so that rows appended meanwhile arrive by the stream."),
		parsed("chunk-key."+factor+"upper-bound", &s.FactorHigh, "1000.0",
			"An integer key is split by arithmetic if (max - min + 1) / rows is at most this.", numberFrom(1, math.MaxFloat64)).
			typed("DOUBLE").formerly("split-key." + factor + "upper-bound"),
		parsed("chunk-key."+factor+"lower-bound", &s.FactorLow, "0.05", "And at least this.", numberFrom(0, 1)).
			typed("DOUBLE").formerly("split-key." + factor + "lower-bound"),
	}
}

func (given *snapshotChoices) checkStartup(p *parser) {
	s := &p.config.Snapshot
	s.Startup = snapshotModes[given.mode]
	if given.mode == "configuration_based" {
		s.Startup = given.configured
		s.Startup.CopyAlways = s.Startup.Copy
	}
	if flink, set := startupModes[given.startupMode]; set {
		if p.config.IsSet("snapshot.mode") && (flink.Copy != s.Startup.Copy || flink.Stream != s.Startup.Stream) {
			p.refuse("scan.startup.mode", "%s contradicts snapshot.mode=%s: keep one of them", given.startupMode, given.mode)
		}
		flink.CopyAlways, flink.CopyWhenLost = s.Startup.CopyAlways, s.Startup.CopyWhenLost
		s.Startup = flink
	}
	s.CreatedTables = s.AddedTables
	if !p.config.IsSet(AddedTablesKey) {
		s.AddedTables, s.CreatedTables = s.Startup.Copy, true
	}
}

func (given *snapshotChoices) checkSelects(p *parser) {
	selects := map[string]string{}
	for _, written := range given.selectTables {
		table := unquoteTable(written)
		if selects[table] = given.statements[table]; selects[table] == "" {
			p.refuse(selectsKey, "lists %s, but %s.%s gives no statement", written, selectsKey, written)
		}
	}
	for _, table := range slices.Sorted(maps.Keys(given.statements)) {
		if _, listed := selects[table]; !listed {
			p.refuse(selectsKey, "does not list %s, which has a statement: list it or remove the statement", table)
		}
	}
	p.config.Snapshot.Selects = selects
}

func unquoteTable(name string) string { return strings.ReplaceAll(name, `"`, "") }

func parseChunkKeys(value string) ([]ChunkKey, error) {
	var keys []ChunkKey
	for entry := range strings.SplitSeq(value, ";") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		colon := strings.LastIndexByte(entry, ':')
		key := ChunkKey{Column: strings.TrimSpace(entry[colon+1:])}
		if key.Column == "" {
			return nil, errors.New("must be a column, or schema.table:column entries separated by ;")
		}
		if colon >= 0 {
			var err error
			if key.Tables, err = java.CompileFold(strings.TrimSpace(entry[:colon])); err != nil {
				return nil, err
			}
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func numberFrom(least, most float64) func(string) (float64, error) {
	return func(value string) (float64, error) {
		number, err := strconv.ParseFloat(value, 64)
		if err == nil && number >= least && number <= most {
			return number, nil
		}
		if most == math.MaxFloat64 {
			return 0, fmt.Errorf("%q is not a number of at least %g", value, least)
		}
		return 0, fmt.Errorf("%q is not a number from %g to %g", value, least, most)
	}
}
