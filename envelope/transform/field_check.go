package transform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/internal/spelling"
	"github.com/walfeed/walfeed/schema"
)

// FieldCheck finds the fields of MaskField and ReplaceField that do not hide their column. It sends a sample
// of each table through the chain, and remembers which fields it has met. It belongs to one goroutine.
type FieldCheck struct {
	links []checkedLink
	// allowsCopies is set where Debezium's records are wanted, with their copies of a hidden value.
	allowsCopies bool
}

type checkedLink struct {
	link
	// keepsShape says that the link only filters or routes, so that a sample which it refuses can go on.
	keepsShape bool

	part   part
	masks  bool
	key    string // the property that lists the fields
	fields []*hiddenField
	// applies reports whether the link's predicate lets it act on a record.
	applies func(*envelope.Record) bool
}

// A hiddenField is a name that a link masks or removes.
type hiddenField struct {
	name string
	// met says that some table's records have the field, or that this cannot be known.
	met bool
	// doubt tells of a copy that is left, where that may be intended.
	doubt string
}

// A fieldUse is what a link found when it looked for a field in one table's records.
type fieldUse struct {
	*checkedLink
	field  *hiddenField
	found  bool
	copies []columnCopy // in the record that the link was given
}

var shapeKeepers = []string{"Filter", "ContentBasedRouter", "PartitionRouting", "ExtractTopic"}

// NewFieldCheck returns nil unless the chain, which Parse made of the properties, masks or removes a field.
func NewFieldCheck(chain *Chain, properties map[string]string, allowsCopies bool) *FieldCheck {
	if chain == nil {
		return nil
	}
	c, p := &FieldCheck{allowsCopies: allowsCopies}, &parser{properties: properties}
	for _, l := range chain.links {
		c.links = append(c.links, newCheckedLink(l, p.reader("transforms", l.alias)))
	}
	if !slices.ContainsFunc(c.links, func(l checkedLink) bool { return l.fields != nil }) {
		return nil
	}
	return c
}

func newCheckedLink(l link, o *options) checkedLink {
	class, _ := o.lookUp("type")
	checked := checkedLink{link: l, part: valuePart, keepsShape: slices.Contains(shapeKeepers, simpleName(class)) && !l.dropsTopics}
	if strings.HasSuffix(class, "$Key") {
		checked.part = keyPart
	}
	var names []string
	switch simpleName(class) {
	case "MaskField":
		names = o.maskedFields()
		checked.key, checked.masks = o.key("fields"), true
	case "ReplaceField":
		names = o.excludedFields()
		checked.key = o.key("exclude")
	}
	for _, name := range names {
		checked.fields = append(checked.fields, &hiddenField{name: name})
	}
	checked.applies = func(*envelope.Record) bool { return true }
	if name, _ := o.lookUp("predicate"); name != "" {
		condition, negate := construct(o.reader("predicates", name), predicateClasses), o.boolean("negate", false, "")
		checked.applies = func(r *envelope.Record) bool {
			holds, err := condition.holds(&plan{route: route{r.Shape, r.Topic}}, false)
			return err == nil && holds != negate
		}
	}
	return checked
}

// Exposed returns the fields that name a column of one of the tables, which is published all the same.
func (c *FieldCheck) Exposed(options *envelope.Options, tables []*schema.Table) (problems []Problem) {
	// A field that one table has is no mistake for another, so all tables are traced before any is judged.
	uses, published := make([][]fieldUse, len(tables)), make([][]columnCopy, len(tables))
	for i, table := range tables {
		uses[i], published[i] = c.trace(options, table)
	}
	reported := map[*hiddenField]bool{}
	for i, table := range tables {
		for _, use := range uses[i] {
			var message string
			if !use.found {
				message = use.judgeMiss(table, published[i])
			} else if !c.allowsCopies {
				message = use.judgeCopies(table, published[i])
			}
			if message != "" && !reported[use.field] {
				reported[use.field], problems = true, append(problems, Problem{use.key, message})
			}
		}
	}
	return problems
}

// trace returns what each link found in a table's sample, and the columns that it holds in the end.
func (c *FieldCheck) trace(options *envelope.Options, table *schema.Table) (uses []fieldUse, published []columnCopy) {
	sample, ok := sampleRecord(options, table)
	if !ok {
		c.giveUpFrom(0)
		return nil, nil
	}
	for i := range c.links {
		l := &c.links[i]
		if s := l.part.schema(sample.Shape); l.fields != nil && s != nil && l.applies(&sample) {
			copies := copiesIn(sample.Shape)
			var names []string
			for _, f := range l.fields {
				found := s.FieldIndex(f.name) >= 0
				f.met, names, uses = f.met || found, append(names, f.name), append(uses, fieldUse{l, f, found, copies})
			}
			sample.Shape = l.part.unlabel(sample.Shape, names)
		}
		switch {
		case sampleThrough(l.link, &sample) || l.keepsShape:
		case l.dropsTopics:
			return uses, nil
		default:
			// The later shapes depend on values, as an outbox's do. Only a field that was missed so far is a sure mistake.
			c.giveUpFrom(i + 1)
			return slices.DeleteFunc(uses, func(use fieldUse) bool { return use.found }), copiesIn(sample.Shape)
		}
	}
	return uses, copiesIn(sample.Shape)
}

