// Package verify compares a connector's topics with its tables, while writes go on.
//
// Each table is read under a snapshot and turned into the records that the connector would
// write. Each topic is replayed up to that snapshot. Both are reduced to hashes, which go to disk
// in buckets by key, so that memory stays bounded. Nothing is written to Kafka or the database.
package verify

import (
	"context"
	"errors"
	"hash/maphash"
	"log/slog"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/consumer"
	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/snapshot"
	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/java"
)

// ErrByDebezium means that Debezium's events differ from what walfeed's defaults give, and that the
// configuration does not say whose defaults apply. Run again with Options.Debezium.
var ErrByDebezium = errors.New("Debezium wrote the topics: set defaults=debezium")

// Options say what to compare.
type Options struct {
	Config *config.Config
	// Debezium, if set, is Config under Debezium's defaults, to which its events are held.
	Debezium *config.Config
	Client   []kgo.Opt
	// Tables narrows the connector's tables, unless it is empty.
	Tables java.Patterns
	// Wait is how long a connector may take to catch up before differences are reported,
	// and how long a table may stay locked.
	Wait time.Duration
	// ListLimit is the most keys listed for each kind of difference in a topic.
	ListLimit int
	Logger    *slog.Logger
}

// Report is the outcome of a comparison.
type Report struct {
	Position string  `json:"position"`
	Topics   []Topic `json:"topics"`
	// Skipped lists the tables that have no key, and so cannot be compared.
	Skipped []string `json:"skipped_tables,omitempty"`
	// LeftOut lists the tables that the lists match and the connector does not capture.
	LeftOut []string `json:"left_out_tables,omitempty"`
	// Behind says that the slot was not confirmed up to Position, so that differences may be mere lag.
	Behind bool `json:"connector_behind"`

	byDebezium bool
}

// Topic is the outcome for one topic.
type Topic struct {
	Name    string `json:"name"`
	Rows    int64  `json:"rows"`
	Records int64  `json:"records"`
	// Missing keys are only in the table, and Extra ones only in the topic.
	Missing   Differences `json:"missing"`
	Extra     Differences `json:"extra"`
	Differing Differences `json:"differing"`
	// Unavailable keys differ too, and their last record says that it lacks a value.
	Unavailable Differences `json:"unavailable"`
}

// Differences counts the keys with one kind of difference, and lists the first.
type Differences struct {
	Count int64        `json:"count"`
	Keys  []Difference `json:"keys,omitempty"`
}

// Difference is a key, in JSON, and for a differing one the columns that differ.
type Difference struct {
	Key     string   `json:"key"`
	Columns []string `json:"columns,omitempty"`
}

// Equal reports whether the topic equals its tables.
func (t Topic) Equal() bool {
	return t.Missing.Count+t.Extra.Count+t.Differing.Count+t.Unavailable.Count == 0
}

// Equal reports whether every topic equals its tables.
func (r *Report) Equal() bool {
	return !slices.ContainsFunc(r.Topics, func(t Topic) bool { return !t.Equal() })
}

type verifier struct {
	Options
	conn    *pgx.Conn
	decoder *consumer.Decoder
	seed    maphash.Seed
	names   names
	topics  []Topic // with only Name and Rows

	rows          spill
	finishedReads []bool // by entry.Read
	// Tables share one position, unless its snapshot was given up or a table was locked.
	positions map[schema.TableID]*position
	latest    *position

	keyless, leftOut []string
	// placeholders holds the forms of the text that stands for an unchanged TOAST value.
	placeholders map[string]bool
}

// Run compares.
func Run(ctx context.Context, options Options) (*Report, error) {
	options.Config = options.Config.ReadOnly()
	conn, err := postgres.Dial(ctx, options.Config)
	if err != nil {
		return nil, err
	}
	defer snapshot.Disconnect(conn)
	seed := maphash.MakeSeed()
	v := &verifier{
		Options: options, conn: conn, decoder: consumer.NewDecoder(options.Config.Converters),
		seed: seed, rows: spill{seed: seed}, positions: map[schema.TableID]*position{}, placeholders: placeholders(options.Config),
	}
	defer v.rows.close()
	if err := v.readTables(ctx); err != nil {
		return nil, err
	}
	report, err := v.compareOnceCaughtUp(ctx)
	if err != nil {
		return nil, err
	}
	report.Position, report.Skipped, report.LeftOut = v.latest.lsn, v.keyless, v.leftOut
	return report, nil
}

// compareOnceCaughtUp waits for the slot only if there are differences: Debezium does not
// confirm a position while its tables are quiet.
func (v *verifier) compareOnceCaughtUp(ctx context.Context) (*Report, error) {
	slot := v.Config.Capture.Slot
	caughtUp, err := v.latest.confirmed(ctx, v.conn, slot)
	if err != nil {
		return nil, err
	}
	report, err := v.compare(ctx)
	if err == nil && !report.Equal() && report.byDebezium && v.Debezium == nil && !v.Config.IsSet("defaults") {
		return nil, ErrByDebezium
	}
	if err != nil || caughtUp || report.Equal() {
		return report, err
	}
	if v.Wait > 0 {
		v.Logger.Info("waiting for the connector to catch up", "slot", slot, "position", v.latest.lsn, "at_most", v.Wait)
		if caughtUp, err = v.latest.awaitConfirmed(ctx, v.conn, slot, v.Wait); err != nil {
			return nil, err
		}
		if report, err = v.compare(ctx); err != nil {
			return nil, err
		}
	}
	report.Behind = !caughtUp && !report.Equal()
	return report, nil
}

func (v *verifier) compare(ctx context.Context) (*Report, error) {
	r := replay{verifier: v, events: spill{seed: v.seed}, truncates: newTruncates(), report: &Report{Topics: slices.Clone(v.topics)}}
	defer r.events.close()
	for topic := range v.topics {
		if err := r.readTopic(ctx, topic); err != nil {
			return nil, err
		}
	}
	c := comparison{topics: r.report.Topics, names: &v.names, truncates: r.truncates, finishedReads: v.finishedReads, bucketLimit: 4 << 20, listLimit: v.ListLimit}
	return r.report, c.spills(&v.rows, &r.events, 0)
}
