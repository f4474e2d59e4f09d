package schema

import (
	"math"
	"strconv"
	"unsafe"
)

// Value is a Connect value. Only its Schema says which accessor applies. The
// zero Value is null. A Value borrows its bytes and items, usually from an
// Arena or a network buffer, and lives no longer than they do.
//
// Like slog.Value it packs its slices, since three words travel in registers.
type Value struct {
	data unsafe.Pointer // the first byte or item
	bits uint64         // a number, or the count of bytes or items
	form valueForm
}

// valueForm is a whole word, since a narrower store stalls the load that copies a Value.
type valueForm uint64

const (
	formNull valueForm = iota
	formNumber
	formNumeral
	formBytes
	formPlain
	// formItems and all above it hold items. See SteadyValue for the higher bits.
	formItems
	formIrregular // see IrregularValue
)

// IntValue holds an integer of any width.
func IntValue(n int64) Value { return Value{bits: uint64(n), form: formNumber} }

// FloatValue holds a Float32 or a Float64.
func FloatValue(f float64) Value { return Value{bits: math.Float64bits(f), form: formNumber} }

// NumeralValue holds a Float64 as the text that Java would print for it, which
// spares parsing it only to print it again.
func NumeralValue(text []byte) Value { return pack(text, formNumeral) }

// BoolValue holds a Boolean.
func BoolValue(b bool) Value {
	if b {
		return IntValue(1)
	}
	return IntValue(0)
}

// BytesValue holds Bytes, or a String in UTF-8.
func BytesValue(b []byte) Value { return pack(b, formBytes) }

// PlainValue holds a String known to be printable ASCII with no quote or
// backslash, which spares encoders a scan.
func PlainValue(b []byte) Value { return pack(b, formPlain) }

// StringValue copies s. It allocates, so it is for plans and not for rows.
func StringValue(s string) Value {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return BytesValue([]byte(s))
		}
	}
	return PlainValue([]byte(s))
}

// ItemsValue holds an Array's elements, a Struct's fields in schema order, or
// a Map's keys and values in turn.
func ItemsValue(items []Value) Value { return pack(items, formItems) }

func pack[Element byte | Value](elements []Element, form valueForm) Value {
	return Value{data: unsafe.Pointer(unsafe.SliceData(elements)), bits: uint64(len(elements)), form: form}
}

// IsNull reports whether there is no value.
func (v *Value) IsNull() bool { return v.form == formNull }

// IsPlain reports whether the value came from PlainValue.
func (v *Value) IsPlain() bool { return v.form == formPlain }

// Int returns what IntValue was given.
func (v *Value) Int() int64 { return int64(v.bits) }

// Float returns the number of a FloatValue or a NumeralValue.
func (v *Value) Float() float64 {
	if v.form == formNumeral {
		f, _ := strconv.ParseFloat(unsafe.String((*byte)(v.data), v.bits), 64)
		return f
	}
	return math.Float64frombits(v.bits)
}

// Numeral returns what NumeralValue was given, and otherwise nil.
func (v *Value) Numeral() []byte {
	if v.form != formNumeral {
		return nil
	}
	return unsafe.Slice((*byte)(v.data), v.bits)
}

// Bool returns what BoolValue was given.
func (v *Value) Bool() bool { return v.bits != 0 }

// Bytes returns the contents of a String or Bytes, and otherwise nil.
func (v *Value) Bytes() []byte {
	if v.form != formBytes && v.form != formPlain {
		return nil
	}
	return unsafe.Slice((*byte)(v.data), v.bits)
}

// Items returns what ItemsValue was given, and otherwise nil.
func (v *Value) Items() []Value {
	if v.form < formItems {
		return nil
	}
	return unsafe.Slice((*Value)(v.data), v.bits)
}
