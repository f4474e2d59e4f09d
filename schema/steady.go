package schema

const (
	varyingShift = 8
	editionShift = varyingShift + 16
)

// SteadyValue is ItemsValue for a struct that is reused from row to row, and
// mostly stays the same. Between values of the same items and edition, which
// must not be 0, only the fields whose bits are set in varying may change. An
// encoder can then reuse what it wrote for the others.
func SteadyValue(items []Value, edition uint64, varying uint16) Value {
	return pack(items, formItems|valueForm(varying)<<varyingShift|valueForm(edition)<<editionShift)
}

// IsSteady reports whether the value came from SteadyValue.
func (v *Value) IsSteady() bool { return v.form>>editionShift != 0 }

// Varying returns what SteadyValue was given.
func (v *Value) Varying() uint16 { return uint16(v.form >> varyingShift) }

// SameEdition reports whether two steady values have the same items and edition.
func (v *Value) SameEdition(other *Value) bool { return v.data == other.data && v.form == other.form }
