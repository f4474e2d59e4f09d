package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a static binary may run where there are no zone files

	"github.com/walfeed/walfeed/envelope/flink"
	"github.com/walfeed/walfeed/schema/flinksql"
	"github.com/walfeed/walfeed/schema/java"
)

// Flink holds what only Flink CDC's jobs can ask for.
type Flink struct {
	// Records is nil when records stay as Debezium's.
	Records *flink.Options
	// NeedsTables makes it an error that no table matches.
	NeedsTables bool
	// ConnectAttempts is how often to try each new connection to PostgreSQL.
	ConnectAttempts int
	// TolerableCommitFailures is how many failed commits in a row do not count as restarts.
	TolerableCommitFailures int
	// DorisProperties go into the Doris tables that are printed.
	DorisProperties map[string]string
}

// The values of sink.type.
const (
	KafkaSink = "kafka"
	DorisSink = "doris"
)

const topicName = `[A-Za-z0-9._-]{1,249}`

var errTopicName = errors.New("must be one topic's name: at most 249 letters, digits, dots, hyphens and underscores")

// flinkChoices holds the keys that only feed the check.
type flinkChoices struct {
	options                         flink.Options
	sink, partitions                string
	keyFormat, routeMode, changelog string
	timestamps                      string
	schemaChanges                   bool
	serverZone                      *time.Location
	excluded                        java.Patterns
	interval                        time.Duration
	delay                           int
	transforms, queries             map[int]*flink.Rule
	routes                          map[int]*flink.Route
}

func flinkArea(c *Config) area {
	f := &flinkChoices{transforms: map[int]*flink.Rule{}, queries: map[int]*flink.Rule{}, routes: map[int]*flink.Route{}}
	return area{
		title: "Flink CDC",
		intro: "The options of Flink CDC's jobs that Debezium has no key for. See [Migrating from Flink CDC](migrating-from-flink-cdc.md).",
		keys:  slices.Concat(f.sourceKeys(c), f.sinkKeys(c), f.ruleKeys()),
		check: func(p *parser) {
			c.Capture.Tables.Exclude = append(c.Capture.Tables.Exclude, f.excluded...)
			c.Flink.NeedsTables = f.sink != "" || p.given["tables"] != "" || p.given["table-name"] != ""
			if strings.EqualFold(strings.TrimSpace(p.given["jdbc.properties.ssl"]), "true") && slices.Contains([]string{"disable", "allow", "prefer"}, c.Database.TLS.Mode) {
				p.refuse("jdbc.properties.ssl", "asks for TLS, but sslmode %s does without: keep one of them", c.Database.TLS.Mode)
			}
			f.settleCheckpoints(c)
			f.settleRules(p)
			f.settleSink(p)
			f.settleSchemaChanges(p)
		},
	}
}

func (f *flinkChoices) sourceKeys(c *Config) []*key {
	o := &f.options
	return []*key{
		custom("type.mapping", "debezium", "`flink` publishes decimals as exact numbers, and dates, times and geometry as text, with no schema block. "+
			"It is the default with `sink.type`.", func(mapping string) error {
			c.Records.Types.Flink = mapping == "flink"
			return nil
		}).oneOf("debezium", "flink"),
		parsed("tables.exclude", &f.excluded, "", "Tables to leave out of those included, in the grammar of `tables`.", parseSelector).guard(),
		boolean("table-id.include-database", &o.IncludeDatabase, false,
			"Name tables, and so topics, `database.schema.table` and not `schema.table`. When it is set at all, topics have no prefix."),
		boolean("schema-change.enabled", &f.schemaChanges, false, "Publish an event for each new table and each added, dropped, renamed or retyped column."),
		parsed("schema-change.topic", &o.SchemaTopic, "", "The topic of those events; `<topic.prefix>.schema-changes` when unset.", parseTopic),
		enum("schema.change.behavior", &o.Behavior, flink.Evolve, "With those events: `lenient` keeps dropped columns as nulls and reads a rename as a new column, "+
			"`ignore` keeps a table's first columns, and `exception` stops at a change.", flink.Evolve, flink.TryEvolve, flink.Lenient, flink.Ignore, flink.Exception).guard(),
		enum("changelog-mode", &f.changelog, "all", "`upsert` says that consumers need no old rows, so tables without `REPLICA IDENTITY FULL` get no warning.", "all", "upsert"),
		parsed("pipeline.local-time-zone", &o.Zone, "", "The zone of Doris's timestamps, and of casts between `TIMESTAMP` and `TIMESTAMP_LTZ`.", parseZone),
		parsed("server-time-zone", &f.serverZone, "UTC", "That zone, when `pipeline.local-time-zone` is unset. It changes no other value.", parseZone),
		integer("connect.max-retries", &c.Flink.ConnectAttempts, 1, 1, math.MaxInt32, "Attempts at each connection to PostgreSQL, 300 ms apart, before it counts as a failure."),
		parsed("execution.checkpointing.interval", &f.interval, "1min", "A duration. Commits are at least this frequent, and it is the unit of the next key.", parseDuration),
		integer("scan.lsn-commit.checkpoints-num-delay", &f.delay, 0, 0, math.MaxInt32, "By how many checkpoint intervals the slot trails the stored offset, keeping that WAL."),
		integer("execution.checkpointing.tolerable-failed-checkpoints", &c.Flink.TolerableCommitFailures, 0, 0, math.MaxInt32,
			"How many failures of Kafka in a row do not count against `errors.max.retries`. No snapshot has a time limit."),
	}
}

