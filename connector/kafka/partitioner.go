package kafka

import (
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kgo"
)

// keylessRun is how many bytes of records without a key go to one partition in a row.
const keylessRun = 64 << 10

// javaPartitioner chooses as Java's producer does: a record's own partition,
// else the murmur2 hash of its key, else the same partition for a while.
func javaPartitioner() kgo.Partitioner {
	// All topics share it: it keeps no state for records with a key, and takes 5 KB.
	byKey := kgo.StickyKeyPartitioner(nil).ForTopic("")
	return kgo.BasicConsistentPartitioner(func(string) func(*kgo.Record, int) int {
		keylessBytes := rand.IntN(1<<10) * keylessRun //nolint:gosec // it only spreads load
		return func(record *kgo.Record, partitions int) int {
			switch {
			case record.Partition == probePartition:
				answerProbe(record, partitions)
				return probePartition
			case record.Partition >= 0:
				return int(record.Partition)
			case partitions == 1:
				return 0
			case record.Key != nil:
				return byKey.Partition(record, partitions)
			}
			keylessBytes += len(record.Value)
			return keylessBytes / keylessRun % partitions
		}
	})
}
