package config

import (
	"fmt"
	"math"
	"slices"
)

// ConnectorClass is the one connector that walfeed runs.
const ConnectorClass = "io.debezium.connector.postgresql.PostgresConnector"

// IsConnectorClass reports whether name is ConnectorClass or one of Kafka Connect's short forms of it.
func IsConnectorClass(name string) bool {
	return slices.Contains([]string{ConnectorClass, "PostgresConnector", "Postgres"}, name)
}

// Defaults says how many of Debezium's defaults stand in for walfeed's. Each level includes the one before.
type Defaults uint8

// The levels of Defaults.
const (
	WalfeedDefaults  Defaults = iota
	DebeziumShape             // records have Debezium's shape; values are still repaired
	DebeziumDefaults          // records are Debezium's, byte for byte
)

// Connector holds the settings that concern the connector as a whole.
type Connector struct {
	Name     string
	Defaults Defaults
	// AllowUnmatched lets a new connector have hiding rules that match nothing.
	AllowUnmatched bool
	// Offset is no setting: whoever has looked for the connector's offset puts the answer here.
	Offset OffsetState
}

// OffsetState says whether a connector has a stored offset, and so has run before.
type OffsetState uint8

// The values of OffsetState.
const (
	OffsetUnknown OffsetState = iota
	OffsetAbsent
	OffsetStored
)

// NoteOffset records the result of a look for the connector's offset.
func (c *Connector) NoteOffset(found bool) {
	if c.Offset = OffsetAbsent; found {
		c.Offset = OffsetStored
	}
}

// connectorArea comes first, because the other areas' defaults depend on it.
func connectorArea(c *Config) area {
	var tasks int
	return area{title: "Connector", keys: []*key{
		text("name", &c.Name, "", "The connector's name, unique among the workers of a group.").important(),
		custom("connector.class", "", "`"+ConnectorClass+"`, or `PostgresConnector`.", func(class string) error {
			if !IsConnectorClass(class) {
				return fmt.Errorf("walfeed runs only %s, not %q", ConnectorClass, class)
			}
			return nil
		}).important(),
		integer("tasks.max", &tasks, 1, 1, math.MaxInt32, "A connector always has one task, whatever this says."),
		custom("defaults", "", "Whose defaults apply to records. When unset they are walfeed's, "+
			"except that a connector that starts from a Debezium offset keeps Debezium's shape of records.", func(whose string) error {
			c.Defaults = WalfeedDefaults
			if whose == "debezium" {
				c.Defaults = DebeziumDefaults
			}
			return nil
		}).oneOf("walfeed", "debezium"),
	}}
}
