package flink

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/flinksql"
	"github.com/walfeed/walfeed/schema/java"
)

// A conversion changes a value that is not null. Its errors never quote the value.
type conversion func(value schema.Value, arena *schema.Arena) (schema.Value, error)

var integerTypes = map[string]struct {
	physical schema.Type
	most     int64
}{
	"TINYINT": {schema.Int8, math.MaxInt8}, "SMALLINT": {schema.Int16, math.MaxInt16},
	"INT": {schema.Int32, math.MaxInt32}, "BIGINT": {schema.Int64, math.MaxInt64},
}

func isInteger(t flinksql.Type) bool { return integerTypes[t.Name].most != 0 }

func isText(t flinksql.Type) bool { return t.Is("STRING", "VARCHAR", "CHAR") }

func isBinary(t flinksql.Type) bool { return t.Is("BYTES", "VARBINARY", "BINARY") }

func isFractional(t flinksql.Type) bool { return t.Is("DECIMAL", "FLOAT", "DOUBLE") }

func isTimestamp(t flinksql.Type) bool { return t.Is("TIMESTAMP", "TIMESTAMP_LTZ") }

// cast gives a column the type that a job declares. It changes a value's form, but never rounds or cuts it.
func (o *Options) cast(c Column, target flinksql.Type) (Column, error) {
	source := c.Type
	c.Type = target
	switch {
	case source.Is("ARRAY", "MAP") && target.Name == source.Name:
		return o.castElements(c, source)
	case source.Name == target.Name, isBinary(source) && isBinary(target),
		(isInteger(source) || isFractional(source)) && isFractional(target):
		return c, nil
	case isText(target) && !isBinary(source) && !source.Is("ARRAY", "MAP"):
		return c.asText(schema.Optional(schema.String)), nil
	case isInteger(target) && isInteger(source):
		return c.asInteger(), nil
	case isInteger(target) && source.Is("DECIMAL"):
		return c.asText(schema.Optional(schema.String)).then(c.schema, parseWhole).asInteger(), nil
	case isTimestamp(target) && c.origin == fromCommitTime && isInteger(source):
		return c.then(schema.Optional(schema.String), func(millis schema.Value, arena *schema.Arena) (schema.Value, error) {
			return o.timestamp(time.UnixMilli(millis.Int()), target, arena), nil
		}), nil
	case isTimestamp(target) && isTimestamp(source) && c.schema.Type == schema.String:
		return c.then(schema.Optional(schema.String), o.changeZone(source, target)), nil
	}
	return c, fmt.Errorf("its type is %s, which cannot be read as %s: declare it as %[1]s", source, target)
}

// castElements casts what an array or a map holds.
func (o *Options) castElements(c Column, source flinksql.Type) (Column, error) {
	last := len(source.Elements) - 1
	if c.schema.Type != schema.Array && c.schema.Type != schema.Map {
		return c, nil
	}
	held := c.schema.Items
	if held == nil {
		held = c.schema.Values
	}
	element, err := o.cast(Column{Type: source.Elements[last], schema: held}, c.Type.Elements[last])
	if err != nil {
		return c, fmt.Errorf("an element: %w", err)
	}
	return c.holding(element), nil
}

// holding returns an array column whose elements go through element's conversion.
func (c Column) holding(element Column) Column {
	if element.convert == nil {
		return c
	}
	array := &schema.Schema{Type: schema.Array, Optional: true, Items: element.schema}
	return c.then(array, func(value schema.Value, arena *schema.Arena) (_ schema.Value, err error) {
		items := arena.Values(len(value.Items()))
		for i, item := range value.Items() {
			if !item.IsNull() {
				if items[i], err = element.convert(item, arena); err != nil {
					return value, err
				}
			}
		}
		return schema.IrregularValue(items, value.Irregularity()), nil
	})
}

// finish applies what the format and the sink's options ask of every column.
func (o *Options) finish(c Column, format Format) Column {
	switch {
	case c.Type.Is("ARRAY") && c.schema.Type == schema.Array:
		element := o.finish(Column{Type: c.Type.Elements[0], schema: c.schema.Items}, format)
		c.Type.Elements = []flinksql.Type{element.Type}
		return c.holding(element)
	case format == DorisJSON && c.Type.Is("TIMESTAMP_LTZ") && c.schema.Type == schema.String:
		local := flinksql.Type{Name: "TIMESTAMP", Parameters: c.Type.Parameters}
		c = c.then(schema.Optional(schema.String), o.changeZone(c.Type, local))
		c.Type = local
	case (format == DorisJSON || o.PlainDecimals) && c.schema.Name == schema.DecimalName:
		// Up to six places, a decimal is written without an exponent anyway.
		if scale, _ := c.schema.DecimalScale(); scale < 0 || scale > 6 {
			return c.asText(&schema.Schema{Type: schema.String, Optional: true, Name: schema.NumberName})
		}
	}
	return c
}

