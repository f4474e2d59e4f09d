package postgres

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/java"
)

// hiding holds the patterns that mask, hash or exclude columns. They match
// names, so a rename would publish what they have hidden so far.
type hiding struct {
	patterns java.Patterns
	digests  []uint32
}

// A hiddenColumn is a column as the mark remembers it.
type hiddenColumn struct {
	number  int16
	pattern uint32 // the digest of one that matched it
}

func newHiding(cfg *config.Config) (h hiding) {
	if cfg.Records.DebeziumValues {
		return h
	}
	h.patterns = hidingPatterns(&cfg.Records.Columns)
	for _, pattern := range h.patterns {
		h.digests = append(h.digests, crc32.ChecksumIEEE([]byte(pattern.String())))
	}
	return h
}

// match returns the position of the first pattern that hides a column, or -1.
func (h *hiding) match(table schema.TableID, column string) int {
	return slices.IndexFunc(h.patterns, func(pattern *java.Regexp) bool {
		return java.Patterns{pattern}.MayMatch(table.String() + "." + column)
	})
}

func (h *hiding) columnsOf(r *relation) (columns []hiddenColumn) {
	for i := range r.attributes {
		if at := h.match(r.id, r.attributes[i].Name); at >= 0 {
			columns = append(columns, hiddenColumn{r.attributes[i].number, h.digests[at]})
		}
	}
	return columns
}

// checkNames fails if one of r's names lets a column escape a pattern that hid it, and is still configured. m may be nil.
func (h *hiding) checkNames(r *relation, m *mark) error {
	if m == nil {
		return nil
	}
	for _, column := range m.tables[r.oid].hidden {
		at, a := slices.Index(h.digests, column.pattern), r.numbered(column.number)
		if at >= 0 && a != nil && h.match(r.id, a.Name) < 0 {
			return permanentError{fmt.Errorf("a column that %s masks, hashes or excludes also goes by the name %s.%s, under which it would be published: "+
				"add that name to the setting, and keep both until the connector has passed the rename; to publish the column, change or remove the pattern",
				h.patterns[at], r.id, a.Name)}
		}
	}
	return nil
}

// checkHidden applies checkNames to the tables of a survey.
func (s *Source) checkHidden(v *survey) error {
	m := s.history.latest()
	for _, t := range v.targets {
		if err := s.hiding.checkNames(t.relation, m); err != nil {
			return err
		}
	}
	return nil
}
