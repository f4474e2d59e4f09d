package connectavro

import (
	"cmp"
	"slices"

	"github.com/walfeed/walfeed/schema"
)

// readerDefault returns as much of a value as an Avro default can hold. Within a default, a union's value must be of its
// first branch. The items of an array or a map can have their union turned round, but then none may be null. A record's
// fields cannot, since the record is defined once for all its uses.
func (r *renderer) readerDefault(s *schema.Schema, value schema.Value) schema.Value {
	items := slices.Clone(value.Items())
	switch {
	case len(items) == 0:
		return value
	case s.Type == schema.Struct:
		for i, field := range s.Fields {
			if field.Schema.Optional {
				items[i] = field.Schema.Default
			} else {
				items[i] = r.readerDefault(field.Schema, items[i])
			}
		}
	case s.Type == schema.Map && !isAvroMap(s), holdsNull(s, items):
		items = nil
	default:
		held := cmp.Or(s.Items, s.Values)
		r.valueFirst[held] = true
		for i := range items {
			items[i] = r.readerDefault(held, items[i])
		}
	}
	return schema.ItemsValue(items)
}

func holdsNull(s *schema.Schema, items []schema.Value) bool {
	return slices.ContainsFunc(items, func(item schema.Value) bool {
		return item.IsNull() || s.Type == schema.Array && s.Items.Type != schema.Struct && holdsNull(s.Items, item.Items())
	})
}
