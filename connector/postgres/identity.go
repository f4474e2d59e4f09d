package postgres

import (
	"slices"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/schema"
)

// An identityChange is what replica.identity.autoset.values asks for one table.
type identityChange struct {
	table *relation
	sql   string
	was   relation
}

func (c identityChange) edit() edit {
	return edit{tables: []*relation{c.table}, sql: c.sql, exclusive: true}
}

// undo ends the pretence that the change was made.
func (c identityChange) undo() { c.table.identity, c.table.indexes = c.was.identity, c.was.indexes }

// identityChanges lists the changes that are due, and pretends in v that they were made.
// A rule that matches a partitioned table holds for its partitions.
func (s *Source) identityChanges(v *survey) (changes []identityChange, notices []Notice) {
	for _, t := range v.targets {
		for _, member := range t.members {
			rule := identityRule(s.cfg.Capture.Identities, member)
			if rule == nil {
				continue
			}
			clause, at := identityClause(rule, member)
			if member.identity == rule.Identity && (rule.Identity != schema.IdentityIndex || at >= 0 && member.indexes[at].identity) {
				continue
			}
			sql := "ALTER TABLE ONLY " + member.id.SQL() + " REPLICA IDENTITY " + clause
			switch {
			case rule.Identity == schema.IdentityIndex && at < 0:
				notices = append(notices, noticeOf(member.id, "replica.identity.autoset.values names index %s, which is no unique index of %s", rule.Index, member.id))
			case !member.owned || s.server.Standby:
				notices = append(notices, noticeOf(member.id, "replica.identity.autoset.values cannot be applied to %s: as its owner, on the primary, run `%s;`", member.id, sql))
			default:
				changes = append(changes, identityChange{member, sql, *member})
				member.identity, member.indexes = rule.Identity, slices.Clone(member.indexes)
				for i := range member.indexes {
					member.indexes[i].identity = i == at
				}
			}
		}
	}
	return changes, notices
}

// identityRule returns the first rule that matches r, or else its nearest ancestor.
func identityRule(rules []config.IdentityRule, r *relation) *config.IdentityRule {
	for ; r != nil; r = r.parent {
		for i := range rules {
			if rules[i].Tables.Matches(r.id.String()) {
				return &rules[i]
			}
		}
	}
	return nil
}

// identityClause also returns the position of the rule's index in r, or -1.
func identityClause(rule *config.IdentityRule, r *relation) (clause string, at int) {
	switch rule.Identity {
	case schema.IdentityDefault:
		return "DEFAULT", -1
	case schema.IdentityFull:
		return "FULL", -1
	case schema.IdentityNothing:
		return "NOTHING", -1
	}
	// A partition's index has a name of its own, and the columns of its parent's.
	for _, table := range slices.Backward(r.lineage()) {
		for _, named := range table.indexes {
			at := slices.IndexFunc(r.indexes, func(i index) bool {
				return (table != r || i.name == named.name) && slices.Equal(r.columnNames(&i), table.columnNames(&named))
			})
			if named.name == rule.Index && at >= 0 {
				return "USING INDEX " + schema.QuoteIdentifier(r.indexes[at].name), at
			}
		}
	}
	return "", -1
}
