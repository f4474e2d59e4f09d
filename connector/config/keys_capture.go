package config

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/java"
)

// Capture says which tables to capture, and through which slot and publication.
type Capture struct {
	Schemas, Tables java.Filter
	IgnoreBuiltin   bool
	MaxTables       int // zero for no limit
	MaxTablesAction string
	Identities      []IdentityRule

	Slot           string
	Plugin         string // empty for the existing slot's, else Pgoutput
	StreamParams   []StreamParam
	Failover       bool
	DropSlot       bool
	SlotRetries    int
	SlotRetryDelay time.Duration
	Mismatch       MismatchStrategy

	Publication string
	AutoCreate  AutoCreate
	ViaRoot     bool

	// SignalTable, as schema.table, is streamed whatever the lists say, and never copied.
	SignalTable string
}

// The output plugins that walfeed can read.
const (
	Pgoutput    = "pgoutput"
	Decoderbufs = "decoderbufs"
)

// AutoCreate says what walfeed may do to the publication.
type AutoCreate string

// The values of publication.autocreate.mode.
const (
	PublishCaptured  AutoCreate = "filtered"
	PublishAllTables AutoCreate = "all_tables"
	PublishNoTables  AutoCreate = "no_tables"
	PublishDisabled  AutoCreate = "disabled"
)

// MismatchStrategy says what to do when the slot and the stored offset disagree.
type MismatchStrategy string

// The values of offset.mismatch.strategy.
const (
	NoValidation    MismatchStrategy = "no_validation"
	TrustOffset     MismatchStrategy = "trust_offset"
	TrustSlot       MismatchStrategy = "trust_slot"
	TrustGreaterLSN MismatchStrategy = "trust_greater_lsn"
)

// IdentityRule gives the tables that it matches a replica identity.
type IdentityRule struct {
	Tables   *java.Regexp
	Identity schema.ReplicaIdentity
	Index    string // with schema.IdentityIndex
}

// StreamParam is an option for the output plugin.
type StreamParam struct{ Name, Value string }

func tablesArea(c *Config) area {
	t := &c.Capture
	return area{title: "Tables", intro: "Lists hold regular expressions that match whole names, in any case.", keys: []*key{
		patterns("table.include.list", &t.Tables.Include, "The tables to capture, as `schema.table`. The default is all.").formerly("table.whitelist").important(),
		patterns("table.exclude.list", &t.Tables.Exclude, "The tables to leave out.").formerly("table.blacklist"),
		patterns("schema.include.list", &t.Schemas.Include, "The schemas to capture.").formerly("schema.whitelist"),
		patterns("schema.exclude.list", &t.Schemas.Exclude, "The schemas to leave out.").formerly("schema.blacklist"),
		boolean("table.ignore.builtin", &t.IgnoreBuiltin, true, "Leave out PostGIS's `spatial_ref_sys`. System catalogs are never captured."),
		parsed("replica.identity.autoset.values", &t.Identities, "",
			"Replica identities to set, as `regex:FULL,regex:INDEX name`; also `DEFAULT` and `NOTHING`.", parseIdentityRules),
		integer("guardrail.collections.max", &t.MaxTables, 0, 0, math.MaxInt32, "The most tables to expect; 0 for no limit."),
		text("guardrail.collections.limit.action", &t.MaxTablesAction, "warn", "What to do when more tables match.").oneOf("warn", "fail"),
	}, check: func(p *parser) {
		p.exclusive("table.include.list", "table.exclude.list")
		p.exclusive("schema.include.list", "schema.exclude.list")
	}}
}

