package delivery_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/offsets"
	"github.com/walfeed/walfeed/test/rig"
)

func TestPartitionsCanBeAddedToTheOffsetsTopic(t *testing.T) {
	k, db := rig.SharedKafka(t), rig.SharedPostgres(t).NewDatabase(t, notesTable, "INSERT INTO notes VALUES (1)")
	w := rig.StartWalfeed(t, k, rig.WorkerOptions{})
	topic, key, path := w.Settings["offset.storage.topic"], offsets.Key(db.Name, db.Name), "/connectors/"+db.Name
	stop := func() {
		w.Call(t, "PUT", path+"/stop", nil, nil)
		rig.Eventually(t, "the stop", func() bool { return w.Status(t, db.Name).Connector.State == "STOPPED" })
	}
	// Kafka Connect takes the record that it happens to read last, so each partition must end with the same.
	expectOneValue := func(removed bool) {
		t.Helper()
		last := map[int32]string{}
		for _, record := range k.Read(t, topic).Drain() {
			last[record.Partition] = string(record.Value)
		}
		for partition, value := range last {
			if len(last) != 2 || value != last[0] || removed != (value == "") {
				t.Errorf("of %d partitions, number %d ends with %q and the first with %q", len(last), partition, value, last[0])
			}
		}
	}
	stored := func() int {
		var answer struct{ Offsets []struct{} }
		w.Call(t, "GET", path+"/offsets", nil, &answer)
		return len(answer.Offsets)
	}
	w.Create(t, db.Name, db.Config())
	reader := k.Read(t, db.Topic("notes"))
	takeStory(t, reader, "r 1")
	stop()

	partitions := 2
	for kgo.StickyKeyPartitioner(nil).ForTopic(topic).Partition(&kgo.Record{Key: key}, partitions) == 0 {
		partitions++
	}
	addPartitions(t, topic, partitions)
	if stored() != 1 {
		t.Error("the offset is not listed")
	}
	db.Exec(t, "INSERT INTO notes VALUES (2)")
	w.Call(t, "PUT", path+"/resume", nil, nil)
	takeStory(t, reader, "c 2")
	stop()
	expectOneValue(false)

	w.Call(t, "DELETE", path+"/offsets", nil, nil)
	if expectOneValue(true); stored() != 0 {
		t.Error("an offset is listed after the reset")
	}
}
