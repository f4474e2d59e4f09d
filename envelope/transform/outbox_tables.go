package transform

import (
	"slices"

	"github.com/walfeed/walfeed/schema"
)

// IsOutbox reports whether a table has the columns that one of the chain's outbox routers makes events
// from. Publishing a row of such a table again sends a business event again.
func (c *Chain) IsOutbox(table *schema.Table) bool {
	return c != nil && slices.ContainsFunc(c.outboxes, func(columns outboxColumns) bool {
		lacks := func(name string) bool { return table.ColumnIndex(name) < 0 }
		return !slices.ContainsFunc([]string{columns.id, columns.key, columns.payload, columns.route}, lacks)
	})
}
