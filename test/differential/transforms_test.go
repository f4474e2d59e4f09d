package differential

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

// A chain lists transforms, each as its class and then its options, separated by " | ". A class
// is written short: k: for Kafka's package and d: for Debezium's.
type chain []string

var packages = strings.NewReplacer("k:", "org.apache.kafka.connect.transforms.", "d:", "io.debezium.transforms.")

// addTo appends the chain to config, under aliases that start with name.
func (c chain) addTo(config settings, name string, common ...string) settings {
	for i, transform := range c {
		alias := fmt.Sprint(name, i)
		config["transforms"] = strings.TrimPrefix(config["transforms"]+","+alias, ",")
		words := strings.Split(transform, " | ")
		config["transforms."+alias+".type"] = packages.Replace(words[0])
		for _, option := range slices.Concat(common, words[1:]) {
			key, value, _ := strings.Cut(option, "=")
			config["transforms."+alias+"."+key] = value
		}
	}
	return config
}

// perTable runs many chains in one connector. Each gets a table of its name, for which $t stands in
// the SQL and in options, and acts on the topics that have that name as a word.
func perTable(s scenario, chains map[string]chain) scenario {
	setup, stream := s.setup, s.stream
	s.setup, s.stream, s.config = "", make([]string, len(stream)), rig.Merge(s.config)
	for _, name := range slices.Sorted(maps.Keys(chains)) {
		s.setup += strings.ReplaceAll(setup, "$t", name) + ";"
		for i := range stream {
			s.stream[i] += strings.ReplaceAll(stream[i], "$t", name) + ";"
		}
		prepend(s.config, "predicates", name)
		s.config["predicates."+name+".type"] = packages.Replace("k:predicates.TopicNameMatches")
		s.config["predicates."+name+".pattern"] = `.*\b` + name + `\b.*`
		own := slices.Clone(chains[name])
		for i := range own {
			own[i] = strings.ReplaceAll(own[i], "$t", name)
		}
		own.addTo(s.config, name+"_", "predicate="+name)
	}
	return s
}

var orders = scenario{
	setup: `
		CREATE TABLE $t (
			id int PRIMARY KEY, name text NOT NULL, note text DEFAULT 'none', region text, small int2, big int8, ratio float8, single float4,
			paid bool, price numeric(12,2), digits text, raw bytea, tags text[], day date, at timestamp(3), micros timestamp, zoned timestamptz, clock timetz);
		ALTER TABLE $t REPLICA IDENTITY FULL;
		INSERT INTO $t VALUES (1, 'Ann', 'first', 'eu', 7, 5000000000, 2.75, 1.5, true, 12.50, '42', '\x01ff', '{a,b}',
			'2024-02-29', '2024-03-31 01:30:00.123', '2024-10-27 02:30:00.000001', '2024-03-31 02:30:00.12+00', '23:30:00.5+00')`,
	stream: []string{
		`INSERT INTO $t VALUES (2, 'Zoë "Z" 😀 and a name of more than sixteen bytes', NULL, 'us', -300, -77, -1e30, 0.1, false, -9876543210.99, '-7', '', '{}',
			'1969-12-31', '1969-12-31 23:59:59.999', '1900-01-01 00:00:00', '1890-06-01 12:00:00+00', '00:00:00+00')`,
		`INSERT INTO $t (id, name) VALUES (3, 'nulls')`,
		`UPDATE $t SET name = 'Anna', region = 'asia', price = 0 WHERE id = 1`,
		`UPDATE $t SET id = 4 WHERE id = 3`,
		`DELETE FROM $t WHERE id = 2`,
	},
	config: withSchemas,
}

const (
	unwrap = "d:ExtractNewRecordState"
	// rewrite leaves no null value, on which several of Kafka's transforms fail.
	rewrite = unwrap + " | delete.tombstone.handling.mode=rewrite"
)

func TestUnwrap(t *testing.T) {
	const changes = "d:ExtractChangedRecordState | header.changed.name=Changed | header.unchanged.name=Unchanged"
	perTable(orders, map[string]chain{
		"plain":      {unwrap},
		"dropped":    {unwrap + " | delete.tombstone.handling.mode=drop"},
		"tombstoned": {unwrap + " | delete.tombstone.handling.mode=delete-to-tombstone | add.headers=op"},
		"rewritten":  {rewrite + " | replace.null.with.default=false"},
		"kept":       {unwrap + " | delete.tombstone.handling.mode=rewrite-with-tombstone | add.headers=op,db,source.table:from,lsn | add.headers.prefix=cdc_"},
		"late":       {`k:RegexRouter | regex=(.*) | replacement=$1.x`, unwrap + " | delete.tombstone.handling.mode=rewrite-with-tombstone | add.headers=op,db"},
		"routed": {
			rewrite + " | add.fields=op,table,lsn,source.ts_ms,ts_us,snapshot,id:tx,schema:space,nothing",
			`k:RegexRouter | regex=([^.]+)\.([^.]+)\.(?<table>[^.]+) | replacement=$1_x.${table}`,
		},
		"bare":    {unwrap + " | add.fields=op, source.db | add.fields.prefix="},
		"changes": {changes},
		"slim":    {changes, unwrap + " | drop.fields.header.name=Unchanged | add.fields=op"},
		"slimmer": {changes, rewrite + " | drop.fields.header.name=Unchanged | drop.fields.keep.schema.compatible=false | drop.fields.from.key=true"},
	}).compare(t)
}

