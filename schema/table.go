package schema

import (
	"slices"
	"strings"
)

// TableID names a table.
type TableID struct{ Schema, Name string }

// String returns schema.name without quotes, the form that filters match.
func (id TableID) String() string { return id.Schema + "." + id.Name }

// SQL returns the name quoted for use in a statement.
func (id TableID) SQL() string { return QuoteIdentifier(id.Schema) + "." + QuoteIdentifier(id.Name) }

// QuoteIdentifier quotes a name for use in a statement.
func QuoteIdentifier(name string) string {
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// ReplicaIdentity says which columns of an old row PostgreSQL logs.
type ReplicaIdentity byte

// The values of pg_class.relreplident.
const (
	IdentityDefault ReplicaIdentity = 'd'
	IdentityNothing ReplicaIdentity = 'n'
	IdentityFull    ReplicaIdentity = 'f'
	IdentityIndex   ReplicaIdentity = 'i'
)

// Table is the shape of a table at one moment. It is never changed once shared.
type Table struct {
	OID      uint32
	ID       TableID
	Columns  []Column // in the order of a row's data
	Key      []int    // positions in Columns of the primary key, else of the first unique index
	Identity ReplicaIdentity
	// Ancestors are the tables that it inherits from with INHERITS, directly or not. Their hiding rules apply to it too.
	Ancestors []TableID
}

// ColumnIndex returns the position of the named column, or -1.
func (t *Table) ColumnIndex(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
}

// Column describes a column of a table.
type Column struct {
	Name       string
	Type       *ColumnType
	Modifier   int32 // pg_attribute.atttypmod; -1 when there is none
	Dimensions int   // as declared, for an array
	NotNull    bool
	InIdentity bool   // part of the replica identity
	Serial     bool   // takes its default from a sequence, or is an identity column
	Default    string // the default's SQL expression; empty when there is none
	Comment    string
}

// TypeKind is the class of a PostgreSQL type.
type TypeKind byte

// The values of pg_type.typtype, and one for arrays.
const (
	KindBase       TypeKind = 'b'
	KindComposite  TypeKind = 'c'
	KindDomain     TypeKind = 'd'
	KindEnum       TypeKind = 'e'
	KindPseudo     TypeKind = 'p'
	KindRange      TypeKind = 'r'
	KindMultirange TypeKind = 'm'
	KindArray      TypeKind = 'A'
)

// ColumnType describes a PostgreSQL type.
type ColumnType struct {
	OID       uint32
	Name      string // pg_type.typname
	Kind      TypeKind
	Delimiter byte // between values of this type in an array's text

	Labels       []string    // of an enum, in sort order
	Element      *ColumnType // of an array
	Base         *ColumnType // of a domain
	BaseModifier int32       // of a domain; -1 when there is none
	Dimensions   int         // of a domain over an array, as declared
	MoneyScale   int         // of money: the fraction digits of the database's lc_monetary
}

// Root returns the type beneath any domains.
func (t *ColumnType) Root() *ColumnType {
	for t.Base != nil {
		t = t.Base
	}
	return t
}