// then adds a conversion whose results have the schema s.
func (c Column) then(s *schema.Schema, next conversion) Column {
	first := c.convert
	c.schema, c.convert = s, next
	if first != nil {
		c.convert = func(value schema.Value, arena *schema.Arena) (schema.Value, error) {
			value, err := first(value, arena)
			if err != nil {
				return value, err
			}
			return next(value, arena)
		}
	}
	return c
}

func (c Column) asInteger() Column {
	target := integerTypes[c.Type.Name]
	tooLarge := fmt.Errorf("a value does not fit %s: declare a wider type", c.Type)
	return c.then(schema.Optional(target.physical), func(value schema.Value, _ *schema.Arena) (schema.Value, error) {
		if number := value.Int(); number > target.most || number < -target.most-1 {
			return value, tooLarge
		}
		return value, nil
	})
}

var errNotWhole = errors.New("a value is not a whole number of 64 bits: declare the column as DECIMAL")

func parseWhole(value schema.Value, _ *schema.Arena) (schema.Value, error) {
	whole, fraction, _ := bytes.Cut(value.Bytes(), []byte("."))
	number, err := strconv.ParseInt(borrow(whole), 10, 64)
	if err != nil || len(bytes.TrimRight(fraction, "0")) > 0 {
		return value, errNotWhole
	}
	return schema.IntValue(number), nil
}

// asText prints a single value, and gives it the schema s.
func (c Column) asText(s *schema.Schema) Column {
	var write func(dst []byte, value schema.Value) []byte
	switch from := c.schema; {
	case from.Type == schema.String:
		c.schema = s
		return c
	case from.Name == schema.DecimalName:
		scale, _ := from.DecimalScale() // the builder made the schema
		write = func(dst []byte, value schema.Value) []byte { return appendPlainDecimal(dst, value.Bytes(), scale) }
	case from.Type == schema.Boolean:
		write = func(dst []byte, value schema.Value) []byte { return strconv.AppendBool(dst, value.Bool()) }
	case from.Type == schema.Float32:
		write = func(dst []byte, value schema.Value) []byte { return java.AppendFloat(dst, float32(value.Float())) }
	case from.Type == schema.Float64:
		write = func(dst []byte, value schema.Value) []byte { return java.AppendDouble(dst, value.Float()) }
	case from.Type >= schema.Int8 && from.Type <= schema.Int64 && (from.Name == "" || from.Name == "io.debezium.time.MicroDuration"):
		write = func(dst []byte, value schema.Value) []byte { return strconv.AppendInt(dst, value.Int(), 10) }
	default:
		return c.then(s, func(value schema.Value, _ *schema.Arena) (schema.Value, error) { return value, errNoText })
	}
	return c.then(s, func(value schema.Value, arena *schema.Arena) (schema.Value, error) {
		return schema.PlainValue(arena.Keep(write(arena.Buffer(), value))), nil
	})
}

var errNoText = errors.New("its type has no text form here: set type.mapping=flink, or name the column in column.as.text.list")

// appendPlainDecimal is BigDecimal.toPlainString.
func appendPlainDecimal(dst, unscaled []byte, scale int) []byte {
	start := len(dst)
	if dst = java.AppendBigDecimal(dst, unscaled, 0); dst[start] == '-' {
		start++
	}
	for ; scale < 0 && dst[start] != '0'; scale++ {
		dst = append(dst, '0')
	}
	if scale <= 0 {
		return dst
	}
	for len(dst)-start <= scale {
		dst = slices.Insert(dst, start, '0')
	}
	return slices.Insert(dst, len(dst)-scale, '.')
}

func (o *Options) timestampLayout() string {
	if o.Records.Types.FlinkISO {
		return "2006-01-02T15:04:05.999999"
	}
	return "2006-01-02 15:04:05.999999"
}

func (o *Options) timestamp(moment time.Time, t flinksql.Type, arena *schema.Arena) schema.Value {
	if t.Is("TIMESTAMP") {
		return schema.PlainValue(arena.Keep(moment.In(o.Zone).AppendFormat(arena.Buffer(), o.timestampLayout())))
	}
	return schema.PlainValue(arena.Keep(append(moment.UTC().AppendFormat(arena.Buffer(), o.timestampLayout()), 'Z')))
}

var errDistantYear = errors.New("a timestamp outside the years 0 to 9999 cannot change its zone: declare it as STRING, or list it in column.as.text.list")

// changeZone converts between an instant and the wall clock of the job's zone.
func (o *Options) changeZone(source, target flinksql.Type) conversion {
	zone := time.UTC
	if source.Is("TIMESTAMP") {
		zone = o.Zone
	}
	return func(value schema.Value, arena *schema.Arena) (schema.Value, error) {
		moment, err := time.ParseInLocation(o.timestampLayout(), borrow(bytes.TrimSuffix(value.Bytes(), []byte("Z"))), zone)
		if err != nil {
			return value, errDistantYear
		}
		return o.timestamp(moment, target, arena), nil
	}
}

// borrow views bytes as a string for a parser that keeps nothing, which spares a row an allocation.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) } //nolint:gosec // see above