func (f *flinkChoices) sinkKeys(c *Config) []*key {
	o := &f.options
	return []*key{
		enum("sink.type", &f.sink, "", "`kafka` lays out topics, keys and values as Flink CDC's Kafka sink does. `doris` publishes rows for Doris's Routine Load. "+
			"`topic`, `partition.strategy` and the two formats count only beside this key.", KafkaSink, DorisSink),
		parsed("topic", &o.Topic, "", "One topic for all tables.", parseTopic),
		parsed("sink.tableId-to-topic.mapping", &o.Mapping, "", "Topics by table, as `schema.table:topic;…`. The first match wins.", parseTopicRules),
		enum("partition.strategy", &f.partitions, "", "The default is `all-to-zero` for a pipeline's Kafka sink, and otherwise `hash-by-key`.", "all-to-zero", "hash-by-key"),
		enum("key.format", &f.keyFormat, "json", "The form of keys.", "json", "csv"),
		enum("value.format", &o.Format, flink.DebeziumJSON, "The form of values. `upsert-json` is the bare row, and a tombstone for a delete.", formats...),
		boolean("sink.add-tableId-to-header-enabled", &o.TableHeaders, false, "Add the headers `namespace`, `schemaName` and `tableName`."),
		parsed("sink.custom-header", &o.Headers, "", "Headers for every record, as `name:value;name:value`.", parsePairs),
		enum("debezium-json.timestamp-format.standard", &f.timestamps, "SQL", "With `type.mapping=flink`: a space or a `T` between date and time.", "SQL", "ISO-8601"),
		boolean("debezium-json.encode.decimal-as-plain-number", &o.PlainDecimals, false, "Never write a decimal with an exponent."),
		prefixed("table.create.properties.", &c.Flink.DorisProperties, "Properties of the tables that `walfeed ddl doris` prints."),
	}
}

var formats = []flink.Format{flink.DebeziumJSON, flink.CanalJSON, flink.UpsertJSON}

