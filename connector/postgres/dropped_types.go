package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/pgtypes"
)

// recoverTypes describes those types of a Relation message that the catalog no longer has. The stored
// offset knows some. For the rest, the stream has named the type, or for a domain the type beneath it.
func (s *Source) recoverTypes(ctx context.Context, wire *schema.Table) error {
	// An array's OID is the one before that of its elements' type, which another column may have. So that one goes first.
	for _, column := range slices.SortedFunc(slices.Values(wire.Columns), func(a, b schema.Column) int { return cmp.Compare(b.Type.OID, a.Type.OID) }) {
		sent := column.Type
		if s.types.known[sent.OID] != nil || s.types.recovered[sent.OID] != nil {
			continue
		}
		recovered := s.history.storedType(sent.OID)
		if recovered == nil && sent.Name != "" {
			base, err := s.types.named(ctx, s.conn, sent)
			if err != nil {
				return err
			}
			unknownElements := base.Kind == schema.KindArray && base.Element == textType
			if element := s.types.get(sent.OID + 1); unknownElements && element != textType && element.Root().Kind != schema.KindArray {
				base.Element = element
			} else if unknownElements {
				s.notices.record(noticeOf(wire.ID, "the type of %s.%s was dropped before walfeed saw it, so the elements of its remaining arrays are published as strings", wire.ID, column.Name))
			}
			recovered = domainOver(base, -1)
			recovered.OID, recovered.Name = sent.OID, base.Name
		}
		if recovered != nil {
			s.types.recovered[sent.OID] = recovered
		}
	}
	return nil
}

// named finds a type by the name that the stream gave it.
func (c *typeCache) named(ctx context.Context, conn *pgx.Conn, sent *schema.ColumnType) (*schema.ColumnType, error) {
	// A younger type of that name has replaced the one that is meant.
	var oid uint32
	switch err := conn.QueryRow(ctx, `SELECT t.oid FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace
		WHERE n.nspname || '.' || t.typname = $1::text AND t.oid < $2::oid AND t.typtype <> 'd'`, sent.Name, sent.OID).Scan(&oid); {
	case err == nil:
		err := c.load(ctx, conn, []uint32{oid})
		return c.get(oid), err
	case !errors.Is(err, pgx.ErrNoRows):
		return nil, fmt.Errorf("looking for type %s: %w", sent.Name, err)
	}
	// PostgreSQL names an array after its elements, with underscores in front.
	name := sent.Name[strings.LastIndexByte(sent.Name, '.')+1:]
	element := extensionOrText(strings.TrimLeft(name, "_"))
	if strings.HasPrefix(name, "_") {
		return &schema.ColumnType{Name: name, Kind: schema.KindArray, Delimiter: ',', Element: element, BaseModifier: -1}, nil
	}
	return element, nil
}

// extensionOrText returns an extension's type that has a mapping of its own, or else text, which is also an enum's value.
func extensionOrText(name string) *schema.ColumnType {
	t := &schema.ColumnType{Name: name, Kind: schema.KindBase, Delimiter: ',', BaseModifier: -1}
	if name == "geometry" || name == "geography" {
		t.Delimiter = ':'
	}
	if _, mapped := pgtypes.Map(&schema.Column{Type: t, Modifier: -1}, &pgtypes.Options{Unknown: pgtypes.UnknownOmitted}); !mapped {
		return textType
	}
	return t
}

func domainOver(base *schema.ColumnType, modifier int32) *schema.ColumnType {
	return &schema.ColumnType{Name: base.Name, Kind: schema.KindDomain, Delimiter: base.Delimiter, Base: base, BaseModifier: modifier}
}