func TestRoutingByField(t *testing.T) {
	scenario{
		setup: `CREATE TABLE t (id int PRIMARY KEY, target text); ALTER TABLE t REPLICA IDENTITY FULL;
			INSERT INTO t VALUES (1, '$prefix.one'), (2, NULL), (3, ' ')`,
		stream: []string{`UPDATE t SET target = '$prefix.two' WHERE id = 2`, `DELETE FROM t`},
		config: chain{unwrap + " | route.by.field=target"}.addTo(settings{}, "t"),
	}.compare(t)
}

func TestFieldTransforms(t *testing.T) {
	s := orders
	s.walfeed = settings{"hiding.rules.allow.unmatched": "true"}
	perTable(s, map[string]chain{
		"rekeyed":   {rewrite, "k:ValueToKey | fields=name,note", "k:ExtractField$Key | field=name"},
		"deep_key":  {unwrap + " | delete.tombstone.handling.mode=drop", "k:HoistField$Value | field=a.b", "k:ValueToKey | fields=`a.b`.region | field.syntax.version=V2"},
		"extracted": {"k:ExtractField$Key | field=id", "k:ExtractField$Value | field=after.note | field.syntax.version=V2"},
		"kept_null": {"k:ExtractField$Value | field=after", "k:ExtractField$Value | field=note | replace.null.with.default=false"},
		"replaced":  {unwrap, "k:ReplaceField$Value | exclude=raw,tags | renames=name:who,note:name", "k:ReplaceField$Key | renames=id:pk"},
		"included":  {"k:ReplaceField$Value | include=op,after,before | exclude=before"},
		"masked":    {rewrite, "k:MaskField$Value | fields=name,note,small,big,ratio,single,paid,tags,day,absent"},
		"starred":   {rewrite, "k:MaskField$Value | fields=name,small,big,ratio,single,price | replacement=19.25", "k:MaskField$Key | fields=id | replacement=9"},
		"inserted": {
			unwrap, "k:InsertField$Value | topic.field=topic! | partition.field=part | timestamp.field=when? | static.field=origin | static.value=shop",
			"k:InsertField$Key | static.field=tenant! | static.value=a",
		},
		"to_text":  {unwrap, "k:Cast$Value | spec=id:string,ratio:string,single:string,paid:string,price:string,raw:string,name:string,note:boolean"},
		"to_ints":  {unwrap, "k:Cast$Value | spec=small:int8,big:int32,ratio:int16,single:int64,paid:int8,price:int32,digits:int16"},
		"to_reals": {unwrap, "k:Cast$Value | spec=small:boolean,big:float32,ratio:boolean,single:float64,price:float64,digits:float32"},
		"cast_key": {"k:ExtractField$Key | field=id", "k:Cast$Key | spec=string"},
		"flat":     {"k:Flatten$Value | delimiter=_", "k:Flatten$Key"},
		"hoisted":  {rewrite, "k:HoistField$Value | field=row", "k:HoistField$Key | field=k"},
		"named":    {unwrap, "k:SetSchemaMetadata$Value | schema.name=shop.Order | schema.version=3", "k:SetSchemaMetadata$Key | schema.name=shop.Id"},
	}).compare(t)
}

func TestHeaderTransforms(t *testing.T) {
	literals := chain{"k:DropHeaders | headers=__debezium.context.taskId,__debezium.context.runId"}
	for _, literal := range []string{"walfeed", "007", "-40000", "1.10", "1e3", "true", "null", "", "2024-01-02", "v1.2", "a b"} {
		literals = append(literals, "k:InsertHeader | header=h | value.literal="+literal)
	}
	perTable(orders, map[string]chain{
		"literals": literals,
		"moved":    {rewrite, "k:HeaderFrom$Value | fields=name,note,price,tags,raw | headers=who,note,price,tags,raw | operation=move"},
		"copied":   {"k:HeaderFrom$Key | fields=id | headers=pk | operation=copy"},
		"to_value": {
			"d:ExtractChangedRecordState | header.changed.name=Changed", rewrite,
			"d:HeaderToValue | headers=Changed,__debezium.context.taskId | fields=changed,meta.task | operation=move",
		},
		"nested": {"d:HeaderToValue | headers=__debezium.context.connectorName | fields=source.kind | operation=copy"},
	}).compare(t)
}

