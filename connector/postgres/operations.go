package postgres

import (
	"fmt"
	"strings"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// operations is a set of the kinds of change in a publication's publish option.
type operations uint8

const (
	inserts operations = 1 << iota
	updates
	deletes
	truncates
	allOperations = inserts | updates | deletes | truncates
)

// operationsSQL gives the operations of a row of pg_publication.
const operationsSQL = "pubinsert::int + 2 * pubupdate::int + 4 * pubdelete::int + 8 * pubtruncate::int"

type operationName struct {
	operation operations
	op        envelope.Op
	word      string
}

var operationNames = []operationName{
	{inserts, envelope.Create, "insert"}, {updates, envelope.Update, "update"},
	{deletes, envelope.Delete, "delete"}, {truncates, envelope.Truncate, "truncate"},
}

func (o operations) join(separator string, name func(operationName) string) string {
	var names []string
	for _, known := range operationNames {
		if o&known.operation != 0 {
			names = append(names, name(known))
		}
	}
	return strings.Join(names, separator)
}

func (o operations) String() string {
	return o.join(", ", func(n operationName) string { return n.word + "s" })
}

// codes returns the operations as skipped.operations takes them.
func (o operations) codes() string {
	return o.join(",", func(n operationName) string { return string(n.op) })
}

// option returns them as a publication's option.
func (o operations) option() string {
	return "publish = '" + o.join(", ", func(n operationName) string { return n.word }) + "'"
}

func publishSQL(pub *publication, sent operations) string {
	return fmt.Sprintf("ALTER PUBLICATION %s SET (%s)", pub.sql(), sent.option())
}

// neededOperations returns those of which the connector makes records.
func (s *Source) neededOperations() (needed operations) {
	for _, known := range operationNames {
		if !s.skips(known.op) {
			needed |= known.operation
		}
	}
	if s.cfg.Outbox().All {
		return needed & inserts
	}
	return needed
}

// checkOperations refuses a publication that withholds what the connector needs. One that has been running
// so goes on, under a notice, and checkLoss stops one whose publication was narrowed.
func (p *plan) checkOperations() {
	s, pub := p.source, p.publication
	withheld := s.neededOperations() &^ pub.sent
	if withheld == 0 {
		return
	}
	var known operations
	if m := s.history.latest(); m != nil && m.terms != nil {
		known = m.terms.tolerated | m.terms.sent
	} else if m != nil || s.mayHaveOffset {
		known = allOperations
	}
	message := fmt.Sprintf("publication %s does not send %s: to have them run `%s;`", pub.sql(), withheld, publishSQL(pub, pub.sent|withheld))
	if !pub.needsIdentity() && withheld&(updates|deletes) != 0 {
		message += " once each of its tables has a replica identity"
	}
	message += fmt.Sprintf(", or to do without them add %s to skipped.operations", withheld.codes())
	if withheld&^known != 0 {
		p.refuse("publication.name", "%s", message)
	} else {
		p.note(schema.TableID{}, "%s", message)
	}
}
