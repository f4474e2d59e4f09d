package pgtypes

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/walfeed/walfeed/schema"
)

var builtIn = pgtype.NewMap()

// columnOf reads a declaration such as "numeric(5,2)[][]".
func columnOf(declaration string) *schema.Column {
	column := &schema.Column{Name: "c", Modifier: -1, Dimensions: strings.Count(declaration, "[]")}
	name, arguments, sized := strings.Cut(strings.TrimRight(declaration, "[])"), "(")
	t := &schema.ColumnType{Name: name, Kind: schema.KindBase, OID: 20000, Delimiter: ','}
	if known, found := builtIn.TypeForName(name); found {
		t.OID = known.OID
	}
	first, second, _ := strings.Cut(arguments, ",")
	size, _ := strconv.Atoi(first)
	scale, _ := strconv.Atoi(second)
	switch name {
	case "money":
		t.OID, t.MoneyScale, sized = moneyOID, size, false
	case "timetz":
		t.OID = pgtype.TimetzOID
	case "box":
		t.Delimiter = ';'
	case "mood":
		t.Kind, t.Labels = schema.KindEnum, []string{"sad", "it's ok"}
	case "composite":
		t.Kind = schema.KindComposite
	case "price":
		t.Kind, t.Base, t.BaseModifier = schema.KindDomain, columnOf("numeric").Type, columnOf("numeric(5,2)").Modifier
	case "numeric":
		size = size<<16 | scale&0x7ff + 4
	case "varchar", "bpchar":
		size += 4
	}
	if sized {
		column.Modifier = int32(size)
	}
	if column.Type = t; column.Dimensions > 0 {
		column.Type = &schema.ColumnType{Name: "_" + name, Kind: schema.KindArray, OID: 20001, Element: t}
	}
	return column
}

// show prints a value compactly, and fails if it breaks its schema.
func show(t testing.TB, s *schema.Schema, v *schema.Value) string {
	if v.IsNull() {
		if !s.Optional {
			t.Fatalf("null under a required %v", s.Type)
		}
		return "null"
	}
	var parts []string
	for i := range v.Items() {
		item := s.Of(v).Items
		switch s.Type {
		case schema.Struct:
			item = s.Fields[i].Schema
		case schema.Map:
			item = []*schema.Schema{s.Keys, s.Values}[i%2]
		}
		parts = append(parts, show(t, item, &v.Items()[i]))
	}
	if s.Type == schema.Struct && len(parts) != len(s.Fields) {
		t.Fatalf("%d values for %d fields", len(parts), len(s.Fields))
	}
	switch s.Type {
	case schema.Array, schema.Struct, schema.Map:
		return "[" + strings.Join(parts, " ") + "]"
	case schema.Boolean:
		return fmt.Sprint(v.Bool())
	case schema.Float32, schema.Float64:
		return fmt.Sprint(v.Float())
	case schema.String:
		return string(v.Bytes())
	case schema.Bytes:
		return fmt.Sprintf("%x", v.Bytes())
	default:
		return fmt.Sprint(v.Int())
	}
}

const isUnfit = "unfit"

type conversion struct {
	options                 Options
	declaration, text, want string
}