func (f *flinkChoices) ruleKeys() []*key {
	const projection = "Columns, metadata, `*`, constants, `CAST` and `AS`. The default is all columns."
	const primaryKeys = "The projected columns that make the key. The default is the table's key."
	setProjection := func(rule *flink.Rule, value string) (err error) {
		rule.Projection, err = flinksql.ParseProjection(value)
		return err
	}
	setKey := func(rule *flink.Rule, value string) error {
		rule.Key = SplitList(strings.ReplaceAll(value, "`", ""))
		return nil
	}
	return []*key{
		numbered("transform.<n>.source-table", f.transforms, "The tables that a transform applies to, in the grammar of `tables`. The first match wins.",
			func(rule *flink.Rule, value string) (err error) { rule.Tables, err = parseSelector(value); return err }).guard(),
		numbered("transform.<n>.projection", f.transforms, projection, setProjection).guard(),
		numbered("transform.<n>.primary-keys", f.transforms, primaryKeys, setKey),
		numbered("transform.<n>.converter-after-transform", f.transforms, "`SOFT_DELETE` turns deletes into inserts.", func(rule *flink.Rule, value string) error {
			_, err := pick(value, []string{"SOFT_DELETE"})
			rule.SoftDelete = true
			return err
		}),
		numbered("route.<n>.source-table", f.routes, "The table ids that a route applies to.",
			func(route *flink.Route, value string) (err error) {
				route.Source, err = flink.ParseRoutePattern(value)
				return err
			}),
		numbered("route.<n>.sink-table", f.routes, "Their new id, with `$1` for a group.", func(route *flink.Route, value string) error { route.Sink = value; return nil }),
		numbered("route.<n>.replace-symbol", f.routes, "Text that stands in `sink-table` for the table's name.",
			func(route *flink.Route, value string) error { route.Symbol = value; return nil }),
		enum("pipeline.route-mode", &f.routeMode, "ALL_MATCH", "Whether every matching route fires, or only the first.", "ALL_MATCH", "FIRST_MATCH"),
		numbered("query.<n>.tables", f.queries, "The tables of a SQL job's query, as in `table.include.list`. Every matching query publishes a table.",
			func(rule *flink.Rule, value string) (err error) {
				rule.Tables, err = java.CompilePatterns(value)
				return err
			}).guard(),
		numbered("query.<n>.projection", f.queries, projection, setProjection).guard(),
		numbered("query.<n>.primary-keys", f.queries, primaryKeys, setKey),
		numbered("query.<n>.topic", f.queries, "The query's topic.", func(rule *flink.Rule, value string) (err error) { rule.Topic, err = parseTopic(value); return err }),
		numbered("query.<n>.format", f.queries, "The query's `value.format`.", func(rule *flink.Rule, value string) error {
			return enum("", &rule.Format, "", "", formats...).set(value)
		}),
	}
}

// numbered declares one option of the entries of a numbered list.
func numbered[T any](form string, entries map[int]*T, doc string, set func(entry *T, value string) error) *key {
	return family(form, doc, func(parts []string, value string) error {
		number, err := parseInteger(parts[0], 1, math.MaxInt32)
		if err != nil || value == "" {
			return err
		}
		if entries[int(number)] == nil {
			entries[int(number)] = new(T)
		}
		return set(entries[int(number)], value)
	})
}

// inOrder returns a numbered list's entries, each of which must have the options named.
func inOrder[T any](p *parser, list string, entries map[int]*T, required ...string) []T {
	var ordered []T
	for _, number := range slices.Sorted(maps.Keys(entries)) {
		for _, option := range required {
			if name := list + "." + strconv.Itoa(number) + "." + option; p.config.explicit[name] == "" {
				p.refuse(name, "a value is required")
			}
		}
		ordered = append(ordered, *entries[number])
	}
	return ordered
}

func (f *flinkChoices) settleCheckpoints(c *Config) {
	if f.interval > 0 {
		c.Stream.ConfirmDelay = time.Duration(min(int64(f.delay), math.MaxInt64/2/int64(f.interval))) * f.interval
	}
	if f.interval > 0 && c.IsSet("execution.checkpointing.interval") {
		c.Stream.CommitInterval, c.Stream.StatusInterval = min(c.Stream.CommitInterval, f.interval), min(c.Stream.StatusInterval, f.interval)
	}
}

func (f *flinkChoices) settleRules(p *parser) {
	o := &f.options
	o.Transforms = inOrder(p, "transform", f.transforms, "source-table")
	o.Queries = inOrder(p, "query", f.queries, "tables")
	o.Routes = inOrder(p, "route", f.routes, "source-table", "sink-table")
	o.FirstRoute = f.routeMode == "FIRST_MATCH"
	for _, number := range slices.Sorted(maps.Keys(f.routes)) {
		if route := f.routes[number]; route.Source != nil && route.Symbol == "" {
			if err := route.Source.CheckReplacement(route.Sink); err != nil {
				p.refuse(fmt.Sprintf("route.%d.sink-table", number), "%v", err)
			}
		}
	}
	if len(o.Transforms) > 0 && len(o.Queries) > 0 {
		p.refuse("query.<n>.tables", "a job has transforms or queries, not both")
	}
}

