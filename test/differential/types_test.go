package differential

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

// sampled publishes each value by snapshot and by stream, and then has a delete
// fill in columns that are NOT NULL.
func sampled(prelude string, samples []rig.Sample, config settings) scenario {
	nullable := rig.SampleTable{Name: "nullable", Samples: samples}
	required := rig.SampleTable{Name: "required", Samples: samples, Required: true}
	return scenario{
		setup:  prelude + nullable.Create() + nullable.Insert(1) + required.Create() + required.Insert(1),
		stream: []string{nullable.Insert(101), "DELETE FROM nullable WHERE id = 1; DELETE FROM required"},
		// With two tables, the marks of a snapshot's first and last rows would depend on their order.
		config: rig.Merge(withSchemas, settings{"snapshot.include.collection.list": "public.nullable"}, config),
	}
}

// nullableOnly is sampled for what Debezium would turn into a null that its schema forbids.
func nullableOnly(samples []rig.Sample, config settings) scenario {
	table := rig.SampleTable{Name: "nullable", Samples: samples}
	return scenario{
		setup:  rig.SampleTypes + table.Create() + table.Insert(1),
		stream: []string{table.Insert(101)},
		config: rig.Merge(withSchemas, config),
	}
}

func (s scenario) accepting(differences ...difference) scenario {
	s.accepted = append(s.accepted, differences...)
	return s
}

// inColumns accepts any value in the columns whose names match pattern.
func inColumns(pattern, reason string) difference {
	return difference{reason, `("(?:` + pattern + `)":)(?:"(?:[^"\\]|\\.)*"|\{[^}]*\}|\[.*?\]+|[^,}]*)`, "$1<accepted>"}
}

func TestNumberTypes(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]settings{
		"precise":      nil,
		"string":       {"decimal.handling.mode": "string"},
		"double":       {"decimal.handling.mode": "double"},
		"money digits": {"money.fraction.digits": "1", "value.converter.decimal.format": "NUMERIC"},
	} {
		t.Run(name, sampled(rig.SampleTypes, rig.NumberSamples, config).compare)
	}
}

func TestTextTypes(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]settings{
		"default":    nil,
		"base64":     {"binary.handling.mode": "base64", "hstore.handling.mode": "map"},
		"base64 url": {"binary.handling.mode": "base64-url-safe"},
		"hex":        {"binary.handling.mode": "hex"},
	} {
		t.Run(name, sampled(rig.SampleTypes, rig.TextSamples, config).compare)
	}
}

func TestTimeTypes(t *testing.T) {
	t.Parallel()
	for i, mode := range []string{"adaptive", "adaptive_time_microseconds", "connect", "isostring", "microseconds", "nanoseconds", "structured"} {
		config := settings{"time.precision.mode": mode, "interval.handling.mode": []string{"numeric", "string"}[i%2]}
		s := sampled(rig.SampleTypes, rig.TimeSamples, config)
		if mode == "nanoseconds" { // Debezium has no filler for a NanoTimestamp, and fails
			s = nullableOnly(rig.TimeSamples, config)
		}
		t.Run(mode, s.compare)
	}
}

func TestGeometricTypes(t *testing.T) {
	sampled("CREATE EXTENSION postgis;", slices.Concat(rig.GeometricSamples, []rig.Sample{
		{Type: "geometry", Values: []string{"SRID=3857;POINT(1 2)", "LINESTRING Z(0 0 1,1 1 2)", "GEOMETRYCOLLECTION EMPTY", "CIRCULARSTRING(0 0,1 1,2 0)"}},
		{Type: "geography", Values: []string{"POINT(-71 42)", "POLYGON((0 0,1 0,0 1,0 0))"}},
		{Type: "geometry(Point,4326)", Values: []string{"SRID=4326;POINT(1 2)"}},
		{Type: "geometry[]", Values: []string{"{POINT(1 2):NULL:SRID=4326;POINT(3 4)}"}},
		{Type: "geography[]", Values: []string{"{POINT(1 2)}"}},
	}), nil).compare(t)
}

func TestUnknownTypes(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]settings{
		"left out": nil,
		"as bytes": {"include.unknown.datatypes": "true"},
		"as hex":   {"include.unknown.datatypes": "true", "binary.handling.mode": "hex"},
	} {
		t.Run(name, sampled(rig.SampleTypes, rig.UnknownSamples, config).compare)
	}
}

