package postgres

import (
	"fmt"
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

// identityChanges lists the changes that are due and harm no statement of the application, and pretends in v that they were made.
// A rule that matches a partitioned table holds for its partitions.
func (s *Source) identityChanges(v *survey) (changes []identityChange, notices []Notice) {
	for _, t := range v.targets {
		for _, member := range t.members {
			rule := identityRule(s.cfg.Capture.Identities, member)
			if rule == nil {
				continue
			}
			at := ruleIndex(rule, member)
			if member.identity == rule.Identity && (rule.Identity != schema.IdentityIndex || at >= 0 && member.indexes[at].identity) {
				continue
			}
			refuse := func(format string, args ...any) {
				notices = append(notices, noticeOf(member.id, "replica.identity.autoset.values is not applied to %s: %s", member.id, fmt.Sprintf(format, args...)))
			}
			if rule.Identity == schema.IdentityIndex && at < 0 {
				refuse("it names index %s, which is no unique, immediate index of all its rows on NOT NULL columns", rule.Index)
				continue
			}
			changed := member.withIdentity(rule.Identity, at)
			if refusal := s.refusal(v, changed); refusal != "" {
				refuse("PostgreSQL refuses UPDATE and DELETE on a published table that %s. Choose another identity, or change the publication", refusal)
				continue
			}
			sql := identitySQL(changed)
			if v.identitiesDue[member.oid] = sql; !s.mayAlter(member) {
				refuse("as its owner, on the primary, run `%s;`", sql)
				continue
			}
			changes = append(changes, identityChange{member, sql, *member})
			*member = *changed
		}
	}
	return changes, notices
}

func (s *Source) mayAlter(r *relation) bool { return r.owned && !s.server.Standby }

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

// ruleIndex returns the position in r of the index that a rule names, or -1.
func ruleIndex(rule *config.IdentityRule, r *relation) int {
	// A partition's index has a name of its own, and the columns of its parent's.
	for _, table := range slices.Backward(r.lineage()) {
		for _, named := range table.indexes {
			at := slices.IndexFunc(r.indexes, func(i index) bool {
				return (table != r || i.name == named.name) && r.mayBeIdentity(&i) && slices.Equal(r.columnNames(&i), table.columnNames(&named))
			})
			if named.name == rule.Index && at >= 0 {
				return at
			}
		}
	}
	return -1
}
