package postgres

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/walfeed/walfeed/schema"
)

const (
	markVersion = "3:"
	// markVersionTwo lacks the publication's terms.
	markVersionTwo = "2:"
	// markVersionOne lacks the hidden columns too.
	markVersionOne = "1:"
	// maxMarkBytes is room for a million tables.
	maxMarkBytes = 64 << 20
)

// A mark is what a connector had captured when it stored an offset. With it, the next run can tell a
// table that the publication lost from one that is newly listed. It is never changed once shared.
type mark struct {
	publication uint32 // zero when there is none
	lists       uint32 // the selection's digest
	newestTable uint32 // the highest OID of any table, captured or not
	tables      map[uint32]markedTable
	terms       *publicationTerms // nil in a mark of an earlier version
}

type markedTable struct {
	parent     uint32         // of a partition whose rows go to that table's topic
	id         schema.TableID // only of such a parent, whose name the stream does not carry
	entry      uint32         // the OID of what publishes it
	lastColumn int16
	key        []string
	hidden     []hiddenColumn
	// former says that it is no longer captured, though changes of it may still be on their way.
	former bool
}

// String packs differences and deflates them, since the mark goes into every offset.
func (m *mark) String() string {
	var plain []byte
	number := func(n int64) { plain = binary.AppendVarint(plain, n) }
	text := func(s string) { number(int64(len(s))); plain = append(plain, s...) }
	columnNumber := func(n int16, former bool) {
		if former {
			n = ^n
		}
		number(int64(n))
	}
	number(int64(m.publication))
	number(int64(m.lists))
	number(int64(m.newestTable))
	var lastOID, lastEntry, lastParent, lastListed int64
	delta := func(last *int64, n uint32) { number(int64(n) - *last); *last = int64(n) }
	version := markVersionTwo
	if terms := m.terms; terms != nil {
		version = markVersion
		number(map[bool]int64{true: 1}[terms.own])
		number(int64(terms.version))
		number(int64(terms.sent))
		number(int64(terms.tolerated))
		number(int64(len(terms.entries)))
		for _, oid := range slices.Sorted(maps.Keys(terms.entries)) {
			delta(&lastListed, oid)
			number(int64(terms.entries[oid].filter))
			number(int64(terms.entries[oid].columns))
		}
	}
	for _, oid := range slices.Sorted(maps.Keys(m.tables)) {
		t := m.tables[oid]
		delta(&lastOID, oid)
		delta(&lastEntry, t.entry)
		delta(&lastParent, t.parent)
		columnNumber(t.lastColumn, t.former)
		text(t.id.Schema)
		text(t.id.Name)
		text(strings.Join(t.key, "\x00"))
		number(int64(len(t.hidden)))
		for _, column := range t.hidden {
			columnNumber(column.number, column.former)
			text(column.name)
		}
	}
	var packed bytes.Buffer
	deflater, _ := flate.NewWriter(&packed, flate.DefaultCompression)
	_, _ = deflater.Write(plain)
	_ = deflater.Close()
	return version + base64.RawStdEncoding.EncodeToString(packed.Bytes())
}

func parseMark(stored string) (*mark, error) {
	version, encoded, _ := strings.Cut(stored, ":")
	if version += ":"; version != markVersion && version != markVersionTwo && version != markVersionOne {
		return nil, errors.New("it is in a format that this version of walfeed does not know")
	}
	inflater := flate.NewReader(base64.NewDecoder(base64.RawStdEncoding, strings.NewReader(encoded)))
	plain, err := io.ReadAll(io.LimitReader(inflater, maxMarkBytes))
	if err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	r := markReader{rest: plain}
	m := &mark{publication: uint32(r.number()), lists: uint32(r.number()), newestTable: uint32(r.number()), tables: map[uint32]markedTable{}}
	if version == markVersion {
		m.terms = r.terms()
	}
	var oid, entry, parent int64
	for len(r.rest) > 0 {
		oid, entry, parent = oid+r.number(), entry+r.number(), parent+r.number()
		t := markedTable{entry: uint32(entry), parent: uint32(parent)}
		t.lastColumn, t.former = r.columnNumber()
		t.id = schema.TableID{Schema: r.text(), Name: r.text()}
		if key := r.text(); key != "" {
			t.key = strings.Split(key, "\x00")
		}
		if version != markVersionOne {
			t.hidden = r.hiddenColumns()
		}
		m.tables[uint32(oid)] = t
	}
	if r.short {
		return nil, errors.New("it is cut short")
	}
	return m, nil
}

type markReader struct {
	rest  []byte
	short bool
}

func (r *markReader) number() int64 {
	n, size := binary.Varint(r.rest)
	if size <= 0 {
		r.rest, r.short = nil, true
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *markReader) text() string {
	size := r.number()
	if size < 0 || size > int64(len(r.rest)) {
		r.rest, r.short = nil, true
		return ""
	}
	text := string(r.rest[:size])
	r.rest = r.rest[size:]
	return text
}

func (r *markReader) columnNumber() (n int16, former bool) {
	if n = int16(r.number()); n < 0 {
		return ^n, true
	}
	return n, false
}

func (r *markReader) terms() *publicationTerms {
	terms := &publicationTerms{own: r.number() != 0, version: uint32(r.number()), sent: operations(r.number()), tolerated: operations(r.number()), entries: map[uint32]entryTerms{}}
	var oid int64
	for count := r.number(); count > 0 && !r.short; count-- {
		oid += r.number()
		terms.entries[uint32(oid)] = entryTerms{uint32(r.number()), uint32(r.number())}
	}
	return terms
}

func (r *markReader) hiddenColumns() (columns []hiddenColumn) {
	for count := r.number(); count > 0 && !r.short; count-- {
		number, former := r.columnNumber()
		columns = append(columns, hiddenColumn{number, r.text(), former})
	}
	return columns
}

// current returns a table that is captured. m may be nil.
func (m *mark) current(oid uint32) (markedTable, bool) {
	if m == nil {
		return markedTable{}, false
	}
	t, marked := m.tables[oid]
	return t, marked && !t.former
}

// hiddenOf returns a table's hidden columns. m may be nil.
func (m *mark) hiddenOf(oid uint32) []hiddenColumn {
	if m == nil {
		return nil
	}
	return m.tables[oid].hidden
}

func (m *mark) hasParents() bool {
	for _, t := range m.tables {
		if t.id.Name != "" {
			return true
		}
	}
	return false
}

// holds reports whether a partition's rows went to parent's topic. m may be nil.
func (m *mark) holds(parent, partition uint32) bool {
	return m != nil && m.tables[partition].parent == parent
}