func TestEdgesOfTypes(t *testing.T) {
	t.Parallel()
	edges := func(samples map[string][]string, config settings) scenario {
		var list []rig.Sample
		for _, columnType := range slices.Sorted(maps.Keys(samples)) {
			list = append(list, rig.Sample{Type: columnType, Values: samples[columnType]})
		}
		return nullableOnly(list, config)
	}
	endOfDay := map[string][]string{"time": {"24:00"}, "time(3)": {"24:00"}, "timetz": {"24:00-02"}}
	notFinite := map[string][]string{"numeric": {"NaN", "Infinity", "-Infinity"}, "numeric(5,2)": {"NaN"}}
	all := map[string][]string{"mood[]": {"{sad,NULL}"}}
	maps.Copy(all, endOfDay)
	maps.Copy(all, notFinite)
	for name, s := range map[string]scenario{
		"default":    edges(all, nil),
		"as strings": edges(all, settings{"decimal.handling.mode": "string", "time.precision.mode": "isostring"}),
		"connect":    edges(all, settings{"decimal.handling.mode": "double", "time.precision.mode": "connect"}),
		"structured": edges(endOfDay, settings{"time.precision.mode": "structured"}).accepting(
			inColumns("c_time|c_time_3", "Debezium turns the end of the day into null; walfeed gives hour 24"),
		),
		"Debezium's faults": edges(map[string][]string{
			"name": {"a"}, "box[]": {"{(1,1),(0,0);(3,3),(2,2)}"}, "timetz": {"01:00+05:30:15"},
			"timestamp": {"294276-12-31"}, "interval": {"178000000 years"}, "price[]": {"{1}"}, "circle[]": {`{"<(1,2),3>"}`},
		}, nil).accepting(
			inColumns("c_name|c_box_array|c_circle_array|c_timetz", "Debezium publishes null for a streamed name, an array of shapes and a zone with seconds; walfeed the value"),
			inColumns("c_timestamp|c_interval", "Debezium caps what overflows 64 bits; walfeed treats it as unfit, so null"),
		),
		"arrays": edges(map[string][]string{"bit(3)[]": {"{101}"}, "int[][]": {"{{1,2}}"}, "int": {"1"}}, settings{"value.converter.schemas.enable": "false"}).accepting(
			inColumns("c_int_array_array", "Debezium garbles an array of several dimensions; walfeed publishes it"),
			inColumns("c_bit_3_array", "Debezium gives an array of bits a scalar's schema, and always null; walfeed publishes the array"),
		),
	} {
		t.Run(name, s.compare)
	}
}

// walfeed runs under hostile settings, and Debezium, which would misread some, under plain ones.
func TestServerSettingsDoNotMatter(t *testing.T) {
	s := sampled(rig.SampleTypes, slices.Concat(rig.NumberSamples, rig.TextSamples, rig.TimeSamples), nil)
	role := rig.Unique("hostile")
	s.setup += "CREATE ROLE " + role + " SUPERUSER LOGIN PASSWORD 'hostile';"
	for _, setting := range []string{
		"DateStyle = 'German, DMY'", "IntervalStyle = sql_standard", "TimeZone = 'Asia/Kathmandu'", "lc_monetary = 'de_DE.UTF-8'",
		"bytea_output = escape", "extra_float_digits = -10", "client_encoding = LATIN1", "standard_conforming_strings = off",
	} {
		s.setup += "ALTER ROLE " + role + " SET " + setting + ";"
	}
	s.walfeed = settings{"database.user": role, "database.password": "hostile"}
	s.compare(t)
}

