package snapshot

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/offsets"
	"github.com/walfeed/walfeed/schema"
)

// nextOfLeaf cuts a chunk from a table that is read one partition at a time, and locks that partition.
// The bounds of such a table's spans hold a place in splitter.leafOIDs, and then a page if they lie inside a partition.
func (r *reader) nextOfLeaf(ctx context.Context, w *work, from offsets.Range, rows int) (cut, error) {
	s, place := w.splitter, 0
	var pages offsets.Range
	if len(from.Low) > 0 {
		place, _ = strconv.Atoi(from.Low[0]) // written below
		pages.Low = from.Low[1:]
	}
	name, size, err := r.lockLeaf(ctx, w, s.leafOIDs[place])
	if err != nil {
		return cut{}, err
	}
	leaf := splitter{layout: &layout{pages: size, rows: s.rows * size / max(s.allPages, 1), tidRanges: s.tidRanges}}
	// The alias lets a filter go on naming the parent.
	chunk := cut{Range: from, leaf: "ONLY " + name + " AS " + schema.QuoteIdentifier(w.Shape.ID.Name), pages: leaf.nextPages(pages, rows).Range}
	if len(chunk.pages.High) > 0 {
		chunk.High = offsets.Bound{strconv.Itoa(place), chunk.pages.High[0]}
	} else if place+1 < len(s.leafOIDs) {
		chunk.High = offsets.Bound{strconv.Itoa(place + 1)}
	}
	return chunk, nil
}

// lockLeaf returns a partition's name in SQL, and its pages.
func (r *reader) lockLeaf(ctx context.Context, w *work, oid uint32) (name string, pages int64, err error) {
	err = r.conn.QueryRow(ctx, "SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class WHERE oid = $1", oid).Scan(&name)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", 0, errChanged
	} else if err != nil {
		return "", 0, err
	}
	same := false
	if _, err = r.conn.Exec(ctx, lockStatement("ONLY "+name)); err == nil {
		err = r.conn.QueryRow(ctx, fmt.Sprintf("SELECT %s AND (%s), pg_relation_size(%d) / current_setting('block_size')::int8",
			stillNamed(name, oid), filesUnchanged(oid), oid), pgx.QueryExecModeExec).Scan(&same, &pages)
	}
	if hasCode(err, insufficientPrivilege) {
		return "", 0, fmt.Errorf("it has more partitions than max_locks_per_transaction lets a session lock, so they are read one by one: "+
			"raise that setting, or GRANT SELECT ON %s and the other partitions to the connector's role", name)
	}
	if err := r.explainLock(w, err, same); err != nil {
		return "", 0, err
	}
	if w.rowSecurity {
		err = postgres.CheckPolicies(ctx, r.conn, "ONLY "+name)
	}
	return name, pages, err
}
