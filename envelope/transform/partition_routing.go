package transform

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/java"
)

func newPartitionRouting(o *options) planner {
	names := o.list("partition.payload.fields", "Dotted paths into the change event. change.x is after.x, or before.x of a delete.")
	count := int32(o.positive("partition.topic.num", "The topic's number of partitions."))
	murmur := o.choice("partition.hash.function", "java", "How a value is hashed.", "java", "murmur") == "murmur"
	o.require("partition.payload.fields", "partition.topic.num")
	defaults := o.settings.ReplaceNull
	return onEnvelopes(func(p *plan) (step, error) {
		op, err := opReader(p.shape.Value)
		ofDelete := hashedFields(p.shape.Value, names, "before", defaults)
		ofOthers := hashedFields(p.shape.Value, names, "after", defaults)
		return func(r *envelope.Record) error {
			fields := ofOthers
			switch op(r) {
			case envelope.Truncate:
				return nil
			case envelope.Delete:
				fields = ofDelete
			}
			return choosePartition(r, fields, count, murmur)
		}, err
	})
}

// hashedFields finds the named fields. One that the table lacks does not count.
func hashedFields(event *schema.Schema, names []string, change string, defaults bool) (fields []field) {
	for _, name := range names {
		path := split(name, ".")
		if path[0] == "change" {
			path[0] = change
		}
		if f, err := whole(event).member(defaults, path...); err == nil {
			fields = append(fields, f)
		}
	}
	return fields
}

// choosePartition sums the hashes of the fields that are not null. Without any, the key decides.
func choosePartition(r *envelope.Record, fields []field, count int32, murmur bool) error {
	var sum int32
	found := false
	for i := range fields {
		s, value := fields[i].schema, fields[i].find(&r.Value)
		if value.IsNull() {
			continue
		}
		hash, err := hashCode(s, value)
		if err != nil {
			return fmt.Errorf("field %q: %w", fields[i].name, err)
		}
		if murmur && s.Type == schema.String {
			hash = murmurHash(value.Bytes())
		} else if murmur {
			hash = murmurHashOfInt(hash)
		}
		sum, found = sum+hash, true
	}
	if found {
		r.Partition = sum & math.MaxInt32 % math.MaxInt32 % count
	}
	return nil
}

// hashCode is that of the Java object that holds the value.
func hashCode(s *schema.Schema, v *schema.Value) (hash int32, err error) {
	ofLong := func(n uint64) int32 { return int32(n ^ n>>32) }
	switch {
	case v.IsNull():
		return 0, nil
	case isDate(s):
		return ofLong(uint64(dateMillis(s, v))), nil
	case s.Name == schema.DecimalName:
		return decimalHashCode(s, v)
	}
	switch s.Type {
	case schema.Boolean:
		return 1237 - 6*int32(v.Int()), nil
	case schema.Int8, schema.Int16, schema.Int32:
		return int32(v.Int()), nil
	case schema.Int64:
		return ofLong(uint64(v.Int())), nil
	case schema.Float32:
		return int32(math.Float32bits(float32(v.Float()))), nil
	case schema.Float64:
		return ofLong(math.Float64bits(v.Float())), nil
	case schema.String:
		return java.StringHash(v.Bytes()), nil
	case schema.Bytes: // a ByteBuffer
		hash = 1
		for _, b := range slices.Backward(v.Bytes()) {
			hash = 31*hash + int32(int8(b))
		}
		return hash, nil
	case schema.Array:
		hash, s = 1, s.Of(v)
		for i := 0; i < len(v.Items()) && err == nil; i++ {
			var item int32
			item, err = hashCode(s.Items, &v.Items()[i])
			hash = 31*hash + item
		}
		return hash, err
	}
	return 0, fmt.Errorf("a value of type %s cannot choose a partition: name a plain column", typeName(s))
}

func decimalHashCode(s *schema.Schema, v *schema.Value) (int32, error) {
	scale, err := s.DecimalScale()
	unscaled := exactly(java.AppendBigDecimal(nil, v.Bytes(), 0)).Num()
	var hash int32
	for word := range slices.Chunk(unscaled.FillBytes(make([]byte, (unscaled.BitLen()+31)/32*4)), 4) {
		hash = 31*hash + int32(binary.BigEndian.Uint32(word))
	}
	return 31*hash*int32(unscaled.Sign()) + int32(scale), err
}