var columnsWithDefaults = strings.Join([]string{
	"s2 smallserial", "s4 serial", "s8 bigserial", "identity int GENERATED BY DEFAULT AS IDENTITY",
	"b1 bool DEFAULT true", "b2 bool NOT NULL DEFAULT isfinite(now())", "bit1 bit DEFAULT B'1'", "bit3 bit(3) DEFAULT B'101'", "vb varbit DEFAULT B'110'",
	"i1 int2 DEFAULT -1", "i2 int DEFAULT 1 + 2", "i3 int8 NOT NULL DEFAULT 9000000000", "i4 int DEFAULT NULL", "o oid DEFAULT 1",
	"f1 float4 DEFAULT 0.1", "f2 float8 DEFAULT -1e100", "f3 float8 DEFAULT 'NaN'", "f4 float8 DEFAULT pi()",
	"n1 numeric DEFAULT 1.50", "n2 numeric(6,2) NOT NULL DEFAULT -1.5", "n3 numeric(6,2) DEFAULT 1.555", "n4 numeric(6,0) DEFAULT abs(1)",
	"n5 numeric DEFAULT abs(1)", "m money DEFAULT 1",
	"t1 text DEFAULT 'it''s é \\'", "t2 varchar(9) NOT NULL DEFAULT ''", "t3 char(3) DEFAULT 'a'", "t4 text DEFAULT lower('A')",
	"t5 text DEFAULT 'a' || 'b'", "t6 varchar(9) DEFAULT NULL", "t7 text DEFAULT current_user", "ci citext DEFAULT 'a'",
	`j1 json DEFAULT '{"a": 1}'`, "j2 jsonb DEFAULT jsonb_build_array()", "x xml DEFAULT '<a/>'", "raw bytea DEFAULT 'a'",
	"u1 uuid DEFAULT 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "u2 uuid DEFAULT gen_random_uuid()",
	"d1 date DEFAULT '2020-01-02'", "d2 date DEFAULT current_date", "tm1 time DEFAULT '03:04:05.6'", "tm2 time(0) DEFAULT localtime", "tz timetz DEFAULT '03:04+02'",
	"ts1 timestamp DEFAULT '2020-01-02 03:04:05.6'", "ts2 timestamp(3) NOT NULL DEFAULT now()", "ts3 timestamp DEFAULT (now() AT TIME ZONE 'utc')",
	"tz1 timestamptz DEFAULT '2020-01-02 03:04:05.6+02'", "tz2 timestamptz NOT NULL DEFAULT current_timestamp", "tz3 timestamptz(0) DEFAULT now() + '1 day'",
	"iv1 interval DEFAULT '1 day 2 hours'", "iv2 interval DEFAULT make_interval()",
	"e mood NOT NULL DEFAULT 'sad'", "dom price DEFAULT 1", "a int[] DEFAULT '{1}'", "ip inet DEFAULT '10.0.0.1'",
}, ", ")

func TestColumnDefaults(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]settings{
		"default": nil,
		"strings": {"decimal.handling.mode": "string", "time.precision.mode": "isostring", "interval.handling.mode": "string"},
		"connect": {"decimal.handling.mode": "double", "time.precision.mode": "connect"},
	} {
		t.Run(name, scenario{
			setup:  rig.SampleTypes + "CREATE TABLE t (id int PRIMARY KEY, " + columnsWithDefaults + "); INSERT INTO t VALUES (1)",
			stream: []string{"INSERT INTO t (id, i1, t1, u2) VALUES (2, NULL, NULL, NULL)", "DELETE FROM t"},
			config: rig.Merge(withSchemas, config),
		}.compare)
	}
}

func TestToastPlaceholders(t *testing.T) {
	t.Parallel()
	const many = " FROM generate_series(1, 300) i)"
	columns := map[string]string{
		"text": "(SELECT string_agg(md5(i::text), '')", "varchar": "(SELECT string_agg(md5(i::text), '')", "xml": "(SELECT string_agg(md5(i::text), '')",
		"jsonb": "(SELECT jsonb_agg(md5(i::text))", "bytea": "(SELECT string_agg(sha256(i::text::bytea), '')",
		"hstore": "(SELECT hstore('k', string_agg(md5(i::text), ''))", "varbit": "(SELECT 'x' || string_agg(md5(i::text), '')",
		"text[]": "(SELECT array_agg(md5(i::text))", "jsonb[]": "(SELECT array_agg(to_jsonb(md5(i::text)))", "bytea[]": "(SELECT array_agg(sha256(i::text::bytea))",
		"uuid[]": "(SELECT array_agg(md5(i::text))", "int4[]": "(SELECT array_agg(hashint4(i))", "int8[]": "(SELECT array_agg(hashint4(i))",
		"date[]": "(SELECT array_agg(date '2020-01-01' + i)", "float8[]": "(SELECT array_agg(i)",
	}
	var definitions, values string
	for columnType, value := range columns {
		name := rig.Sample{Type: columnType}.ColumnName()
		definitions += "ALTER TABLE t ADD " + name + " " + columnType + ", ALTER " + name + " SET STORAGE EXTERNAL;"
		values += ", " + value + many + "::" + columnType
	}
	for name, config := range map[string]settings{
		"default": nil,
		"hex":     {"binary.handling.mode": "hex", "hstore.handling.mode": "map", "unavailable.value.placeholder": "hex:4142"},
		"base64":  {"binary.handling.mode": "base64", "unavailable.value.placeholder": "gône"},
	} {
		t.Run(name, scenario{
			setup: "CREATE EXTENSION hstore; CREATE TABLE t (id int PRIMARY KEY, n int) WITH (toast_tuple_target = 128);" +
				definitions + "INSERT INTO t VALUES (1, 1" + values + ")",
			stream: []string{"UPDATE t SET n = 2"},
			config: config,
		}.compare)
	}
}
