package config

import (
	"maps"
	"slices"
	"strings"
)

// monitoringKeys are the starts of the keys that lead to a connector's slot, and of those that Parse requires.
var monitoringKeys = []string{
	"name", "connector.class", "topic.prefix", "database.", "driver.", "slot.name", "snapshot.mode", "scan.startup.mode",
}

// ParseForMonitoring is Parse for a connection that only reads the server's views. It ignores the keys that such a
// connection does not need, so that a fault in one does not hide the slot, and it leaves out the initial statements.
func ParseForMonitoring(properties map[string]string) (*Config, error) {
	canonical, err := Canonical(properties)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(canonical, func(name, _ string) bool {
		return !slices.ContainsFunc(monitoringKeys, func(start string) bool { return strings.HasPrefix(name, start) })
	})
	parsed, err := Parse(canonical)
	if err != nil {
		return nil, err
	}
	parsed.Database.InitialStatements = nil
	return parsed, nil
}