// A storedType is what the offset keeps of a type that the stream's name would not bring back: a domain's
// modifier and dimensions, or the elements of an array of a domain. Only the type beneath all domains is kept.
type storedType struct {
	OID        uint32          `json:"oid"`
	Dimensions int             `json:"dimensions,omitempty"`
	Array      bool            `json:"array,omitempty"`
	Modifier   int32           `json:"modifier"`
	BaseOID    uint32          `json:"base"`
	BaseName   string          `json:"name"`
	BaseKind   schema.TypeKind `json:"kind"`
	Delimiter  byte            `json:"delimiter"`
	MoneyScale int             `json:"scale,omitempty"`
	// Former says that no captured column has the type any more, though changes with it may still be on their way.
	Former bool `json:"former,omitempty"`
}

// storedTypeOf reports whether t needs storing.
func storedTypeOf(t *schema.ColumnType) (stored storedType, needed bool) {
	stored.OID = t.OID
	for domain := t; domain.Kind == schema.KindDomain; domain = domain.Base {
		stored.Dimensions = max(stored.Dimensions, domain.Dimensions)
	}
	base, modifier := pgtypes.Root(&schema.Column{Type: t, Modifier: -1})
	if stored.Array = base.Kind == schema.KindArray; stored.Array {
		needed = base.Element.Kind == schema.KindDomain
		base, modifier = pgtypes.Root(&schema.Column{Type: base.Element, Modifier: modifier})
	}
	stored.Modifier, stored.BaseOID, stored.BaseName, stored.BaseKind = modifier, base.OID, base.Name, base.Kind
	stored.Delimiter, stored.MoneyScale = base.Delimiter, base.MoneyScale
	return stored, base.Kind != schema.KindArray && (needed || modifier >= 0 || stored.Dimensions > 1)
}

// storedType returns what the offset has of a type, or nil.
func (h *history) storedType(oid uint32) *schema.ColumnType {
	h.mu.Lock()
	defer h.mu.Unlock()
	stored, found := h.types[oid]
	if !found {
		return nil
	}
	t := &schema.ColumnType{OID: stored.BaseOID, Name: stored.BaseName, Kind: stored.BaseKind, Delimiter: stored.Delimiter, BaseModifier: -1, MoneyScale: stored.MoneyScale}
	if stored.Array {
		t = &schema.ColumnType{Name: "_" + t.Name, Kind: schema.KindArray, Delimiter: ',', Element: t, BaseModifier: -1}
	}
	t = domainOver(t, stored.Modifier)
	t.OID, t.Dimensions = oid, stored.Dimensions
	return t
}

// typesSeparator parts a mark from the stored types. Base64 has no space.
const typesSeparator = " "

// markTypes returns what follows the mark of some tables, which is nothing unless they use types that need storing.
// Call it before newMark, which forgets whether the slot has passed what is former.
func (s *Source) markTypes(kept []*target) (string, error) {
	types := map[uint32]storedType{}
	for _, t := range kept {
		for _, a := range t.attributes {
			if stored, needed := storedTypeOf(a.Type); needed {
				types[stored.OID] = stored
			}
		}
	}
	h := s.history
	h.mu.Lock()
	defer h.mu.Unlock()
	for oid, was := range h.types {
		if _, used := types[oid]; !used && s.watch.keepsFormer(was.Former) {
			was.Former = true
			types[oid] = was
		}
	}
	if h.types = types; len(types) == 0 {
		return "", nil
	}
	text, err := json.Marshal(slices.SortedFunc(maps.Values(types), func(a, b storedType) int { return cmp.Compare(a.OID, b.OID) }))
	return typesSeparator + string(text), err
}

// resumeTypes takes in what markTypes added to a stored mark, and returns the mark without it.
func (h *history) resumeTypes(stored string) (mark string, err error) {
	mark, text, found := strings.Cut(stored, typesSeparator)
	if !found {
		return mark, nil
	}
	var types []storedType
	if err := json.Unmarshal([]byte(text), &types); err != nil {
		return "", fmt.Errorf("reading the offset's list of types: %w", err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, t := range types {
		h.types[t.OID] = t
	}
	return mark, nil
}