func TestTimeTransforms(t *testing.T) {
	const convert, zone = "k:TimestampConverter$Value | ", "d:TimezoneConverter | converted.timezone="
	chains := map[string]chain{
		"to_text": {
			unwrap, convert + "field=at | target.type=string | format=G yy yyyy YYYY M MM MMM MMMM w W D d F E EEEE u a H k K h m s S SSSSSS z Z XXX 'o''clock'",
			convert + "field=micros | target.type=string | format=yyyy-MM-dd HH:mm:ss.SSS | unix.precision=microseconds",
		},
		"to_types": {unwrap, convert + "field=at | target.type=Date", convert + "field=micros | target.type=Time | unix.precision=microseconds",
			convert + "field=big | target.type=Timestamp | unix.precision=seconds", "k:Cast$Value | spec=big:int64"},
		"parsed":   {unwrap, convert + "field=zoned | target.type=unix | format=yyyy-MM-dd'T'HH:mm:ss.SSSSSSX | unix.precision=microseconds"},
		"whole":    {"k:ExtractField$Value | field=after.at | field.syntax.version=V2", convert + "target.type=string | format=yyyyMMdd"},
		"paris":    {zone + "Europe/Paris"},
		"fixed":    {zone + "-03:30 | include.list=source:$t:at,$t:after.zoned"},
		"excluded": {zone + "Asia/Kolkata | exclude.list=topic:$prefix.public.$t:micros"},
		"other":    {zone + "+01:00 | include.list=source:elsewhere"},
	}
	perTable(orders, chains).compare(t)
}

// TestTransformsOfConnectTypes covers the types that Java holds as dates and decimals.
func TestTransformsOfConnectTypes(t *testing.T) {
	s := orders
	s.config = rig.Merge(withSchemas, settings{"time.precision.mode": "connect"})
	s.stream = []string{`INSERT INTO $t (id, name, day, at, price) VALUES (2, 'old', '0001-01-01', '1500-03-01 10:00', 1)`}
	perTable(s, map[string]chain{
		"printed": {unwrap, "k:TimestampConverter$Value | field=day | target.type=string | format=G yyyy-MM-dd E",
			"k:TimestampConverter$Value | field=at | target.type=string | format=yyyy-MM-dd HH:mm",
			"k:TimestampConverter$Value | field=at | target.type=Timestamp | format=yyyy-MM-dd HH:mm"},
		"numbers": {unwrap, "k:Cast$Value | spec=day:int64,at:float64,micros:string"},
		"masked":  {unwrap, "k:MaskField$Value | fields=day,at"},
		"zoned":   {"d:TimezoneConverter | converted.timezone=America/New_York"},
		"spread":  {"d:partitions.PartitionRouting | partition.payload.fields=change.day,change.at | partition.topic.num=3"},
	}).compare(t)
}

func TestRouters(t *testing.T) {
	const spread = "d:partitions.PartitionRouting | partition.topic.num=3 | partition.payload.fields="
	chains := map[string]chain{
		"logical": {`d:ByLogicalTableRouter | topic.regex=(.*)\.public\.(.*) | topic.replacement=$1.all-$2`},
		"successor": {`d:ToLogicalTopicRouter | topic.regex=(.*)\.public\.(.*) | topic.replacement=$1.all-$2 | schema.name.adjustment.mode=avro` +
			` | key.field.regex=.*\.(\w{4}).* | key.field.replacement=$1`},
		"trusted":   {`d:ByLogicalTableRouter | topic.regex=(.*) | topic.replacement=$1.x | key.enforce.uniqueness=false`, unwrap},
		"unmatched": {`d:ByLogicalTableRouter | topic.regex=public | topic.replacement=x`, `k:RegexRouter | regex=public | replacement=x`},
	}
	for _, hash := range []string{"java", "murmur"} {
		for i, fields := range []string{"change.name", "change.big,source.table", "after.price,before.price", "change.ratio,change.single,change.paid", "change.tags,change.raw,change.small,change.absent"} {
			// The field shows the partition among many more than the topic has.
			chains[fmt.Sprint(hash, i)] = chain{
				strings.Replace(spread, "=3", "=1000003", 1) + fields + " | partition.hash.function=" + hash,
				"k:InsertField$Value | partition.field=chosen",
				spread + "source.table,change.name | partition.hash.function=" + hash,
			}
		}
	}
	perTable(orders, chains).compare(t)
}

func TestPredicates(t *testing.T) {
	s := orders
	s.setup, s.stream = strings.ReplaceAll(s.setup, "$t", "t"), []string{strings.ReplaceAll(strings.Join(s.stream, ";"), "$t", "t")}
	s.config = chain{
		"k:Filter | predicate=rekeyed",
		"k:InsertHeader | header=gone | value.literal=yes | predicate=tombstone",
		"k:MaskField$Value | fields=op | replacement=x | predicate=tombstone | negate=true",
	}.addTo(settings{
		"predicates":                "rekeyed,tombstone",
		"predicates.rekeyed.type":   packages.Replace("k:predicates.HasHeaderKey"),
		"predicates.rekeyed.name":   "__debezium.newkey",
		"predicates.tombstone.type": packages.Replace("k:predicates.RecordIsTombstone"),
	}, "t")
	s.compare(t)
}
