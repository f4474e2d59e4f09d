package connector

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/offsets"
	"github.com/walfeed/walfeed/schema"
)

// A table that is captured after the start is one of two kinds.
//
// One that was created under the connector has an empty topic, and rows that were written before it was
// published. It gets an exact copy, as in a first copy, so that each row is published once. Its changes may reach
// the stream before the catalog check has reported it, so they are withheld from the first one on.
//
// An older table may have rows in its topic already. It gets a backfill beside the stream, and nothing is withheld.

// noteTable is told of each captured table before the stream's first change of it.
func (c *copier) noteTable(ctx context.Context, table *schema.Table) error {
	_, adopted := c.catalog.Load().rank[table.OID]
	if _, decided := c.unadopted[table.OID]; adopted || decided {
		return nil
	}
	c.unadopted[table.OID] = nil
	if !c.copiesCreated(table.ID) {
		return nil
	}
	created, err := c.source.IsCreated(ctx, table.OID, c.offset.Publication)
	if err != nil || !created {
		return err
	}
	t := newJobTable(table.OID)
	c.unadopted[table.OID], c.withheld[table.OID], c.follower.gate = t, t, c
	return nil
}

func (c *copier) copiesCreated(id schema.TableID) bool {
	return c.config.Snapshot.CreatedTables && c.includedInCopies(id)
}

// adopt takes over a new account of the captured tables, with the duty to copy the added ones.
func (c *copier) adopt(publication *postgres.Publication) error {
	if err := c.setCatalog(publication.Tables); err != nil {
		return err
	}
	c.offset.Publication, c.unsaved = publication.Mark, true
	created, older := newCopyJob(uuid.NewString(), offsets.CopyCreated, nil), newCopyJob(uuid.NewString(), offsets.CopyAdded, nil)
	for _, added := range publication.Added {
		table := added.Table
		switch withheld, streamed := c.unadopted[table.OID]; {
		case withheld != nil:
		case !streamed && slices.Contains(publication.Created, table.OID) && c.copiesCreated(table.ID):
			created.tables = append(created.tables, newJobTable(table.OID))
		case c.backfillsAdded(table):
			older.tables = append(older.tables, newJobTable(table.OID))
		}
	}
	for _, captured := range publication.Tables {
		if withheld := c.unadopted[captured.Table.OID]; withheld != nil {
			created.tables = append(created.tables, withheld)
		}
		delete(c.unadopted, captured.Table.OID)
	}
	for _, job := range []*copyJob{created, older} {
		if len(job.tables) == 0 {
			continue
		}
		if err := c.begin(job); err != nil {
			return err
		}
	}
	return nil
}

// backfillsAdded reports whether the existing rows of an older table are published, and says so if they are not.
func (c *copier) backfillsAdded(table *schema.Table) bool {
	switch {
	case !c.includedInCopies(table.ID):
		return false
	case c.config.Transforms.IsOutbox(table):
		c.noteSkippedOutbox(table, "it was captured")
		return false
	case !c.config.Snapshot.AddedTables:
		c.log.Warn("a new table is streamed without its existing rows; to copy them, ask for a backfill, "+
			"or set "+config.AddedTablesKey+"=true beforehand", "table", table.ID.String())
		return false
	}
	return true
}

func (c *copier) noteSkippedOutbox(table *schema.Table, before string) {
	c.source.Record(postgres.Notice{Table: table.ID, Message: fmt.Sprintf("the rows that outbox %s held before %s are not published, "+
		"since they may have been sent already: to send some, ask for a backfill with a filter", table.ID, before)})
}

// includedInCopies applies snapshot.include.collection.list.
func (c *copier) includedInCopies(id schema.TableID) bool {
	include, name := c.config.Snapshot.Include, id.String()
	return len(include) == 0 || include.Match(name) || include.Match(c.config.Database.Name+"."+name)
}
