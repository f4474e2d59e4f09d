package postgres

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"

	"github.com/walfeed/walfeed/schema"
)

// publicationTerms are what a mark remembers of the publication's settings, to judge a change of them.
type publicationTerms struct {
	own     bool   // it has the name of ownPublication
	version uint32 // the transaction that last altered its options
	sent    operations
	// tolerated are the operations that the connector needs, and has been running without.
	tolerated operations
	entries   map[uint32]entryTerms // by OID, those with a row filter or a column list
}

// entryTerms are digests, and zero for no row filter or no column list.
type entryTerms struct{ filter, columns uint32 }

// A stored expression holds the places of its parts in the statement that made it.
var treeLocation = regexp.MustCompile(`:\w*(location|list_start|list_end) -?\d+`)

func (e entry) terms() (terms entryTerms) {
	if e.filterTree != "" {
		terms.filter = crc32.ChecksumIEEE([]byte(treeLocation.ReplaceAllString(e.filterTree, ""))) | 1
	}
	if e.columns != nil {
		terms.columns = crc32.ChecksumIEEE(fmt.Append(nil, e.columns)) | 1
	}
	return terms
}

// withTerms returns a copy of m that remembers the terms of pub.
func (s *Source) withTerms(m *mark, pub *publication) *mark {
	complete := *m
	complete.terms = &publicationTerms{
		own: pub.isOwn(), version: pub.version,
		sent: pub.sent, tolerated: s.neededOperations() &^ pub.sent, entries: map[uint32]entryTerms{},
	}
	for _, e := range pub.tables {
		if terms := e.terms(); terms != (entryTerms{}) {
			complete.terms.entries[e.oid] = terms
		}
	}
	return &complete
}

// checkLoss stops a connector whose publication has not sent its tables' changes all along.
func (s *Source) checkLoss(p *plan) error {
	m, pub := s.history.latest(), p.publication
	if s.watch.resumed && p.creates() {
		return publicationGone(pub.sql())
	}
	if m != nil && m.publication != 0 && m.publication != pub.oid && s.watch.split {
		return &GapError{fmt.Sprintf("the stored offset counts the changes of an unfinished transaction, which publication %s may count otherwise", pub.sql()),
			"Run the connector on its earlier publication until it has passed that transaction. " + copyAgain}
	}
	if m == nil || m.publication == 0 || s.acceptsGaps() {
		return nil
	}
	if m.publication != pub.oid {
		return &GapError{fmt.Sprintf("publication %s is not the one that the connector has read so far: it was dropped, or publication.name was changed", pub.sql()),
			"If the new one has held every captured table since the stored offset, set offset.mismatch.strategy=trust_slot for one start. " + copyAgain}
	}
	if err := s.checkNarrowing(m.terms, pub); err != nil {
		return err
	}
	return s.checkEntries(p, m)
}

func (s *Source) checkEntries(p *plan, m *mark) error {
	pub := p.publication
	var lost []string
	var relisted []Notice
	replaced := replacements{}
	for _, t := range p.targets {
		for _, member := range t.members {
			before, marked := m.current(member.oid)
			// A partition that moved has not been lost: that is reported.
			moved := before.parent != t.parentFor(member)
			switch {
			case !marked || before.entry == 0 || moved || !member.logged || slices.Contains(pub.entries(member), before.entry) || pub.belongsToOther(before.entry, member):
			case m.terms != nil && pub.changedOnlyColumns(member, m.terms.entries[before.entry]) && replaced.admit(pub.tables[pub.sender(member).oid]):
				relisted = append(relisted, noticeOf(t.id, "publication %s has a new column list for %s. The rows in the topic lack any new column, "+
					"and if the table left the publication for that, its changes meanwhile are missing; %s", pub.sql(), t.id, backfillOffer))
			default:
				lost = append(lost, member.id.String())
			}
		}
	}
	if lost != nil {
		return &GapError{fmt.Sprintf("publication %s has lost %s since the stored offset, if only for a while or by a change of its row filter, so changes may be missing",
			pub.sql(), strings.Join(lost, ", ")),
			"To go on and backfill what the publication lacks, set offset.mismatch.strategy=trust_slot for one start. " + copyAgain}
	}
	s.notices.record(slices.Compact(relisted)...)
	return nil
}

// changedOnlyColumns reports whether ALTER PUBLICATION ... SET TABLE replaced r's entry for the sake of its column list.
//
// The old entry is not visible, so nothing tells when it went. But removing an entry takes a command number
// of its transaction and leaves no row with that number, so SET TABLE's entries follow such a number, one
// for each. The entry of ADD TABLE is its transaction's first command, or follows the rows of an earlier one.
func (p *publication) changedOnlyColumns(r *relation, was entryTerms) bool {
	e, listed := p.tables[p.sender(r).oid]
	if now := e.terms(); !listed || now.filter != was.filter || now.columns == was.columns || e.command == 0 || e.followsAlteration {
		return false
	}
	for _, other := range p.tables {
		if other.version == e.version && other.command == e.command-1 {
			return false
		}
	}
	return true
}

// replacements holds the entries that are taken for replacements, by the transaction that made them.
type replacements map[uint32][]uint32

// admit adds e, and reports whether its transaction had a command number to spare for removing the entry before it.
func (r replacements) admit(e entry) bool {
	if !slices.Contains(r[e.version], e.oid) {
		r[e.version] = append(r[e.version], e.oid)
	}
	return len(r[e.version]) <= int(e.command)
}

func (s *Source) checkNarrowing(was *publicationTerms, pub *publication) error {
	if was == nil {
		return nil
	}
	if lost := s.neededOperations() & was.sent &^ pub.sent; lost != 0 {
		return &GapError{fmt.Sprintf("publication %s has stopped sending %s since the stored offset, so changes may be missing", pub.sql(), lost),
			fmt.Sprintf("To go on without those that were not sent, run `%s;` or add %s to skipped.operations. %s", publishSQL(pub, pub.sent|lost), lost.codes(), copyAgain)}
	}
	if was.version != pub.version && was.sent == pub.sent {
		s.notices.record(noticeOf(schema.TableID{}, "publication %s was altered: if its publish option was narrower for a while, the changes of that time are missing", pub.sql()))
	}
	return nil
}
