package kafka

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A broker measures a batch after compression. The client measures it before,
// against one limit for each topic that serves both to cut batches and to refuse
// records. So a record that fits only when compressed is compressed beforehand,
// and the client is given a stand-in whose value carries the result. The writer
// sends a stand-in in a batch of its own, and batchCompressor answers for that
// batch with what it carries. The broker sees an ordinary batch of the real record.

// standInMark ends a stand-in's value. It never leaves the process, so no row can hold it.
var standInMark = []byte(rand.Text())

// standInFields is the length of what lies between the carried batch and the mark.
const standInFields = 4 + 4 + 1

// standIn is what a stand-in carries.
type standIn struct {
	batch       []byte // the records of a batch that holds only the real one
	recordBytes int    // of the real key and value
	codec       kgo.CompressionCodecType
}

// standInValue returns the value of a record's stand-in. compressor may be nil.
func standInValue(record *kgo.Record, compressor kgo.Compressor) []byte {
	batch, codec := firstOfBatch(record), kgo.CodecNone
	if compressor != nil {
		if compressed, used := compressor.Compress(new(bytes.Buffer), batch); compressed != nil {
			batch, codec = compressed, used
		}
	}
	// The batch is copied, since its buffer may be many times as long.
	value := append(make([]byte, 0, len(batch)+standInFields+len(standInMark)), batch...)
	value = binary.BigEndian.AppendUint32(value, uint32(len(batch)))
	value = binary.BigEndian.AppendUint32(value, uint32(len(record.Key)+len(record.Value)))
	return append(append(value, byte(codec)), standInMark...)
}

// readStandIn reads the value of a stand-in at the end of data.
func readStandIn(data []byte) (carried standIn, found bool) {
	if data, found = bytes.CutSuffix(data, standInMark); !found {
		return standIn{}, false
	}
	end := len(data) - standInFields
	fields := data[end:]
	return standIn{
		batch:       data[end-int(binary.BigEndian.Uint32(fields)) : end],
		recordBytes: int(binary.BigEndian.Uint32(fields[4:])),
		codec:       kgo.CompressionCodecType(fields[8]),
	}, true
}

// firstOfBatch returns a record in Kafka's wire format, as the first of its batch.
func firstOfBatch(record *kgo.Record) []byte {
	const lengthRoom = binary.MaxVarintLen32
	// The attributes, and the distances from the batch's first timestamp and offset, are each a zero.
	wire := make([]byte, lengthRoom+3, Size(record)+overhead(record))
	wire = appendSized(appendSized(wire, record.Key), record.Value)
	wire = binary.AppendVarint(wire, int64(len(record.Headers)))
	for _, header := range record.Headers {
		wire = append(binary.AppendVarint(wire, int64(len(header.Key))), header.Key...)
		wire = appendSized(wire, header.Value)
	}
	length := binary.AppendVarint(nil, int64(len(wire)-lengthRoom))
	wire = wire[lengthRoom-len(length):]
	copy(wire, length)
	return wire
}

func appendSized(dst, data []byte) []byte {
	if data == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}

// produceWithStandIns produces records, among which each stand-in gets a batch of its own.
func (w *Writer) produceWithStandIns(batch *Batch, records []kgo.Record) error {
	for i := range records {
		carried, alone := readStandIn(records[i].Value)
		if !alone {
			w.produceRecords(batch, records[i:i+1])
			continue
		}
		if err := w.flush(); err != nil {
			return err
		}
		w.transaction.bytes += carried.recordBytes - len(records[i].Key) - len(records[i].Value)
		w.produceRecords(batch, records[i:i+1])
		if err := w.flush(); err != nil {
			return err
		}
	}
	return nil
}