func (f *flinkChoices) settleSink(p *parser) {
	c, o := p.config, &f.options
	c.Records.Types.FlinkISO = f.timestamps == "ISO-8601"
	o.Records, o.Zone, o.CSVKey = &c.Records, cmp.Or(o.Zone, f.serverZone), f.keyFormat == "csv"
	o.ForFlink, o.Pipeline, o.Upserts = f.sink != "", f.sink == KafkaSink && len(o.Queries) == 0, f.changelog == "upsert"
	o.TableTopics = o.ForFlink || c.IsSet("table-id.include-database") || len(o.Routes) > 0
	o.AllToZero = f.partitions == "all-to-zero" || f.partitions == "" && o.Pipeline
	if f.sink == DorisSink {
		for i := range o.Queries {
			o.Queries[i].Format = flink.DorisJSON
		}
		if o.Format = flink.DorisJSON; c.IsSet("value.format") {
			p.refuse("value.format", "a Doris sink has a format of its own: remove the key")
		}
	}
	if o.TableTopics || o.Topic != "" || o.AllToZero || o.CSVKey || o.TableHeaders || o.PlainDecimals || f.schemaChanges ||
		o.Format != flink.DebeziumJSON || len(o.Mapping)+len(o.Headers)+len(o.Transforms)+len(o.Queries) > 0 {
		c.Flink.Records, c.Records.Types.FixedDimensions = o, true
	}
}

func (f *flinkChoices) settleSchemaChanges(p *parser) {
	c, o := p.config, &f.options
	if !f.schemaChanges {
		switch {
		case o.Behavior == flink.Ignore || o.Behavior == flink.Exception:
			p.refuse("schema.change.behavior", "%s needs schema-change.enabled=true, whose topic remembers the columns; without it, rows follow the table", o.Behavior)
		case o.Behavior == flink.Lenient:
			p.warn("schema.change.behavior", "has no effect without schema-change.enabled=true: rows follow the table")
		case o.SchemaTopic != "":
			p.warn("schema-change.topic", "has no effect without schema-change.enabled=true")
		}
		o.SchemaTopic = ""
		return
	}
	o.SchemaTopic = cmp.Or(o.SchemaTopic, c.Records.TopicPrefix+".schema-changes")
	if !isJSONConverter(cmp.Or(c.explicit["value.converter"], jsonConverterClass)) {
		p.refuse("schema-change.enabled", "its events are read back as JSON, so value.converter must be JsonConverter")
	}
}

func parseSelector(value string) (java.Patterns, error) {
	selection, err := flink.ParseSelection(value)
	if err != nil {
		return nil, err
	}
	return selection.Compile()
}

var wholeTopicName = regexp.MustCompile("^" + topicName + "$")

func parseTopic(value string) (string, error) {
	if !wholeTopicName.MatchString(value) {
		return "", errTopicName
	}
	return value, nil
}

// parsePairs reads name:value;name:value.
func parsePairs(value string) ([][2]string, error) {
	var pairs [][2]string
	for entry := range strings.SplitSeq(value, ";") {
		name, setting, found := strings.Cut(entry, ":")
		if name = strings.TrimSpace(name); name != "" && found {
			pairs = append(pairs, [2]string{name, strings.TrimSpace(setting)})
		} else if name != "" || found {
			return nil, errors.New("each entry is name:value, and semicolons separate them")
		}
	}
	return pairs, nil
}

func parseTopicRules(value string) ([]flink.TopicRule, error) {
	pairs, err := parsePairs(value)
	rules := make([]flink.TopicRule, len(pairs))
	for i := 0; i < len(pairs) && err == nil; i++ {
		if rules[i].Tables, err = parseSelector(pairs[i][0]); err == nil {
			rules[i].Topic, err = parseTopic(pairs[i][1])
		}
	}
	return rules, err
}

var zoneOffset = regexp.MustCompile(`^(?i:UTC|GMT|UT)?([+-])(1[0-8]|0?\d)(?::?([0-5]\d))?$`)

// parseZone reads a zone as Java names it: Asia/Shanghai, UTC, GMT+08:00 or +8.
func parseZone(value string) (*time.Location, error) {
	if parts := zoneOffset.FindStringSubmatch(value); parts != nil {
		offset, err := time.ParseDuration(parts[1] + parts[2] + "h0" + parts[3] + "m")
		return time.FixedZone(value, int(offset.Seconds())), err
	}
	if _, err := pick(value, []string{"UTC", "GMT", "Z"}); err == nil {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(value)
	if err != nil || value == "Local" {
		return nil, fmt.Errorf("%q is not a time zone such as Asia/Shanghai, UTC or GMT+08:00; case counts", value)
	}
	return zone, nil
}