func slotArea(c *Config) area {
	s := &c.Capture
	return area{title: "Slot and publication", keys: []*key{
		text("slot.name", &s.Slot, defaultSlot, "The replication slot. Each connector needs its own.").
			matching(`[a-z0-9_]{1,63}`, "at most 63 lower-case letters, digits and underscores").important(),
		text("plugin.name", &s.Plugin, "", "The slot's output plugin. The default is that of the existing slot, else `pgoutput`.").oneOf(Pgoutput, Decoderbufs),
		boolean("slot.failover", &s.Failover, false, "Create a slot that standbys keep in step, on PostgreSQL 17 and later."),
		boolean("slot.drop.on.stop", &s.DropSlot, false, "Drop the slot when a running connector is stopped or deleted, or its process ends; not for a pause, a restart or a move. Changes made until the next start are lost."),
		integer("slot.max.retries", &s.SlotRetries, 6, 0, math.MaxInt32, "How often to try again for a slot that another session holds."),
		millis("slot.retry.delay.ms", &s.SlotRetryDelay, 10*time.Second, "The pause between those tries. The slot is taken as soon as it is free."),
		parsed("slot.stream.params", &s.StreamParams, "", "Options for the output plugin, as `name=value;name=value`.", parseStreamParams),
		enum("offset.mismatch.strategy", &s.Mismatch, TrustOffset,
			"`trust_slot` and `trust_greater_lsn` carry on from a slot that is ahead of the offset, and accept the gap. The others stop.",
			NoValidation, TrustOffset, TrustSlot, TrustGreaterLSN),
		parsed("publication.name", &s.Publication, "dbz_publication", "The publication, read as in SQL: in lower case unless it is quoted. "+
			"When this is unset and no `dbz_publication` exists at the first start, the connector uses `walfeed_<slot.name>` from then on.", parsePublicationName),
		enum("publication.autocreate.mode", &s.AutoCreate, PublishCaptured,
			"`filtered` creates the publication and adds the captured tables to it. `all_tables` creates it FOR ALL TABLES, "+
				"`no_tables` creates it empty and adds nothing, and `disabled` leaves it alone.",
			PublishCaptured, PublishAllTables, PublishNoTables, PublishDisabled),
		boolean("publish.via.partition.root", &s.ViaRoot, false, "Send every partition's rows to its parent's topic, and create the publication that way."),
	}}
}

var identityRuleForm = regexp.MustCompile(`(?is)^(.+?)\s*:\s*(?:(DEFAULT|FULL|NOTHING)|INDEX\s+(\S+))$`)

func parseIdentityRules(value string) ([]IdentityRule, error) {
	var rules []IdentityRule
	for _, written := range java.SplitPatterns(value) {
		parts := identityRuleForm.FindStringSubmatch(written)
		if parts == nil {
			return nil, fmt.Errorf("%q is not regex:DEFAULT, regex:FULL, regex:NOTHING or regex:INDEX name", written)
		}
		tables, err := java.CompileFold(parts[1])
		if err != nil {
			return nil, err
		}
		rule := IdentityRule{Tables: tables, Identity: schema.IdentityIndex, Index: foldIdentifier(parts[3])}
		if parts[2] != "" {
			rule.Identity = schema.ReplicaIdentity(strings.ToLower(parts[2])[0])
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func parseStreamParams(value string) ([]StreamParam, error) {
	var params []StreamParam
	for pair := range strings.SplitSeq(value, ";") {
		name, setting, found := strings.Cut(pair, "=")
		switch name = strings.TrimSpace(name); {
		case name == "" && !found:
		case name == "" || !found:
			return nil, fmt.Errorf("%q is not name=value", pair)
		case name == "proto_version" || name == "publication_names" || name == "binary" || name == "streaming" || name == "two_phase":
			return nil, fmt.Errorf("%s changes the stream's format or its tables, which walfeed sets itself", name)
		default:
			params = append(params, StreamParam{name, strings.TrimSpace(setting)})
		}
	}
	return params, nil
}

func parsePublicationName(value string) (string, error) {
	const longest = 63
	name := foldIdentifier(value)
	if name == "" || len(name) > longest || strings.Contains(name, "\x00") || name == strings.ToLower(value) && strings.Contains(name, ",") {
		return "", fmt.Errorf("must name one publication in at most %d bytes", longest)
	}
	return name, nil
}

// foldIdentifier reads a name as SQL does, since Debezium puts it into its statements as written.
func foldIdentifier(written string) string {
	if len(written) >= 2 && written[0] == '"' && written[len(written)-1] == '"' {
		return strings.ReplaceAll(written[1:len(written)-1], `""`, `"`)
	}
	return strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, written)
}

const defaultSlot = "debezium"

// SlotName returns the slot that properties name, even if they have faults elsewhere.
func SlotName(properties map[string]string) string {
	return cmp.Or(strings.TrimSpace(newParser(properties, WalfeedDefaults).properties["slot.name"]), defaultSlot)
}
