package config

import "strings"

// OutboxUse says which of a connector's records go through an outbox's EventRouter, which publishes only inserts.
type OutboxUse struct{ Some, All bool }

// Outbox looks for an EventRouter among the transforms. One without a predicate takes all records.
func (c *Config) Outbox() (use OutboxUse) {
	for _, alias := range SplitList(c.explicit["transforms"]) {
		if prefix := "transforms." + alias; strings.HasSuffix(c.explicit[prefix+".type"], ".outbox.EventRouter") {
			use.Some, use.All = true, use.All || c.explicit[prefix+".predicate"] == ""
		}
	}
	return use
}
