package postgres

import (
	"fmt"
	"slices"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/schema"
)

// An exclusion keeps a table from being captured. The zero value is none.
type exclusion struct {
	text      string // it follows the table's name, and ends with the fix
	cause     cause
	refusable bool // it refuses a new connector that names the table
}

func leftOutFor(reason, fix string) cause { return cause{"are left out, because they " + reason, fix} }

func (p *plan) leaveOut(t *target, table *relation, o exclusion) {
	lists := p.source.selection
	if o.refusable && (lists.named(t.id) || lists.isSignalTable(t.id)) && !p.source.history.knows(t.oid) {
		p.refuse("table.include.list", "%s %s", table.id, o.text)
	}
	p.noteAmong(o.cause, Notice{Table: table.id, LeftOut: true, Message: fmt.Sprintf("%s is left out: it %s", table.id, o.text)})
}

// obstacle says why a member's changes cannot be streamed, if so.
func (p *plan) obstacle(t *target, member *relation) exclusion {
	pub := p.publication
	switch sender := pub.sender(member); {
	case !p.streams:
		return exclusion{}
	case len(sender.lineage()) < len(t.lineage()):
		fix := fmt.Sprintf("capture that table, or run `ALTER PUBLICATION %s SET (publish_via_partition_root = false);`", pub.sql())
		return exclusion{fmt.Sprintf("is sent under the name of its parent %s: %s", sender.id, fix), leftOutFor("are sent under the name of their parent", fix), true}
	case member.kind == kindForeign:
		return p.unsafe(t, member)
	case member.logged && pub.covers(member) && p.source.plugin == config.Pgoutput:
		return exclusion{}
	}
	o := p.unsafe(t, member)
	if o.text != "" && p.cannotAdd([]*relation{member}).text != "" && !pub.covers(member) {
		o.text += fmt.Sprintf(", and then `%s;`", addSQL(pub, []*relation{member}))
	}
	return o
}

// unsafe says why r, a member of t, must not or cannot be added to the publication, if so.
func (p *plan) unsafe(t *target, r *relation) exclusion {
	switch refusal := p.publication.refusal(r, p.source.server.Version); {
	case r.kind == kindForeign:
		return exclusion{"is a foreign table, whose changes are not in this server's WAL", leftOutFor("are foreign tables", "their changes are not in this server's WAL"), false}
	case !r.logged:
		fix := fmt.Sprintf("run `ALTER TABLE %s SET LOGGED;`", r.id.SQL())
		// A publication of all tables or of its schema would hold it at once.
		if p.source.refusal(p.survey, r) != "" {
			fix = p.identityFix(r, p.recordKey(t)) + ", and then " + fix
		}
		return exclusion{"is unlogged, so its changes are not in the WAL: " + fix, leftOutFor("are unlogged", scriptHint), true}
	case refusal == noIdentity:
		return exclusion{noIdentity + ", without which a published table refuses UPDATE and DELETE: " + p.identityFix(r, p.recordKey(t)),
			leftOutFor("have no replica identity", scriptHint), true}
	case refusal != "":
		return exclusion{refusal + ", so it would refuse UPDATE and DELETE: " + p.identityFix(r, p.recordKey(t)),
			leftOutFor("have a replica identity that the publication does not send", scriptHint), true}
	}
	return exclusion{}
}

// missing returns what to add to the publication for t.
func (p *plan) missing(t *target) []*relation {
	pub := p.publication
	if !p.streams || every(t.sources(), pub.covers) || t.kind != kindPartitioned && len(t.members) == 0 {
		return nil
	}
	// Adding the parent publishes its future partitions too, which is safe only if they inherit a primary key.
	if len(t.members) == len(t.leaves()) && pub.refusal(t.withIdentity(schema.IdentityDefault, -1), p.source.server.Version) == "" {
		return []*relation{t.relation}
	}
	return slices.DeleteFunc(slices.Clone(t.members), pub.covers)
}

// cannotAdd says why walfeed may not add the tables, if so.
func (p *plan) cannotAdd(tables []*relation) exclusion {
	s, pub := p.source, p.publication
	because := func(reason, where string, refusable bool) exclusion {
		lacks := fmt.Sprintf("not in publication %s, and %s", pub.sql(), reason)
		return exclusion{fmt.Sprintf("is %s: %srun `%s;`", lacks, where, addSQL(pub, tables)), leftOutFor("are "+lacks, scriptHint), refusable}
	}
	switch mode := s.cfg.Capture.AutoCreate; {
	case mode == config.PublishDisabled || mode == config.PublishNoTables:
		return because("publication.autocreate.mode is "+string(mode), "", false)
	case s.server.Standby:
		return because("the server is a standby", "on the primary ", true)
	case !pub.owned || !every(tables, func(r *relation) bool { return r.owned }):
		return because("the role does not own both", "as their owner ", true)
	}
	return exclusion{}
}