var conversions = []conversion{
	{Options{}, "bool", "t", "true"},
	{Options{}, "int8", "-9223372036854775808", "-9223372036854775808"},
	{Options{}, "float4", "0.1", "0.10000000149011612"},
	{Options{}, "float8", "-Infinity", "-Inf"},
	{Options{}, "text", "é\"\n", "é\"\n"},
	{Options{}, "uuid", "b68a35a7-17ad-35b3-af2a-ae46edb4545a", "b68a35a7-17ad-35b3-af2a-ae46edb4545a"},
	{Options{}, "bit(1)", "1", "true"},
	{Options{}, "varbit", "0001000000011", "0302"},
	{Options{}, "bytea", `\x00ff`, "00ff"},
	{Options{Binary: BinaryBase64}, "bytea", `\xfbff`, "+/8="},
	{Options{Binary: BinaryBase64URL}, "bytea", `\xfbff`, "-_8="},
	{Options{Binary: BinaryHex}, "bytea", `\xfbff`, "fbff"},

	{Options{}, "numeric(12,2)", "1.28", "0080"},
	{Options{}, "numeric(12,2)", "-1.28", "80"},
	{Options{}, "numeric(38,18)", "-18.446744073709551616", "ff0000000000000000"},
	{Options{}, "numeric(12,2)", "NaN", isUnfit},
	{Options{}, "price", "2.56", "0100"},
	{Options{}, "numeric", "1.5000000000000000000000", "[1 0f]"},
	{Options{}, "numeric", "100", "[0 64]"},
	{Options{Decimal: DecimalString}, "numeric", "-Infinity", "NEGATIVE_INFINITY"},
	{Options{Decimal: DecimalString}, "numeric(5,2)", "1.50", "1.50"},
	{Options{Decimal: DecimalDouble}, "numeric", "1" + strings.Repeat("0", 400), isUnfit},

	{Options{Decimal: DecimalString}, "money(2)", "-$92,233,720,368,547,758.08", "-92233720368547758.08"},
	{Options{Decimal: DecimalString}, "money(2)", "-1.234,05 €", "-1234.05"},
	{Options{Decimal: DecimalString}, "money(2)", "(HK$0.05)", "-0.05"},
	{Options{Decimal: DecimalString}, "money(0)", "￥1,234", "1234"},
	{Options{Decimal: DecimalDouble}, "money(3)", "د.ك. 1.234-", "-1.234"},
	{Options{}, "money(0)", "￥1", "64"},
	{Options{}, "money(3)", "1.230", "7b"},
	{Options{}, "money(3)", "1.235", isUnfit},
	{Options{MoneyDigits: new(2)}, "money(3)", "1.235", "7c"},

	{Options{}, "date", "0001-12-31 BC", "-719163"},
	{Options{}, "date", "infinity", "2146033979"},
	{Options{Time: TimeISOString}, "date", "21016-11-04", "+21016-11-04Z"},
	{Options{}, "time(3)", "24:00:00", "86400000"},
	{Options{}, "time", "00:00:01.5", "1500000"},
	{Options{Time: TimeNanoseconds}, "time", "00:00:00.000001", "1000"},
	{Options{Time: TimeISOString}, "time", "03:04:05.6", "03:04:05.6Z"},
	{Options{}, "timetz", "01:00:00.5+05:30:15", "19:29:45.5Z"},
	{Options{}, "timestamp(3)", "1969-12-31 23:59:59.999", "-1"},
	{Options{}, "timestamp", "1969-12-31 23:59:59.999999", "-1"},
	{Options{}, "timestamp", "infinity", "9223372036854775807"},
	{Options{}, "timestamp(0)", "-infinity", "-9223372036832400000"},
	{Options{}, "timestamp", "294276-12-31 23:59:59", isUnfit},
	{Options{Time: TimeNanoseconds}, "timestamp", "2262-04-11 23:47:16.854775", "9223372036854775000"},
	{Options{Time: TimeNanoseconds}, "timestamp", "2262-04-11 23:47:16.854776", isUnfit},
	{Options{Time: TimeISOString}, "timestamp", "infinity", "+292278994-08-16T23:00:00Z"},
	{Options{}, "timestamptz", "2020-01-02 03:04:05.6+00", "2020-01-02T03:04:05.600000Z"},
	{Options{}, "timestamptz(0)", "2020-01-02 03:04:05+00", "2020-01-02T03:04:05Z"},
	{Options{}, "timestamptz(2)", "2020-01-01 00:04:05+05:30", "2019-12-31T18:34:05.00Z"},
	{Options{}, "timestamptz", "0044-03-15 12:00:00+00 BC", "-0043-03-15T12:00:00.000000Z"},
	{Options{Time: TimeStructured}, "timestamptz(3)", "2020-01-02 03:04:05.6+00", "[2020 1 2 3 4 5 600000000 0 Z null 3]"},
	{Options{Time: TimeStructured}, "date", "-infinity", "[null null null NEGATIVE_INFINITY]"},
	{Options{Time: TimeStructured}, "timetz", "24:00:00-02", "[24 0 0 0 -7200 6]"},

	{Options{}, "interval", "1 mon -1 days +00:00:00.000001", "2543400000001"},
	{Options{}, "interval", "1000 years 00:00:00.000001", "31557600000000001"},
	{Options{DebeziumShape: true}, "interval", "1000 years 00:00:00.000001", "31557600000000000"},
	{Options{}, "interval", "178000000 years", isUnfit},
	{Options{}, "interval", "infinity", isUnfit},
	{Options{Interval: IntervalString}, "interval", "1 year 2 mons 3 days -100:05:00.78", "P1Y2M3DT-100H-5M-0.78S"},
	{Options{Time: TimeStructured}, "interval", "-01:02:03.5", "[0 0 0 -1 -2 -3 -500000000 6]"},

	{Options{}, "hstore", `"q"=>NULL, "b"=>"\"\\` + "\x01" + `", "a"=>""`, `{"q":null,"a":"","b":"\"\\\u0001"}`},
	{Options{Hstore: HstoreMap}, "hstore", `"b"=>"1", "p"=>"2"`, "[p 2 b 1]"},
	{Options{}, "point", "(1,-2)", "[1 -2 0101000000000000000000f03f00000000000000c0 null]"},
	{Options{}, "line", "{1,-1,0}", "[1 -1 0]"},
	{Options{}, "path", "((0,0))", "[010200000001000000" + strings.Repeat("0", 32) + " null [type path closed true]]"},
	{Options{}, "polygon", "((0,0))", "[01030000000100000001000000" + strings.Repeat("0", 32) + " null [type polygon]]"},
	{Options{}, "geography", "0107000020E610000000000000", "[0107000020e610000000000000 4326]"},
	{Options{}, "vector", "[0.1,-2]", "[0.1 -2]"},
	{Options{}, "sparsevec", "{1:0.5,4:2}/5", "[5 [4 2 1 0.5]]"},
	{Options{}, "sparsevec", "{}/40000", isUnfit},

	{Options{}, "text[]", `{a,NULL,"NULL","x,\"}",""}`, `[a null NULL x,"} ]`},
	{Options{}, "int4[]", "[0:1]={1,2}", "[1 2]"},
	{Options{}, "int4[][]", "{{1,2},{3,NULL}}", "[[1 2] [3 null]]"},
	{Options{}, "int4[][]", "{}", "[]"},
	{Options{}, "int4[][]", "{1}", "[1]"},
	{Options{FixedDimensions: true}, "int4[][]", "{1}", isUnfit},
	{Options{FixedDimensions: true}, "int4[][]", "{}", "[]"},
	{Options{}, "int4[]", "[0:0][2:2]={{1}}", "[[1]]"},
	{Options{Flink: true}, "int4[]", "{{1}}", isUnfit},
	{Options{}, "bytea[]", `{"\\x01"}`, "[01]"},
	{Options{}, "price[]", "{1.00,NULL}", "[64 null]"},
	{Options{}, "mood[]", "{sad,NULL}", "[sad null]"},
	{Options{RequiredElements: true}, "mood[]", "{sad,NULL}", isUnfit},
	{Options{}, "composite", "(1,a)", "(1,a)"},
	{Options{}, "composite[]", `{"(1,a)",NULL}`, "[(1,a) null]"},
	{Options{Unknown: UnknownBinary}, "composite", "(1)", "283129"},

	{Options{Flink: true}, "numeric", "0.33333333333333333333", "0.33333333333333333333"},
	{Options{Flink: true}, "timestamp", "2024-01-31 10:00:00.12345", "2024-01-31 10:00:00.12345"},
	{Options{Flink: true, FlinkISO: true}, "timestamptz", "2024-01-31 10:00:00+00", "2024-01-31T10:00:00Z"},
	{Options{Flink: true}, "date", "infinity", isUnfit},
	{Options{Flink: true}, "point", "(1.5,2)", `{"coordinates":"[[1.5,2.0]]","type":"Point","srid":0}`},
	{Options{Flink: true}, "box[]", "{(1,1),(0,0);(2,2),(0,0)}", "[(1,1),(0,0) (2,2),(0,0)]"},
}

