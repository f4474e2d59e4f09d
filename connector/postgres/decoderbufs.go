package postgres

import (
	"context"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/wal/decoderbufs"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// Outline returns what a Relation message would say of a table today, for a plugin that sends none.
// It is a decoderbufs.Decoder's Lookup.
func (s *Source) Outline(ctx context.Context, id schema.TableID, xid uint32) (outline *schema.Table, err error) {
	err = s.awaitCatalog(ctx, id, xid, func(ctx context.Context, makeDo bool) (done bool, err error) {
		outline, done, err = s.outline(ctx, id, xid, makeDo)
		return done, err
	})
	return outline, err
}

func (s *Source) outline(ctx context.Context, id schema.TableID, xid uint32, makeDo bool) (_ *schema.Table, done bool, err error) {
	// A table that is not found may be one that xid made, and has not yet made visible.
	visible, err := s.isVisible(ctx, xid)
	if err != nil {
		return nil, false, err
	}
	var oid uint32
	var isView bool
	err = s.conn.QueryRow(ctx, `SELECT coalesce(min(c.oid), 0), coalesce(bool_or(c.relkind = 'm'), false)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1 AND c.relname = $2`, id.Schema, id.Name).Scan(&oid, &isView)
	if err != nil || oid == 0 {
		return nil, visible, err
	}
	if isView {
		return nil, true, decoderbufs.ErrNotTable
	}
	if state, err := s.catalogStateOf(ctx, oid, xid); err != nil || state == catalogUnusable || state == catalogBehind && !makeDo {
		return nil, false, err
	}
	lineage, err := readRelations(ctx, s.conn, oneLineage, oid)
	live := lineage[oid]
	if err != nil || live == nil {
		return nil, true, err
	}
	if err := (relations{oid: live}).loadDetails(ctx, s.conn, &s.types); err != nil {
		return nil, true, err
	}
	table := &schema.Table{OID: oid, ID: id, Identity: live.identity}
	for _, a := range live.attributes {
		table.Columns = append(table.Columns, schema.Column{
			Name: a.Name, Type: &schema.ColumnType{OID: a.typeOID}, Modifier: a.Modifier, InIdentity: live.inIdentity(a.Name),
		})
	}
	table.Key = positions(table, live.columnNames(live.key()))
	return table, true, nil
}

// checkDecoderbufs says what that plugin cannot carry.
func (p *plan) checkDecoderbufs() {
	const moneyOID = 790
	s := p.source
	if !p.streams || s.plugin != config.Decoderbufs {
		return
	}
	if encoding := s.conn.PgConn().ParameterStatus("server_encoding"); encoding != "UTF8" && encoding != "SQL_ASCII" {
		p.refuse("plugin.name", "decoderbufs does not convert text, and the database's encoding is %s: use pgoutput", encoding)
	}
	if len(s.cfg.Capture.StreamParams) > 0 {
		p.refuse("slot.stream.params", "decoderbufs takes no options: remove the key")
	}
	lacks := "logical decoding messages, replication origins, or a publication's row filters and column lists"
	if !s.skips(envelope.Truncate) {
		lacks = "TRUNCATE, " + lacks
	}
	p.note(schema.TableID{}, "decoderbufs does not carry %s, and keys and replica identities come from today's catalog: pgoutput has none of these limits", lacks)
	for _, t := range p.kept {
		for _, a := range t.attributes {
			asText := s.cfg.Records.Columns.AsText.Match(t.id.String() + "." + a.Name)
			switch {
			case a.typeOID == moneyOID && asText:
				p.refuse("column.as.text.list", "decoderbufs sends %s.%s as a number, not as its text: take it off the list, or use pgoutput", t.id, a.Name)
			case a.typeOID == pgtype.TimetzOID && (asText || s.cfg.Records.Types.Flink):
				p.note(t.id, "decoderbufs drops the offset of %s.%s, so its changes show the same time in UTC", t.id, a.Name)
			}
		}
	}
}
