package pgtypes

// Options choose among the forms that a type can take. The zero value is
// walfeed's defaults.
type Options struct {
	Decimal  DecimalMode
	Time     TimeMode
	Binary   BinaryMode
	Hstore   HstoreMode
	Interval IntervalMode
	Unknown  UnknownMode

	// MoneyDigits is the scale that money is rounded to. When nil the scale is
	// 2, and a value that would need rounding is unfit.
	MoneyDigits *int
	// Placeholder stands for an unchanged TOAST value; nil means DefaultPlaceholder.
	Placeholder []byte
	// DebeziumShape keeps Debezium's limits: arrays have one dimension, arrays
	// of some types are left out, and intervals are rounded in floating point.
	DebeziumShape bool
	// DebeziumLosses rounds money to MoneyDigits' default, has no placeholder for bytea in base64, and implies RequiredElements.
	DebeziumLosses bool

	// FixedDimensions makes an array unfit if it has other dimensions than its schema, and RequiredElements
	// if it holds a NULL that its schema does not allow. Otherwise such an array is a schema.IrregularValue.
	FixedDimensions, RequiredElements bool

	// Flink follows Flink CDC's types where they differ: times and geometry are text.
	Flink bool
	// FlinkISO puts a T between a Flink timestamp's date and time.
	FlinkISO bool
}

// DefaultPlaceholder is Debezium's stand-in for an unchanged TOAST value.
const DefaultPlaceholder = "__debezium_unavailable_value"

// DecimalMode is the form of numeric and money.
type DecimalMode uint8

// The values of decimal.handling.mode.
const (
	DecimalPrecise DecimalMode = iota
	DecimalString
	DecimalDouble
)

// TimeMode is the form of dates and times.
type TimeMode uint8

// The values of time.precision.mode.
const (
	TimeAdaptive TimeMode = iota
	TimeAdaptiveMicroseconds
	TimeConnect
	TimeISOString
	TimeMicroseconds
	TimeNanoseconds
	TimeStructured
)

// BinaryMode is the form of bytea.
type BinaryMode uint8

// The values of binary.handling.mode.
const (
	BinaryBytes BinaryMode = iota
	BinaryBase64
	BinaryBase64URL
	BinaryHex
)

// HstoreMode is the form of hstore.
type HstoreMode uint8

// The values of hstore.handling.mode.
const (
	HstoreJSON HstoreMode = iota
	HstoreMap
)

// IntervalMode is the form of interval.
type IntervalMode uint8

// The values of interval.handling.mode.
const (
	IntervalNumeric IntervalMode = iota
	IntervalString
)

// UnknownMode says what becomes of a type that has no mapping of its own.
type UnknownMode uint8

// What include.unknown.datatypes means when unset, false and true.
const (
	UnknownText UnknownMode = iota
	UnknownOmitted
	UnknownBinary
)

// SessionSettings returns the settings under which PostgreSQL prints what the
// converters read. lc_monetary is left as it is, because it decides what a
// stored amount means.
func SessionSettings() map[string]string {
	return map[string]string{
		"client_encoding":             "UTF8",
		"DateStyle":                   "ISO",
		"IntervalStyle":               "postgres",
		"TimeZone":                    "UTC",
		"bytea_output":                "hex",
		"extra_float_digits":          "3",
		"standard_conforming_strings": "on",
	}
}
