package connectavro

import (
	"encoding/binary"
	"fmt"
	"math"
	"unsafe"

	"github.com/walfeed/walfeed/schema"
)

// kind is a way of writing values.
type kind uint8

const (
	kindInteger kind = iota
	kindBytes
	kindRecord
	kindBoolean
	kindFloat
	kindDouble
	kindBlock // an array or a map
)

// noSource marks a field that only the Avro schema has.
const noSource = -1

// node writes the values at one place in a schema.
type node struct {
	kind    kind
	inUnion bool
	tag     byte   // the encoded position of the value's branch in the union
	source  int    // the value's position among its parent's items
	null    []byte // what stands for null; nil where null is an error

	children []node // a record's fields, or the parts of a block's entry
	width    int    // how many of a block's items make one entry
	field    string // for errors
}

func (n *node) append(dst []byte, value *schema.Value) ([]byte, error) {
	return appendEach(dst, unsafe.Slice(n, 1), unsafe.Slice(value, 1))
}

// appendEach writes each node's value. The commonest kinds are written in the
// loop, which saves a call per field.
func appendEach(dst []byte, nodes []node, values []schema.Value) (_ []byte, err error) {
	for i := range nodes {
		n := &nodes[i]
		if n.source == noSource || values[n.source].IsNull() {
			switch {
			case len(n.null) == 1:
				dst = append(dst, n.null[0])
			case n.null != nil:
				dst = append(dst, n.null...)
			default:
				return nil, fmt.Errorf("field %q is null, but its Avro schema is required and has no default", n.field)
			}
			continue
		}
		if n.inUnion {
			dst = append(dst, n.tag)
		}
		switch value := &values[n.source]; n.kind {
		case kindInteger:
			dst = appendLong(dst, value.Int())
		case kindBytes:
			dst = append(appendLong(dst, int64(len(value.Bytes()))), value.Bytes()...)
		case kindBoolean:
			dst = append(dst, byte(value.Int()))
		case kindFloat:
			dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(value.Float())))
		case kindDouble:
			dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(value.Float()))
		case kindRecord:
			dst, err = appendEach(dst, n.children, value.Items())
		case kindBlock:
			if value.IsIrregular() {
				return nil, fmt.Errorf("field %q is an array with other dimensions than its Avro schema, or with a NULL that this does not allow: "+
					"name the column in column.as.text.list", n.field)
			}
			dst, err = n.appendBlock(dst, value.Items())
		}
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func (n *node) appendBlock(dst []byte, items []schema.Value) (_ []byte, err error) {
	if len(items) > 0 {
		dst = appendLong(dst, int64(len(items)/n.width))
	}
	for ; len(items) > 0; items = items[n.width:] {
		if dst, err = appendEach(dst, n.children, items); err != nil {
			return nil, err
		}
	}
	return append(dst, 0), nil
}

// appendLong writes Avro's zigzag varint.
func appendLong(dst []byte, n int64) []byte {
	return binary.AppendUvarint(dst, uint64(n<<1^n>>63))
}
