package worker

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/test/rig"
)

// endlessSessions keep a member that fails to leave in its group for the rest of the test.
var endlessSessions = settings{"session.timeout.ms": "600000", "rebalance.timeout.ms": "600000"}

// stopAndCount stops a worker cleanly, and checks how many members its group has then.
func stopAndCount(t *testing.T, worker *rig.Process, group string, want int) {
	t.Helper()
	if code := worker.Terminate(t); code != 0 {
		t.Fatalf("exit code %d after SIGTERM:\n%s", code, worker.Log())
	}
	if size := rig.SharedKafka(t).GroupSize(t, group); size != want {
		t.Fatalf("the group has %d members after a clean stop, want %d:\n%s", size, want, worker.Log())
	}
}

func TestStopLeavesTheGroupDuringAJoinAndARebalance(t *testing.T) {
	t.Parallel()
	k := rig.SharedKafka(t)
	frozen := rig.StartWalfeed(t, k, rig.WorkerOptions{Settings: endlessSessions})
	member, group := rig.StartWalfeed(t, k, frozen.Peer()), frozen.Settings["group.id"]
	// No rebalance ends without this one.
	frozen.Freeze()
	newcomer := rig.Walfeed(t, "worker", "-Xlisteners=http://127.0.0.1:0", rig.WriteFile(t, "worker.properties", rig.Properties(frozen.Peer().Settings)))
	newcomer.Await(t, "the join to begin", func() bool { return k.GroupSize(t, group) == 3 })

	stopAndCount(t, newcomer, group, 2)
	stopAndCount(t, member.Process, group, 1)
	frozen.Thaw()
	stopAndCount(t, frozen.Process, group, 0)
}

func TestStopLeavesTheGroupWhenTheStatusTopicIsSlow(t *testing.T) {
	t.Parallel()
	k, db := rig.SharedKafka(t), newDatabase(t)
	w := rig.StartWalfeed(t, k, rig.WorkerOptions{Settings: endlessSessions})
	w.Create(t, "shop", db.Config())
	w.AwaitTask(t, "shop", "RUNNING")
	// Behind an open transaction, the worker cannot read its last status back.
	producer := k.Client(t, kgo.TransactionalID(rig.Unique("open")))
	rig.Check(t, producer.BeginTransaction())
	rig.Check(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: w.Settings["status.storage.topic"], Key: []byte("other")}).FirstErr())

	stopAndCount(t, w.Process, w.Settings["group.id"], 0)
}
