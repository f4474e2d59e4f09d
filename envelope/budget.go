package envelope

import "github.com/walfeed/walfeed/schema"

const (
	// sharedPlanBytes is for all plans beyond the tables' allowances.
	sharedPlanBytes = 16 << 20
	// A table's allowance has room for this many shapes: its rows, its tombstones, their kinds with more headers, and some history.
	shapesPerTable = 8
	// envelopeSchemas is about the number of schemas in a table's Shape besides those of its columns.
	envelopeSchemas = 48
	// schemaPlanBytes is about what one schema takes together with its part of a plan or an encoder.
	schemaPlanBytes = 512
	mostTables      = 1 << 15
)

// Budget bounds the memory of a cache of plans, whose keys are without number when shapes or topics are made from
// values. Each table has an allowance for its ordinary shapes, so that many tables do not push each other out.
// The cache starts afresh, with a new Budget, once this one is exceeded. The zero value is for a single stage.
type Budget struct {
	// Stages is the number of plans that each of a table's shapes needs, if that is more than one.
	Stages int

	allowances map[schema.TableID]int // what is left of each
	shared     int                    // spent
}

// Spend counts bytes that are kept for the records of a table, which may be nil.
func (b *Budget) Spend(table *schema.Table, bytes int) {
	if table != nil {
		left, known := b.allowances[table.ID]
		if b.allowances == nil {
			b.allowances = map[schema.TableID]int{}
		}
		if !known && len(b.allowances) < mostTables {
			left, known = max(b.Stages, 1)*shapesPerTable*(2*len(table.Columns)+envelopeSchemas)*schemaPlanBytes, true
		}
		if known {
			b.allowances[table.ID], bytes = max(left-bytes, 0), max(bytes-left, 0)
		}
	}
	b.shared += bytes
}

// Exceeded reports whether the cache must start afresh.
func (b *Budget) Exceeded() bool { return b.shared > sharedPlanBytes }

// PlanBytes estimates the memory that a plan for the Shape keeps.
func (s *Shape) PlanBytes() int {
	bytes := schemaPlanBytes + PlanBytes(s.Key) + PlanBytes(s.Value)
	for _, header := range s.Headers {
		bytes += len(header.Name) + PlanBytes(header.Schema)
	}
	return bytes
}

// PlanBytes estimates the memory that a plan for a schema keeps. The schema may be nil.
func PlanBytes(s *schema.Schema) int {
	if s == nil {
		return 0
	}
	// A text is in the schema, in the schema block, and in what an encoder writes for a value and for null.
	const copies = 4
	bytes := schemaPlanBytes + copies*(len(s.Name)+len(s.Doc)+len(s.Default.Bytes())) + PlanBytes(s.Items) + PlanBytes(s.Keys) + PlanBytes(s.Values)
	for _, parameter := range s.Parameters {
		bytes += copies * (len(parameter.Name) + len(parameter.Value))
	}
	for _, field := range s.Fields {
		bytes += copies*len(field.Name) + PlanBytes(field.Schema)
	}
	return bytes
}
