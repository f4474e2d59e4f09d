package schema

// Irregularity says how an array departs from its schema. PostgreSQL enforces no dimensions and
// allows NULL in every array, so a column's schema describes only the values that it declares.
type Irregularity struct {
	// ExtraDimensions is how many more levels the array has than its schema. It may be negative.
	ExtraDimensions int8
	// Nulls is set for an array with a null among elements that its schema requires.
	Nulls bool
}

const (
	extraDimensionsShift = 8
	nullsBit             = 1 << 16
)

// IrregularValue is ItemsValue for an array that may depart from its schema.
// Whatever reads an array's items by their schema takes that from Schema.Of.
func IrregularValue(items []Value, how Irregularity) Value {
	if how == (Irregularity{}) {
		return ItemsValue(items)
	}
	form := formIrregular | valueForm(uint8(how.ExtraDimensions))<<extraDimensionsShift
	if how.Nulls {
		form |= nullsBit
	}
	return pack(items, form)
}

// IsIrregular reports whether the value is an array that departs from its schema.
func (v *Value) IsIrregular() bool { return uint8(v.form) == uint8(formIrregular) }

// Irregularity returns what IrregularValue was given, and otherwise the zero value.
func (v *Value) Irregularity() Irregularity {
	if !v.IsIrregular() {
		return Irregularity{}
	}
	return Irregularity{ExtraDimensions: int8(v.form >> extraDimensionsShift), Nulls: v.form&nullsBit != 0}
}

// Of returns the schema that describes v, which is s itself unless v is irregular.
func (s *Schema) Of(v *Value) *Schema {
	if !v.IsIrregular() {
		return s
	}
	how, fitted := v.Irregularity(), *s
	fitted.Default = Value{}
	for range how.ExtraDimensions {
		fitted.Items = &Schema{Type: Array, Optional: true, Items: fitted.Items}
	}
	for range -how.ExtraDimensions {
		fitted.Items = fitted.Items.Items
	}
	if how.Nulls {
		fitted.Items = fitted.Items.withOptionalElements()
	}
	return &fitted
}

// withOptionalElements stops at an array with a name, such as a vector, since that is one element.
func (s *Schema) withOptionalElements() *Schema {
	optional := *s
	if optional.Optional = true; s.Type == Array && s.Name == "" {
		optional.Items = s.Items.withOptionalElements()
	}
	return &optional
}
