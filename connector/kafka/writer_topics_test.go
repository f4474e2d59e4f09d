package kafka

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (b writerBench) admin() *kadm.Client {
	client, err := kgo.NewClient(b.client...)
	b.must(err)
	b.Cleanup(client.Close)
	return kadm.NewClient(client)
}

func TestExpectedTopicsShareTheirRequests(t *testing.T) {
	b := newWriterBench(t)
	var creations atomic.Int32
	b.cluster.ControlKey(int16(kmsg.CreateTopics), func(kmsg.Request) (kmsg.Response, error, bool) {
		creations.Add(1)
		return nil, nil, false
	})
	writer, ctx := b.start("t", func(Commit) {})
	var names []string
	for i := range 2 * mostCreated {
		names = append(names, fmt.Sprint("topic", i))
	}
	if writer.Expect(ctx, names, false); creations.Load() != 0 {
		t.Fatal("a look-up created topics")
	}
	writer.Expect(ctx, names, true)
	for _, name := range names {
		_, err := writer.Topic(ctx, name)
		b.must(err)
	}
	if creations.Load() != 2 {
		t.Errorf("the topics took %d requests", creations.Load())
	}

	b.must(writer.Commit(ctx, addRows(writer.NewBatch(), 0, 1), at(1)))
	ends, err := b.admin().ListEndOffsets(ctx, names...)
	b.must(err)
	b.must(ends.Error())
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset != 0 {
			t.Errorf("%s was written to", end.Topic)
		}
	})
}

func TestATopicThatWasExpectedInVainIsAskedForAgain(t *testing.T) {
	b := newWriterBench(t)
	writer, ctx := b.start("t", func(Commit) {})
	writer.Expect(ctx, []string{"rows", "later"}, false)
	_, err := b.admin().CreateTopic(ctx, 5, 1, map[string]*string{"cleanup.policy": new("compact")}, "later")
	b.must(err)
	for name, want := range map[string]string{"rows": "3 false", "later": "5 true"} {
		topic, err := writer.Topic(ctx, name)
		b.must(err)
		if got := fmt.Sprint(topic.Partitions, topic.Compacted); got != want {
			t.Errorf("%s is %s", name, got)
		}
	}
}

func TestAnUnusedTopicIsForgottenAndStillTakesRecords(t *testing.T) {
	b := newWriterBench(t)
	writer, ctx := b.start("t", func(Commit) {})
	writer.Expect(ctx, []string{"rows"}, false)
	b.must(writer.Commit(ctx, writer.NewBatch(), at(1)))
	_, err := b.admin().UpdatePartitions(ctx, 4, "rows")
	b.must(err)
	writer.forgetUnused(time.Now().Add(2 * expectLife))

	topic, err := writer.Topic(ctx, "rows")
	b.must(err)
	b.must(writer.Commit(ctx, addRows(writer.NewBatch(), 0, 20), at(2)))
	if rows, _ := b.visible(); rows != 20 || topic.Partitions != 4 {
		t.Errorf("%d rows went to %d partitions", rows, topic.Partitions)
	}
}
