package config

import (
	"fmt"
	"strings"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema/java"
)

// maxMaskLength keeps a typing error from making every record too large for Kafka.
const maxMaskLength = 1 << 16

// AllowUnmatchedKey is the key of Connector.AllowUnmatched.
const AllowUnmatchedKey = "hiding.rules.allow.unmatched"

// HidingRule is a list of columns that are excluded, masked, hashed or truncated.
type HidingRule struct {
	// Key is the rule's key, without a hash's salt.
	Key       string
	Columns   java.Patterns
	Truncates bool
}

// HidingRules lists the rules that keep values from being published whole.
func (c *Config) HidingRules() []HidingRule {
	columns := &c.Records.Columns
	rules := []HidingRule{{Key: "column.exclude.list", Columns: columns.Filter.Exclude}}
	for _, rule := range columns.Masks {
		rules = append(rules, HidingRule{Key: fmt.Sprintf("column.mask.with.%d.chars", rule.Length), Columns: rule.Columns})
	}
	for _, rule := range columns.Hashes {
		version := "v2."
		if rule.Serialized {
			version = ""
		}
		rules = append(rules, HidingRule{Key: fmt.Sprintf("column.mask.hash.%s%s.with.salt.<salt>", version, rule.Algorithm), Columns: rule.Columns})
	}
	for _, rule := range columns.Truncations {
		rules = append(rules, HidingRule{Key: fmt.Sprintf("column.truncate.to.%d.chars", rule.Length), Columns: rule.Columns, Truncates: true})
	}
	return rules
}

func columnsArea(c *Config) area {
	rules := &c.Records.Columns
	return area{title: "Columns", intro: "Lists hold regular expressions that match `schema.table.column`.", keys: []*key{
		patterns("column.include.list", &rules.Filter.Include, "The columns to publish.").formerly("column.whitelist"),
		patterns("column.exclude.list", &rules.Filter.Exclude, "The columns to leave out.").formerly("column.blacklist"),
		parsed("message.key.columns", &rules.Keys, "",
			"Other keys than the tables' own, as `schema.table:column,column;…`. Tables and columns are regular expressions.", parseKeyColumns),
		parsed("column.as.text.list", &rules.AsText, "", "Columns to publish as PostgreSQL's text, whatever their type.", java.CompilePatterns).typed("LIST"),
		lengthRules("column.truncate.to.<n>.chars", &rules.Truncations, 1<<30, "Columns whose strings and bytes are cut to n."),
		lengthRules("column.mask.with.<n>.chars", &rules.Masks, maxMaskLength, "Columns whose values are replaced by n asterisks."),
		hashRules("column.mask.hash.v2.<algorithm>.with.salt.<salt>", &rules.Hashes, false,
			"Columns whose values are replaced by the hexadecimal digest of the salt and the value."),
		hashRules("column.mask.hash.<algorithm>.with.salt.<salt>", &rules.Hashes, true, "The same, of the value as Java serializes it."),
		boolean(AllowUnmatchedKey, &c.AllowUnmatched, false, "Lets a new connector start with an exclusion, mask, hash, truncation, projection, "+
			"MaskField or ReplaceField that matches nothing yet. One that nearly matches is refused all the same."),
		parsed("column.propagate.source.type", &rules.Propagate, "",
			"Columns whose schemas carry their name, type, length and scale as parameters.", java.CompilePatterns).typed("LIST"),
		parsed("datatype.propagate.source.type", &rules.PropagateTypes, "", "The same, by `schema.table.type`.", java.CompilePatterns).typed("LIST"),
	}, check: func(p *parser) {
		p.exclusive("column.include.list", "column.exclude.list")
	}}
}

func lengthRules(form string, rules *[]envelope.LengthRule, most int64, doc string) *key {
	return family(form, doc, func(parts []string, value string) error {
		length, err := parseInteger(parts[0], 0, most)
		if err != nil {
			return err
		}
		columns, err := java.CompilePatterns(value)
		*rules = append(*rules, envelope.LengthRule{Columns: columns, Length: int(length)})
		return err
	}).guard()
}

func hashRules(form string, rules *[]envelope.HashRule, serialized bool, doc string) *key {
	return family(form, doc, func(parts []string, value string) error {
		algorithm, err := envelope.HashAlgorithm(parts[0])
		if err != nil {
			return err
		}
		columns, err := java.CompilePatterns(value)
		*rules = append(*rules, envelope.HashRule{Columns: columns, Algorithm: algorithm, Salt: parts[1], Serialized: serialized})
		return err
	}).guard()
}

// parseKeyColumns returns an expression for each column of each entry, in their order.
func parseKeyColumns(value string) ([]java.Patterns, error) {
	var keys []java.Patterns
	bytes := 0
	for entry := range strings.SplitSeq(value, ";") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		colon := strings.LastIndexByte(entry, ':')
		table, columns := strings.TrimSpace(entry[:max(colon, 0)]), SplitList(entry[colon+1:])
		if table == "" || len(columns) == 0 {
			return nil, fmt.Errorf("%q is not of the form schema.table:column,column", entry)
		}
		for _, column := range columns {
			if bytes += len(table) + len(column); bytes > java.MaxListBytes {
				return nil, fmt.Errorf("with each table written out for each of its columns, it has more than %d bytes", java.MaxListBytes)
			}
			expr, err := java.CompileFold(`(?:` + table + `)\.(?:` + column + `)`)
			if err != nil {
				return nil, err
			}
			keys = append(keys, java.Patterns{expr})
		}
	}
	return keys, nil
}
