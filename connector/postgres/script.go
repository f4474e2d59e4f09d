package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/schema"
)

// mostRowsToRewrite is the size up to which SET LOGGED, which locks out all else, should end within a second.
const mostRowsToRewrite = 100_000

const scriptHeading = `-- Run this in database %q, on the primary, as a superuser or as the tables' owner.
-- Use psql -v ON_ERROR_STOP=1, and no surrounding transaction. A statement gives up if its table is
-- busy, so that the application does not queue behind it: then print the script again, and run that.
SET lock_timeout = '500ms';
`

// A script is the SQL that lets a connector capture all tables that its lists match.
type script struct {
	*plan
	lines []string
	// creating says that the script makes the publication, which the connector's role then cannot extend.
	creating bool
}

// script returns nothing if there is nothing to mend.
func (p *plan) script(ctx context.Context) (string, error) {
	sc := &script{plan: p}
	sc.grantReads()
	if p.streams {
		if err := sc.mendTables(ctx); err != nil {
			return "", err
		}
	}
	if sc.lines == nil {
		return "", nil
	}
	return fmt.Sprintf(scriptHeading, p.source.cfg.Database.Name) + strings.Join(sc.lines, "\n") + "\n", nil
}

// add takes statements that must succeed or fail together.
func (sc *script) add(statements ...string) {
	if len(statements) > 1 {
		statements = slices.Concat([]string{"BEGIN"}, statements, []string{"COMMIT"})
	}
	for _, statement := range statements {
		sc.lines = append(sc.lines, statement+";")
	}
}

// comment quotes its text, since a line break in a name would end the comment.
func (sc *script) comment(r *relation, text string) {
	sc.lines = append(sc.lines, fmt.Sprintf("-- Not mended: %q", r.id.String()+" "+text))
}

func (sc *script) grantReads() {
	user := schema.QuoteIdentifier(sc.source.cfg.Database.User)
	schemas := map[string]bool{}
	for _, t := range sc.targets {
		if t.readable {
			continue
		}
		if !schemas[t.id.Schema] {
			schemas[t.id.Schema] = true
			sc.add("GRANT USAGE ON SCHEMA " + schema.QuoteIdentifier(t.id.Schema) + " TO " + user)
		}
		sc.add("GRANT SELECT ON " + t.id.SQL() + " TO " + user)
	}
	if slices.ContainsFunc(sc.targets, func(t *target) bool { return t.rowSecurity }) {
		sc.add("ALTER ROLE " + user + " BYPASSRLS")
	}
}

func (sc *script) mendTables(ctx context.Context) error {
	pub := sc.publication
	logged, err := sc.setLogged(ctx)
	if err != nil {
		return err
	}
	sc.creating = sc.creates() && (sc.uncreatable || slices.ContainsFunc(sc.targets, func(t *target) bool {
		return !every(t.sources(), pub.covers) && sc.cannotAdd(append(t.leaves(), t.relation)).text != ""
	}))
	if sc.creating && !pub.allTables {
		sc.add(createSQL(pub, nil))
	}
	for _, t := range sc.targets {
		// A parent that needs nothing else is added itself, which publishes its future partitions too.
		whole := sc.missing(t)
		if t.kind == kindPartitioned && slices.Contains(whole, t.relation) && sc.addsByHand(t.relation) &&
			every(t.members, func(r *relation) bool { return sc.unsafe(t, r).text == "" && sc.identitiesDue[r.oid] == "" }) {
			sc.add(addSQL(pub, whole))
			continue
		}
		for _, member := range t.members {
			sc.mend(t, member, logged[member.oid])
		}
	}
	if sc.creating && pub.allTables {
		sc.add(createSQL(pub, nil))
	}
	return nil
}

func (sc *script) addsByHand(r *relation) bool {
	return !sc.publication.covers(r) && (sc.creating || sc.cannotAdd([]*relation{r}).text != "")
}

// mend gives a table its identity and publishes it in one transaction: published without one, it would refuse UPDATE and DELETE.
func (sc *script) mend(t *target, r *relation, madeLogged bool) {
	if r.kind == kindForeign || !r.logged && !madeLogged {
		sc.comment(r, sc.unsafe(t, r).text)
		return
	}
	var statements []string
	refusal := sc.publication.refusal(r, sc.source.server.Version)
	if refusal != "" {
		safe := sc.safeIdentity(r, sc.recordKey(t))
		if safe == nil {
			sc.comment(r, refusal+": "+sc.identityFix(r, sc.recordKey(t)))
			return
		}
		statements = []string{identitySQL(safe)}
	}
	if due := sc.identitiesDue[r.oid]; due != "" && (sc.addsByHand(r) || sc.creating || !sc.source.mayAlter(r)) {
		statements = []string{due}
	}
	if sc.addsByHand(r) && sc.source.plugin == config.Pgoutput {
		statements = append(statements, addSQL(sc.publication, []*relation{r}))
	}
	sc.add(statements...)
}

const unloggedReferencesSQL = `SELECT k.conrelid, k.confrelid FROM pg_constraint k JOIN pg_class c ON c.oid = k.confrelid
	WHERE k.contype = 'f' AND k.conrelid <> k.confrelid AND c.relpersistence = 'u'`

// setLogged returns the tables that it makes logged. A logged table may not refer to an unlogged one, so those go first.
func (sc *script) setLogged(ctx context.Context) (logged map[uint32]bool, err error) {
	var pending []*relation
	keys := map[*relation][]string{}
	for _, t := range sc.targets {
		for _, r := range t.members {
			if !r.logged && r.rows <= mostRowsToRewrite {
				pending, keys[r] = append(pending, r), sc.recordKey(t)
			}
		}
	}
	if len(pending) == 0 {
		return nil, nil
	}
	var from, to uint32
	references := map[uint32][]uint32{}
	if err := sc.source.useBriefly(ctx, func(ctx context.Context) error {
		return eachRow(ctx, sc.source.conn, unloggedReferencesSQL, nil, []any{&from, &to}, func() { references[from] = append(references[from], to) })
	}); err != nil {
		return nil, fmt.Errorf("reading foreign keys: %w", err)
	}
	logged = map[uint32]bool{}
	for before := -1; before < len(logged); {
		before = len(logged)
		for _, r := range pending {
			if !logged[r.oid] && every(references[r.oid], func(oid uint32) bool { return logged[oid] }) && sc.makeLogged(r, keys[r]) {
				logged[r.oid] = true
			}
		}
	}
	return logged, nil
}

// makeLogged gives a table its identity in the same transaction, since a publication of all tables or of
// its schema holds it from then on. It adds nothing, and returns false, if no identity will do.
func (sc *script) makeLogged(r *relation, key []string) bool {
	// The estimate of its rows may be far too low, and the rewrite locks out all else.
	statements := []string{"SET LOCAL statement_timeout = '900ms'", "ALTER TABLE " + r.id.SQL() + " SET LOGGED"}
	if sc.source.refusal(sc.survey, r) != "" {
		safe := sc.safeIdentity(r, key)
		if safe == nil {
			return false
		}
		*r, statements = *safe, append(statements, identitySQL(safe))
	}
	sc.add(statements...)
	return true
}
