package offsets

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTheNewestValueIsFoundInAnyPartition(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(5, "offsets"))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	options := []kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...)}
	producer, err := kgo.NewClient(options[0], kgo.DefaultProduceTopic("offsets"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	key := []byte("k")
	// Another program writes the key, and then buries it under other keys.
	foreign := func(partition int32, value []byte, age time.Duration) {
		t.Helper()
		at := time.Now().Add(-age)
		records := []*kgo.Record{{Partition: partition, Key: key, Value: value, Timestamp: at}}
		for range 300 {
			records = append(records, &kgo.Record{Partition: partition, Key: []byte("other"), Value: []byte("x"), Timestamp: at})
		}
		if err := producer.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(want string) {
		t.Helper()
		got, err := Latest(t.Context(), options, "offsets", key)
		all, readErr := Read(t.Context(), options, "offsets")
		if err != nil || readErr != nil || string(got) != want || string(all["k"]) != want {
			t.Errorf("Latest gave %q, %v and Read %q, %v; want %q", got, err, all["k"], readErr, want)
		}
	}
	foreign(3, []byte("old"), time.Hour)
	expect("old")
	foreign(0, []byte("moved"), time.Minute)
	expect("moved")
	foreign(1, nil, time.Second)
	expect("")
	if err := Write(t.Context(), options, "offsets", key, []byte("ours")); err != nil {
		t.Fatal(err)
	}
	expect("ours")
	foreign(0, []byte("from a slow clock"), 2*time.Hour)
	expect("from a slow clock")
	if err := Write(t.Context(), options, "offsets", key, []byte("ours again")); err != nil {
		t.Fatal(err)
	}
	_, place, _ := Find(t.Context(), producer, options, "offsets", key)
	foreign([]int32{2, 4}[slices.IndexFunc([]int32{2, 4}, func(p int32) bool { return !slices.Contains(place.Partitions, p) })], []byte("elsewhere"), -time.Second)
	expect("elsewhere")
}

func TestOnlyNewestHoldsBackWhatAKeyLeftBehind(t *testing.T) {
	var applied []int64
	apply := OnlyNewest(func(record *kgo.Record) { applied = append(applied, record.Offset) })
	for i, written := range []struct {
		partition int32
		second    int64
	}{{1, 20}, {0, 10}, {1, 19}, {0, 30}} {
		apply(&kgo.Record{Key: []byte("k"), Partition: written.partition, Timestamp: time.Unix(written.second, 0), Offset: int64(i)})
	}
	if !slices.Equal(applied, []int64{0, 2, 3}) {
		t.Errorf("applied %v", applied)
	}
}