func (c *conversion) mapping(t testing.TB) Mapping {
	mapping, published := Map(columnOf(c.declaration), &c.options)
	if !published {
		t.Fatalf("%s is not published", c.declaration)
	}
	return mapping
}

func (c *conversion) check(t *testing.T) (fits bool) {
	t.Helper()
	mapping := c.mapping(t)
	value, err := mapping.Convert([]byte(c.text), new(schema.Arena))
	got := isUnfit
	if err == nil {
		got = show(t, mapping.Schema, &value)
	} else if !errors.Is(err, ErrUnfit) || !strings.Contains(err.Error(), "column.as.text.list") {
		got = err.Error()
	}
	if got != c.want {
		t.Errorf("%s %q: got %s, want %s", c.declaration, c.text, got, c.want)
	}
	return err == nil
}

func TestValuesConvertWithoutAllocating(t *testing.T) {
	for _, c := range conversions {
		if !c.check(t) {
			continue
		}
		convert, text, arena := c.mapping(t).Convert, []byte(c.text), new(schema.Arena)
		row := func() {
			_, _ = convert(text, arena)
			arena.Reset()
		}
		for range 3 {
			row()
		}
		if allocations := testing.AllocsPerRun(10, row); allocations > 0 {
			t.Errorf("%s %q allocates %v times", c.declaration, c.text, allocations)
		}
	}
}

func TestFlinkGeometry(t *testing.T) {
	const one, two = "000000000000F03F", "0000000000000040"
	for text, want := range map[string]string{
		"01020000A0E610000002000000" + one + two + two + two + one + one: `{"coordinates":"[[1.0,2.0],[2.0,1.0]]","type":"LineString","srid":4326}`,
		"0107000000010000000101000000" + one + two:                       `{"geometries":"GEOMETRYCOLLECTION (POINT (1 2))","type":"GeometryCollection","srid":0}`,
		"010800000000000000": isUnfit,
	} {
		(&conversion{Options{Flink: true}, "geometry", text, want}).check(t)
	}
}

