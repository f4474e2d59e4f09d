package envelope

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/walfeed/walfeed/schema"
)

// Positions in an envelope. Metadata fields follow.
const (
	envelopeBefore = iota
	envelopeAfter
	envelopeSource
	envelopeTransaction
	envelopeOp
	envelopeMillis
	envelopeMicros
	envelopeNanos
	envelopeFields
)

// MetadataKeys are the fields that Options.Metadata can add to the envelope.
var MetadataKeys = []string{commitTimeKey, "table_name", "schema_name", "database_name"}

const commitTimeKey = "op_ts"

// Plan makes the records of one shape of a table.
type Plan struct {
	builder  *Builder
	table    *schema.Table
	topic    string
	ownTopic string

	fields   []column
	key      []column
	keyExtra schema.Value // of TopicNaming.KeyField

	keySchema   *schema.Schema // nil without a key
	valueSchema *schema.Schema
	variants    [variantCount]*variant

	envelope   []schema.Value
	commitTime *schema.Value // op_ts within envelope; nil when not listed
	nanos      int64         // the clock that envelope shows
	source     *sourceBlock
	collection *collection

	lacking []int // reused by unavailable

	relaxed *Plan // the same, with one more column that may be null
	warned  map[string]bool
}

// Plan prepares for the changes of a table.
func (b *Builder) Plan(table *schema.Table) (*Plan, error) {
	options := b.options
	qualified := options.Topics.qualify(options.TopicPrefix, table.ID)
	p := &Plan{
		builder: b, table: table,
		ownTopic:   options.Topics.Sanitize(qualified),
		source:     newSourceBlock(options, table.ID),
		collection: b.collection(table.ID.String()),
		warned:     map[string]bool{},
	}
	var err error
	if p.topic, _, err = options.Topics.Route.Apply(p.ownTopic); err != nil {
		return nil, fmt.Errorf("table %s: topic.regex: %w", table.ID, err)
	}
	if err := cmp.Or(p.planColumns(), p.planKey(qualified)); err != nil {
		return nil, fmt.Errorf("table %s: %w", table.ID, err)
	}
	p.planEnvelope()
	return p, nil
}

func (p *Plan) planKey(qualified string) error {
	naming := &p.builder.options.Topics
	if len(p.key) > 0 || naming.KeyField != "" {
		p.keySchema = p.structOf("Key", p.key)
	}
	if naming.KeyField == "" {
		return nil
	}
	if p.keySchema.FieldIndex(naming.KeyField) >= 0 {
		return fmt.Errorf("its key already has a field %q: change topic.key.field.name", naming.KeyField)
	}
	identifier, _, err := naming.KeyValue.Apply(qualified)
	if err != nil {
		return fmt.Errorf("topic.key.field.regex: %w", err)
	}
	p.keySchema.Fields = append(p.keySchema.Fields, field(naming.KeyField, requiredString))
	p.keyExtra = schema.StringValue(identifier)
	return nil
}

func (p *Plan) structOf(suffix string, columns []column) *schema.Schema {
	s := &schema.Schema{Type: schema.Struct, Name: p.builder.options.SchemaNames.SchemaName(p.topic + "." + suffix)}
	for i := range columns {
		s.Fields = append(s.Fields, field(columns[i].field, columns[i].Schema))
	}
	return s
}

func (p *Plan) planEnvelope() {
	options := p.builder.options
	row := optional(p.structOf("Value", p.fields))
	p.valueSchema = p.structOf("Envelope", nil)
	p.valueSchema.Version = 2
	p.valueSchema.Fields = []schema.Field{
		field("before", row), field("after", row), field("source", sourceSchema), field("transaction", transactionBlockSchema),
		field("op", requiredString), field("ts_ms", optionalInt64), field("ts_us", optionalInt64), field("ts_ns", optionalInt64),
	}
	p.envelope = make([]schema.Value, envelopeFields+len(options.Metadata))
	p.setClock()

	names := map[string]string{"table_name": p.table.ID.Name, "schema_name": p.table.ID.Schema, "database_name": options.Database}
	for i, key := range options.Metadata {
		s, value := optionalString, &p.envelope[envelopeFields+i]
		if key == commitTimeKey {
			s, p.commitTime = optionalInt64, value
		} else {
			*value = schema.StringValue(names[key])
		}
		p.valueSchema.Fields = append(p.valueSchema.Fields, field(key, s))
	}
}

func (p *Plan) setClock() {
	p.nanos = p.builder.nanos
	p.envelope[envelopeMillis] = p.builder.millis()
	p.envelope[envelopeMicros] = schema.IntValue(p.nanos / 1000)
	p.envelope[envelopeNanos] = schema.IntValue(p.nanos)
}

// Topic returns the topic of the table's records, before any transform.
func (p *Plan) Topic() string { return p.topic }

// OwnTopic returns the topic before topic.regex routed it. Two tables with the
// same one collide by accident.
func (p *Plan) OwnTopic() string { return p.ownTopic }

// Publishes reports whether records depend on the value of the table's column.
func (p *Plan) Publishes(position int) bool {
	reads := func(c column) bool { return c.position == position && !c.masked }
	return slices.ContainsFunc(p.fields, reads) || slices.ContainsFunc(p.key, reads)
}

// KeyColumns returns the positions in the table of the columns of the records' key.
func (p *Plan) KeyColumns() []int {
	positions := make([]int, len(p.key))
	for i := range p.key {
		positions[i] = p.key[i].position
	}
	return positions
}

// Skips reports whether skipped.operations drops the records of that kind.
func (p *Plan) Skips(op Op) bool { return slices.Contains(p.builder.options.Skipped, op) }

// relax returns the plan to try for a row with a null in a NOT NULL column. The
// constraint comes from today's catalog, so an older row can break it. Plans
// form a chain, since one for each set of nulls could be too many schemas.
func (p *Plan) relax(position int) (*Plan, error) {
	if p.relaxed == nil {
		table := *p.table
		table.Columns = slices.Clone(table.Columns)
		table.Columns[position].NotNull = false
		relaxed, err := p.builder.Plan(&table)
		if err != nil {
			return nil, err
		}
		relaxed.warned = p.warned
		p.relaxed = relaxed
	}
	return p.relaxed, nil
}

// tolerate returns err unless it is to be passed over. It warns once for each
// subject, since a bad column tends to be bad in every row.
func (p *Plan) tolerate(tolerance Tolerance, outcome, subject string, err error) error {
	if tolerance == Fail {
		return err
	}
	if tolerance == Warn && !p.warned[subject] {
		p.warned[subject] = true
		p.builder.options.logger().Warn(outcome+"; more like it are not logged", "error", err)
	}
	return nil
}