func (c *FieldCheck) giveUpFrom(position int) {
	for _, l := range c.links[position:] {
		for _, f := range l.fields {
			f.met = true
		}
	}
}

// judgeMiss says why a field that the link did not find was meant for a column that is published, if so.
func (u fieldUse) judgeMiss(table *schema.Table, published []columnCopy) string {
	name := u.field.name
	for _, meant := range u.copies {
		if !slices.ContainsFunc(published, func(c columnCopy) bool { return c.column == meant.column }) || !u.means(meant) {
			continue
		}
		// The row before is like the row after, and comes first.
		if at := slices.IndexFunc(u.copies, func(c columnCopy) bool { return c.column == meant.column && c.image == fromAfter && u.means(c) }); at >= 0 {
			meant = u.copies[at]
		}
		var fix string
		switch {
		case meant.where != u.part.String():
			fix = fmt.Sprintf("the transform acts on the %s, and the column is in %s: change $Key or $Value in its type", u.part, meant)
		case len(meant.path) == 1:
			fix = "write " + meant.path[0]
		default:
			fix = fmt.Sprintf("the transform does not reach %s: put ExtractNewRecordState before it and write %s", meant, meant.path[len(meant.path)-1])
		}
		return fmt.Sprintf("%s does not hide the column %s.%s, which would be published in clear; %s, or %s", name, table.ID, meant.column, fix, u.columnRule(table, meant.column))
	}
	return ""
}

// means reports whether the field's name was probably written for a column.
func (u fieldUse) means(c columnCopy) bool {
	if c.where == inHeader || len(c.path) == 0 {
		return false
	}
	name, own := u.field.name, c.path[len(c.path)-1]
	last := strings.Trim(name[strings.LastIndexByte(name, '.')+1:], "\"'` ")
	same := strings.EqualFold(name, own) || strings.EqualFold(last, own) || strings.EqualFold(last, c.column)
	if u.field.met {
		return same && c.where == u.part.String()
	}
	return same || spelling.IsTypo(name, own) || spelling.IsTypo(last, c.column) || strings.EqualFold(name, c.image+"_"+c.column)
}

// judgeCopies says where the column of a field that the link did hide is still published, if that cannot be intended.
func (u fieldUse) judgeCopies(table *schema.Table, published []columnCopy) string {
	at := slices.IndexFunc(u.copies, func(c columnCopy) bool {
		return c.where == u.part.String() && slices.Equal(c.path, []string{u.field.name})
	})
	// Whoever removes an old value alone wants the new one.
	if at < 0 || u.copies[at].image == fromBefore && !u.masks {
		return ""
	}
	column := u.copies[at].column
	for _, left := range published {
		if left.column != column {
			continue
		}
		message := fmt.Sprintf("%s leaves a copy of the column %s.%s in %s: remove that too, or %s", u.field.name, table.ID, column, left, u.columnRule(table, column))
		// A field is often removed because the key or a header has it. PostgreSQL logs old values only of the replica identity.
		if left.image == fromBefore && table.Columns[table.ColumnIndex(column)].InIdentity || left.image != fromBefore && u.masks {
			return message
		}
		u.field.doubt = cmp.Or(u.field.doubt, message)
	}
	return ""
}

// columnRule advises the setting that hides a column wherever it goes.
func (u fieldUse) columnRule(table *schema.Table, column string) string {
	key := "column.exclude.list"
	if slices.ContainsFunc(u.copies, func(c columnCopy) bool { return c.column == column && c.image == fromKey }) {
		key = "column.mask.hash.v2.SHA-256.with.salt.<salt>"
	} else if u.masks {
		key = "column.mask.with.8.chars"
	}
	return fmt.Sprintf("set %s=%s.%s in place of the transform", key, table.ID, column)
}

// Ineffective returns the fields that no table's records had in Exposed, and those that may have left a copy by mistake.
func (c *FieldCheck) Ineffective() (problems []Problem) {
	for _, l := range c.links {
		for _, f := range l.fields {
			if !f.met {
				problems = append(problems, Problem{l.key, fmt.Sprintf("%s is no field of the %s of any record that the transform is given, so it hides nothing", f.name, l.part)})
			} else if f.doubt != "" {
				problems = append(problems, Problem{l.key, f.doubt})
			}
		}
	}
	return problems
}
