package postgres

import (
	"fmt"
	"strings"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// advise reports what will surprise the owner of a captured table.
func (p *plan) advise(t *target) {
	if p.streams || !p.source.cfg.Snapshot.Startup.Stream {
		p.adviseOnKey(t)
	}
	if !p.streams {
		return
	}
	pub := p.publication
	key := p.recordKey(t)
	for _, member := range t.members {
		switch refusal := pub.refusal(member, p.source.server.Version); {
		case !pub.needsIdentity():
		case refusal != "":
			p.noteAmong(cause{"are published without a usable replica identity, so PostgreSQL refuses their UPDATE and DELETE", scriptHint},
				noticeOf(member.id, "%s is published and %s, so PostgreSQL refuses its UPDATE and DELETE: %s", member.id, refusal, p.identityFix(member, key)))
		case t.identity == schema.IdentityFull && member.identity != schema.IdentityFull:
			full := member.withIdentity(schema.IdentityFull, -1)
			fix := fmt.Sprintf("run `%s;`", identitySQL(full))
			if p.source.refusal(p.survey, full) != "" {
				fix = "its publications do not allow REPLICA IDENTITY FULL"
			}
			p.noteAmong(cause{"are partitions without their parent's REPLICA IDENTITY FULL, so their old rows are incomplete", "set it with replica.identity.autoset.values"},
				noticeOf(member.id, "partition %s does not have the replica identity of its parent %s, so its old rows are incomplete: %s", member.id, t.id, fix))
		case !every(key, member.inIdentity):
			p.noteAmong(cause{"have a replica identity that lacks part of their key, which their deletes then lack too", "set REPLICA IDENTITY FULL with replica.identity.autoset.values"},
				noticeOf(member.id, "the replica identity of %s lacks part of its key, which its deletes then lack too: %s", member.id, p.identityFix(member, key)))
		}
	}
	const onlyStored = "PostgreSQL sends only stored ones, from version 18 on, under publish_generated_columns = stored"
	var unsent []string
	for _, a := range t.attributes {
		if a.generated != 0 && !pub.sends(t.sources()[0], a.Name) {
			unsent = append(unsent, t.qualify(&a))
		}
	}
	if unsent != nil {
		p.noteAmong(cause{"have generated columns that are in no record", onlyStored},
			noticeOf(t.id, "no record has generated column %s: %s", strings.Join(unsent, " or "), onlyStored))
	}
	if t.kind == kindPartitioned && pub.viaRoot && !p.source.skips(envelope.Truncate) {
		p.note(t.id, "publication %s has publish_via_partition_root, so PostgreSQL does not send the TRUNCATE of a single partition of %s", pub.sql(), t.id)
	}
}
