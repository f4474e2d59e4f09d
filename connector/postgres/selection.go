package postgres

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/java"
)

// A selection applies the table and schema lists.
type selection struct {
	capture *config.Capture
	// literals holds the entries of the include list that are plain names, in lower case, with their place.
	literals map[string]int
	verdicts sync.Map // schema.TableID to bool
}

var literalPunctuation = strings.NewReplacer(`\Q`, "", `\E`, "", `[.]`, ".", `\.`, ".", `\$`, "$", `\"`, `"`)

func newSelection(cfg *config.Config) *selection {
	s := &selection{capture: &cfg.Capture, literals: map[string]int{}}
	for place, pattern := range slices.Backward(cfg.Capture.Tables.Include) {
		name := literalPunctuation.Replace(strings.TrimSuffix(strings.TrimPrefix(pattern.String(), "^"), "$"))
		if !strings.ContainsAny(name, `\*+?|()[]{}`) && pattern.Matches(name) {
			s.literals[strings.ToLower(name)] = place
		}
	}
	return s
}

// named reports whether the include list spells out the table's name.
func (s *selection) named(id schema.TableID) bool {
	_, named := s.literals[strings.ToLower(id.String())]
	return named
}

func (s *selection) isSignalTable(id schema.TableID) bool {
	return strings.EqualFold(id.String(), s.capture.SignalTable)
}

// allows reports whether the lists match the table.
func (s *selection) allows(id schema.TableID) bool {
	if verdict, known := s.verdicts.Load(id); known {
		return verdict.(bool)
	}
	c := s.capture
	builtin := c.IgnoreBuiltin && strings.EqualFold(id.Name, "spatial_ref_sys")
	verdict := s.isSignalTable(id) || !builtin && c.Schemas.Allows(id.Schema) && (s.named(id) && !s.excludes(id) || c.Tables.Allows(id.String()))
	s.verdicts.Store(id, verdict)
	return verdict
}

func (s *selection) excludes(id schema.TableID) bool {
	return s.capture.Schemas.Exclude.Match(id.Schema) || s.capture.Tables.Exclude.Match(id.String())
}

// owner returns the table under whose name r's rows are published, or nil. A partition that the
// lists match keeps its own topic, as under Debezium, unless parents come first.
func (s *selection) owner(r *relation, parentsFirst bool) *relation {
	if !parentsFirst && s.allows(r.id) {
		return r
	}
	if !parentsFirst && (r.parent == nil || s.excludes(r.id)) {
		return nil
	}
	for _, candidate := range r.lineage() {
		if s.allows(candidate.id) {
			return candidate
		}
	}
	return nil
}

// sort puts targets in the order of the include list, and by name within one entry.
func (s *selection) sort(targets []*target) {
	places := make(map[*target]int, len(targets))
	for _, t := range targets {
		place, named := s.literals[strings.ToLower(t.id.String())]
		if !named {
			place = slices.IndexFunc(s.capture.Tables.Include, func(p *java.Regexp) bool { return p.Matches(t.id.String()) })
		}
		places[t] = place
	}
	slices.SortFunc(targets, func(a, b *target) int {
		return cmp.Or(cmp.Compare(places[a], places[b]), cmp.Compare(a.id.Schema, b.id.Schema), cmp.Compare(a.id.Name, b.id.Name))
	})
}

// digest changes when the lists do.
func (s *selection) digest() uint32 {
	c := s.capture
	return crc32.ChecksumIEEE(fmt.Append(nil, c.Schemas.Include, c.Schemas.Exclude, c.Tables.Include, c.Tables.Exclude))
}
