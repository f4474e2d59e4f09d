package postgres

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/walfeed/walfeed/schema"
)

const noIdentity = "has no replica identity"

var treeColumn = regexp.MustCompile(`:varattno (\d+)`)

// filterColumns returns the numbers of the columns that the row filter uses.
func (e entry) filterColumns() (numbers []int16) {
	for _, found := range treeColumn.FindAllStringSubmatch(e.filterTree, -1) {
		if number, err := strconv.ParseInt(found[1], 10, 16); err == nil {
			numbers = append(numbers, int16(number))
		}
	}
	return numbers
}

// refusal says why PostgreSQL refuses r's UPDATE or DELETE while p holds it, if it does.
// It follows the server's CheckCmdReplicaIdentity.
func (p *publication) refusal(r *relation, version int) string {
	if !p.needsIdentity() {
		return ""
	}
	if !r.hasIdentity() {
		return noIdentity
	}
	sender := p.sender(r)
	e := p.tables[sender.oid]
	for _, number := range e.filterColumns() {
		if a := sender.numbered(number); a != nil && !r.inIdentity(a.Name) {
			return fmt.Sprintf("has column %s in a row filter of publication %s, and not in its replica identity", a.Name, p.sql())
		}
	}
	if e.columns != nil && r.identity == schema.IdentityFull {
		return fmt.Sprintf("has REPLICA IDENTITY FULL and a column list in publication %s", p.sql())
	}
	for _, a := range r.attributes {
		switch {
		case e.columns == nil && (a.generated == 0 || version < version18), !r.inIdentity(a.Name), p.sends(r, a.Name):
		case e.columns != nil:
			return fmt.Sprintf("has column %s in its replica identity, and not in its column list in publication %s", a.Name, p.sql())
		default:
			return fmt.Sprintf("has the generated column %s in its replica identity, which publication %s does not send", a.Name, p.sql())
		}
	}
	return ""
}

// refusal is the first refusal of any publication that holds r. The connector's own
// counts even if it does not hold r yet, since a captured table is about to join it.
func (s *Source) refusal(v *survey, r *relation) string {
	for _, p := range append([]*publication{v.publication}, v.publications...) {
		// The publication that stands in for decoderbufs has no name, and refuses nothing.
		if p.name != "" && (p.covers(r) || p == v.publication && s.cfg.Snapshot.Startup.Stream) {
			if refusal := p.refusal(r, s.server.Version); refusal != "" {
				return refusal
			}
		}
	}
	return ""
}

// withIdentity returns a copy of r with another replica identity. at is the position of its index, or -1.
func (r *relation) withIdentity(identity schema.ReplicaIdentity, at int) *relation {
	changed := *r
	changed.identity, changed.indexes = identity, slices.Clone(r.indexes)
	for i := range changed.indexes {
		changed.indexes[i].identity = i == at
	}
	return &changed
}

// mayBeIdentity reports whether PostgreSQL takes an index for REPLICA IDENTITY USING INDEX.
func (r *relation) mayBeIdentity(i *index) bool {
	return i.immediate && !i.partial && r.neverNull(i)
}

// identitySQL returns the statement that gives a table the replica identity that r has.
func identitySQL(r *relation) string {
	clause := map[schema.ReplicaIdentity]string{schema.IdentityDefault: "DEFAULT", schema.IdentityFull: "FULL", schema.IdentityNothing: "NOTHING"}[r.identity]
	if r.identity == schema.IdentityIndex {
		clause = "USING INDEX " + schema.QuoteIdentifier(r.identityIndex().name)
	}
	return "ALTER TABLE " + r.id.SQL() + " REPLICA IDENTITY " + clause
}

// safeIdentity returns a copy of r with the cheapest replica identity under which every
// publication allows its UPDATE and DELETE, if possible one that holds key. It is nil if there is none.
func (p *plan) safeIdentity(r *relation, key []string) (safe *relation) {
	choices := []*relation{r.withIdentity(schema.IdentityDefault, -1)}
	for at := range r.indexes {
		if r.mayBeIdentity(&r.indexes[at]) {
			choices = append(choices, r.withIdentity(schema.IdentityIndex, at))
		}
	}
	for _, choice := range append(choices, r.withIdentity(schema.IdentityFull, -1)) {
		switch {
		case !choice.hasIdentity() || p.source.refusal(p.survey, choice) != "":
		case every(key, choice.inIdentity):
			return choice
		case safe == nil:
			safe = choice
		}
	}
	return safe
}

// identityFix advises a replica identity for r that holds key, and harms no statement of the application.
func (p *plan) identityFix(r *relation, key []string) string {
	switch safe := p.safeIdentity(r, key); {
	case safe == nil && r.identityIndex() != nil:
		return fmt.Sprintf("give it a replica identity that the publications send, or for a stored generated column run `ALTER PUBLICATION %s SET (publish_generated_columns = stored);`", p.publication.sql())
	case safe == nil:
		return "add a primary key, since its publications allow no other replica identity"
	case !every(key, safe.inIdentity) && safe.identity == r.identity:
		return "choose another key, since its publications allow no replica identity that holds this one"
	case safe.identity == schema.IdentityFull && slices.ContainsFunc(r.indexes, func(i index) bool { return i.primary && !i.immediate }):
		return fmt.Sprintf("run `%s;`, since a deferrable primary key cannot be the identity", identitySQL(safe))
	case safe.identity == schema.IdentityFull && r.primaryKey() == nil:
		return fmt.Sprintf("add a primary key, or run `%s;`", identitySQL(safe))
	default:
		return fmt.Sprintf("run `%s;`", identitySQL(safe))
	}
}
