package connectavro

import (
	"hash/maphash"

	"github.com/walfeed/walfeed/schema"
)

// outlines holds a hash of each schema's names and types, so that finding its equals takes no search.
type outlines map[*schema.Schema]uint64

var outlineSeed = maphash.MakeSeed()

// of leaves out whether s itself is optional.
func (o outlines) of(s *schema.Schema) uint64 {
	if sum, known := o[s]; known {
		return sum
	}
	var hash maphash.Hash
	hash.SetSeed(outlineSeed)
	maphash.WriteComparable(&hash, s.Type)
	for _, part := range append([]schema.Field{{Schema: s.Items}, {Schema: s.Values}}, s.Fields...) {
		if part.Schema != nil {
			maphash.WriteComparable(&hash, part.Name)
			maphash.WriteComparable(&hash, part.Schema.Optional)
			maphash.WriteComparable(&hash, o.of(part.Schema))
		}
	}
	o[s] = hash.Sum64()
	return o[s]
}