func TestFlinkTypes(t *testing.T) {
	for declaration, want := range map[string]string{
		"int2": "SMALLINT", "numeric": "DECIMAL(38,18)", "numeric(12,2)": "DECIMAL(12,2)", "numeric(3,-2)": "DECIMAL(5,0)",
		"numeric(78,0)": "DECIMAL(38,0)", "money(2)": "DECIMAL(38,2)", "varchar(20)": "VARCHAR(20)", "bit(9)": "BINARY(9)",
		"timestamptz(3)": "TIMESTAMP_LTZ(3)", "time": "TIME(6)", "date[][]": "ARRAY<ARRAY<DATE>>", "price[]": "ARRAY<DECIMAL(5,2)>",
		"interval": "BIGINT", "geometry": "STRING", "composite": "STRING", "vector": "ARRAY<DOUBLE>", "bytea": "BYTES",
	} {
		if got := FlinkType(columnOf(declaration), &Options{Flink: true}); got != want {
			t.Errorf("%s: got %s, want %s", declaration, got, want)
		}
	}
}

func TestColumnsThatDebeziumLeavesOut(t *testing.T) {
	for _, declaration := range []string{"composite", "composite[]", "price[]", "money(2)[]", "interval[]"} {
		if _, published := Map(columnOf(declaration), &Options{DebeziumShape: true, Unknown: UnknownOmitted}); published {
			t.Errorf("%s is published", declaration)
		}
	}
}

func TestDefaults(t *testing.T) {
	for _, c := range []struct{ declaration, expression, want string }{
		{"int4", "nextval('t_id_seq'::regclass)", "0"},
		{"int4", "'-1'::integer", "-1"},
		{"int4", "(1 + 2)", "null"},
		{"int2", "100000", "null"},
		{"text", "'it''s'::text", "it's"},
		{"text", "NULL::text", "null"},
		{"numeric(5,2)", "1.5", "0096"},
		{"numeric(5,2)", "1.555", "null"},
		{"numeric", "1.5", "null"},
		{"timestamptz", "CURRENT_TIMESTAMP", "1970-01-01T00:00:00.000000Z"},
		{"uuid", `('a"'::text || f())::uuid`, "null"},
		{"mood", "'it''s ok'::mood", "it's ok"},
		{"price", "1", "null"},
		{"int4[]", "'{}'::integer[]", "null"},
	} {
		column := columnOf(c.declaration)
		column.Default = c.expression
		mapping, _ := Map(column, &Options{})
		if got := show(t, mapping.Schema, &mapping.Schema.Default); got != c.want {
			t.Errorf("%s DEFAULT %s: got %s, want %s", c.declaration, c.expression, got, c.want)
		}
	}
}

// A null under a required schema would stop the connector at a delete.
func TestRequiredColumnsHaveFiller(t *testing.T) {
	for _, c := range conversions {
		column := columnOf(c.declaration)
		column.NotNull = true
		mapping, _ := Map(column, &c.options)
		if mapping.Filler.IsNull() {
			t.Errorf("%s has no filler", c.declaration)
		}
		show(t, mapping.Schema, &mapping.Filler)
	}
}

func TestPlaceholders(t *testing.T) {
	for declaration, want := range map[string]string{
		"jsonb": "ab", "bytea": "6162", "text[][]": "[[ab]]", "int4[]": "[97 98]", "hstore": `{"ab":"ab"}`,
		"uuid[]": "[187ef443-6122-31cc-af40-dc2b92f0eba0]", "float8[]": "null", "numeric(5,2)": "null",
	} {
		mapping, _ := Map(columnOf(declaration), &Options{Placeholder: []byte("ab")})
		if got := show(t, mapping.Schema, &mapping.Placeholder); got != want {
			t.Errorf("%s: got %s, want %s", declaration, got, want)
		}
	}
}

func BenchmarkConvert(b *testing.B) {
	for _, c := range []conversion{
		{declaration: "int8", text: "1234567"},
		{declaration: "numeric(12,2)", text: "1234.56"},
		{declaration: "numeric(38,18)", text: "1234.567890123456789012"},
		{declaration: "float8", text: "1424.7142857142858"},
		{declaration: "timestamp", text: "2026-01-01 10:11:12.123456"},
		{declaration: "timestamptz", text: "2026-01-01 10:11:12.123456+00"},
	} {
		b.Run(c.declaration, func(b *testing.B) {
			convert, text, arena := c.mapping(b).Convert, []byte(c.text), new(schema.Arena)
			for b.Loop() {
				_, _ = convert(text, arena)
				arena.Reset()
			}
		})
	}
}
