package kafka

import (
	"bytes"
	"compress/gzip"

	"github.com/twmb/franz-go/pkg/kgo"
)

// newCompressor returns the compressor for a value of compression.type, or nil
// for one that names no codec.
func newCompressor(name string, gzipLevel int) kgo.Compressor {
	var codec kgo.CompressionCodec
	switch name {
	case "snappy":
		return framedSnappy{}
	case "gzip":
		codec = kgo.GzipCompression().WithLevel(gzipLevel)
	case "lz4":
		codec = kgo.Lz4Compression()
	case "zstd":
		codec = kgo.ZstdCompression()
	default:
		return nil
	}
	compressor, _ := kgo.DefaultCompressor(codec) // it refuses only unknown codecs
	return compressor
}

// compressorFor returns the compressor whose output a topic stores, and so
// measures against its limit. It is nil if that is none.
func (w *Writer) compressorFor(topic *Topic) kgo.Compressor {
	if topic.compression == "" || topic.compression == "producer" {
		return w.limits.compressor
	}
	return newCompressor(topic.compression, gzip.DefaultCompression)
}

// batchCompressor is the client's compressor. It knows the batch of a stand-in.
type batchCompressor struct {
	ordinary kgo.Compressor // nil for no compression
}

func (c batchCompressor) Compress(dst *bytes.Buffer, src []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	// A stand-in's value is followed only by its count of headers.
	if carried, found := readStandIn(bytes.TrimSuffix(src, []byte{0})); found {
		return carried.batch, carried.codec
	}
	if c.ordinary == nil {
		return nil, kgo.CodecNone
	}
	return c.ordinary.Compress(dst, src, flags...)
}
