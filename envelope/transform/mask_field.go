package transform

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strconv"

	"github.com/walfeed/walfeed/schema"
)

func newMaskField(o *options, t part) planner {
	names := o.maskedFields()
	replacement := o.text("replacement", "", "What stands in for a string or a number, instead of an empty one or zero.")
	defaults := o.nullDefaults()
	o.require("fields")
	o.guard("fields")
	return t.edit(nullFails, func(p *plan, s *schema.Schema) (field, error) {
		p.warnOfExposed(s, names)
		return p.rebuild(whole(s), defaults, true, eachMember(func(f field) (field, error) {
			if !slices.Contains(names, f.name) {
				return f, nil
			}
			mask, err := maskFor(f.schema, replacement)
			return f.converted(f.schema, func(*schema.Value) (schema.Value, error) { return mask, err }), nil
		}))
	})
}

func (o *options) maskedFields() []string { return o.list("fields", "The fields to mask.") }

func maskFor(s *schema.Schema, replacement string) (schema.Value, error) {
	switch {
	case s.Name == schema.DecimalName:
		return decimalMask(s, cmp.Or(replacement, "0"))
	case s.Type == schema.String:
		return schema.StringValue(replacement), nil
	case replacement == "" && (s.Type == schema.Array || s.Type == schema.Map):
		return schema.ItemsValue(nil), nil
	case replacement == "" && s.Type <= schema.Float64:
		return schema.IntValue(0), nil // also false and 0.0
	case s.Type == schema.Boolean || s.Type > schema.Float64 || isDate(s):
		return null, fmt.Errorf("a value of type %s cannot be masked in this way: remove the field with ReplaceField", typeName(s))
	}
	number, err := strconv.ParseFloat(replacement, 64)
	if err != nil {
		return null, fmt.Errorf("the replacement %q is not a number", replacement)
	}
	if whole, err := strconv.ParseInt(replacement, 10, 64); err == nil {
		return castInt(whole, s.Type), nil
	}
	return castFloat(number, s.Type), nil
}

func decimalMask(s *schema.Schema, replacement string) (schema.Value, error) {
	scale, err := s.DecimalScale()
	if err != nil {
		return null, err
	}
	if decimalLiteral.MatchString(replacement) {
		number, _ := new(big.Rat).SetString(replacement)
		if number.Quo(number, decimalUnit(scale)).IsInt() {
			return schema.BytesValue(twosComplement(number.Num())), nil
		}
	}
	return null, fmt.Errorf("the replacement %q is not a number of scale %d", replacement, scale)
}
