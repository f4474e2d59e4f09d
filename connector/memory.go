package connector

import (
	"runtime/debug"
	"runtime/metrics"
)

// largeHeap is far above what connectors need for rows of a usual size.
const largeHeap = 128 << 20

// releaseLargeHeap frees what a session that has ended may have left of a huge row. The collector would
// wait for the next large allocation, so a retry or a restart would hold that row twice.
func releaseLargeHeap() {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	if metrics.Read(heap); heap[0].Value.Uint64() > largeHeap {
		debug.FreeOSMemory()
	}
}
