package connector

import (
	"hash/maphash"
	"slices"

	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/schema"
)

// deferredRows holds the rows that the open transaction has brought to a new key in one table, each with all its changes there.
type deferredRows struct {
	table *streamTable
	log   changeLog
	count uint32 // of rows, which are numbered from 0
	// deleteLSN is that of the table's last delete that has been published.
	deleteLSN uint64

	// What follows is built when a row is first looked for, so that a bulk insert needs no memory.
	byIdentity map[rowDigest]uint32 // the rows that are still under their key
	twins      map[uint32]uint32    // for such a row, an earlier one with the same identity
	removed    []bool               // by row
}

// rowDigest stands for some columns of a row. It is long enough never to be shared by accident.
type rowDigest [2]uint64

var digestSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func digestOf(row schema.Row, columns []int) (digest rowDigest) {
	for i, seed := range digestSeeds {
		var hash maphash.Hash
		hash.SetSeed(seed)
		for _, column := range columns {
			maphash.WriteComparable(&hash, [2]int{int(row[column].Presence), len(row[column].Text)})
			_, _ = hash.Write(row[column].Text) // it never fails
		}
		digest[i] = hash.Sum64()
	}
	return digest
}

// add logs the change that brings a row to its key.
func (d *deferredRows) add(c loggedChange) error {
	c.row, c.kind = d.count, wal.Insert
	d.count++
	if d.byIdentity != nil {
		d.removed = append(d.removed, false)
		d.index(&c)
	}
	return d.log.add(&c)
}

func (d *deferredRows) index(c *loggedChange) {
	digest := digestOf(c.after, d.table.identity)
	if twin, found := d.byIdentity[digest]; found {
		d.twins[c.row] = twin
	}
	d.byIdentity[digest] = c.row
}

// continues logs an Update or a Delete if its old row is one of the deferred ones, and reports whether it is.
// Of two equal rows it does not matter which one is taken.
func (d *deferredRows) continues(old schema.Row, c loggedChange) (found bool, err error) {
	if d.count == 0 {
		return false, nil
	}
	if d.byIdentity == nil {
		d.byIdentity, d.twins, d.removed = map[rowDigest]uint32{}, map[uint32]uint32{}, make([]bool, d.count)
		if err := d.log.each(func(c *loggedChange) error { d.index(c); return nil }); err != nil {
			return false, err
		}
	}
	digest := digestOf(old, d.table.identity)
	if c.row, found = d.byIdentity[digest]; !found {
		return false, nil
	}
	delete(d.byIdentity, digest)
	if twin, found := d.twins[c.row]; found {
		d.byIdentity[digest] = twin
		delete(d.twins, c.row)
	}
	if d.removed[c.row] = c.kind == wal.Delete; c.kind == wal.Update {
		d.index(&c)
	}
	return true, d.log.add(&c)
}

func (d *deferredRows) isRemoved(row uint32) bool { return d.removed != nil && d.removed[row] }

// fits reports whether the rows can be published under another description of their table.
func (d *deferredRows) fits(table *streamTable) bool {
	return table.defersRows && slices.Equal(table.key, d.table.key) && slices.Equal(table.Order, d.table.Order) &&
		table.wire.ID == d.table.wire.ID && slices.EqualFunc(table.wire.Columns, d.table.wire.Columns, func(a, b schema.Column) bool {
		return a.Name == b.Name && a.Type.OID == b.Type.OID && a.Modifier == b.Modifier && a.InIdentity == b.InIdentity
	})
}
