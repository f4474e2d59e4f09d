package envelope

import (
	"errors"
	"slices"

	"github.com/walfeed/walfeed/schema"
)

// errRereadTooLarge reports a record that was not sent, and that has a re-read value to go without.
var errRereadTooLarge = errors.New("the record is too large with its re-read values")

// unavailable returns the positions of the published columns whose new values a change lacks.
func (p *Plan) unavailable(change *Change) []int {
	p.lacking = p.lacking[:0]
	if p.builder.options.DebeziumValues && !change.shrunk {
		return nil
	}
	view := rowView{row: change.After, old: change.Before}
	for i := range p.fields {
		if c := &p.fields[i]; view.datum(c.position).Presence == schema.Unchanged && !c.masked {
			p.lacking = append(p.lacking, c.position)
		}
	}
	return p.lacking
}

// largestReread returns the position of the longest re-read value that a record can go without, or -1.
func (p *Plan) largestReread(change *Change) int {
	largest, length := -1, 0
	for i := range p.fields {
		c := &p.fields[i]
		if text := change.After[c.position].Text; len(text) > length && !c.inKey && slices.Contains(change.Reread, c.position) {
			largest, length = c.position, len(text)
		}
	}
	return largest
}

// attempt sends the builder's record, which holds re-read values, unless they make it too large.
func (p *Plan) attempt(change *Change) error {
	b := p.builder
	if b.replaying || b.delivery == nil || p.largestReread(change) < 0 {
		return b.flush()
	}
	fits, err := b.delivery.Attempt(&b.record)
	if err != nil || fits {
		return err
	}
	b.uncount(p.collection, &change.Source)
	return errRereadTooLarge
}

// withoutLargestReread returns a change in which that value is unavailable again.
// The smaller values stay, since they may fit.
func (p *Plan) withoutLargestReread(change *Change) *Change {
	position := p.largestReread(change)
	_ = p.tolerate(Warn, "published a re-read value as unavailable, because its record would be too large", "size of "+p.columnName(position),
		errors.New("column "+p.columnName(position)+": raise max.message.bytes on the topic, or shorten or exclude the column"))
	smaller := *change
	smaller.shrunk = true
	smaller.After = slices.Clone(change.After)
	smaller.After[position] = schema.Datum{Presence: schema.Unchanged}
	smaller.Reread = slices.DeleteFunc(slices.Clone(change.Reread), func(reread int) bool { return reread == position })
	return &smaller
}
