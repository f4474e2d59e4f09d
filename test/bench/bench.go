package main

import (
	"maps"
	"slices"
	"time"

	"github.com/walfeed/walfeed/test/rig"
)

type bench struct {
	options
	postgres   *rig.Postgres
	kafka      *rig.Kafka
	debezium   rig.Shared[*side]
	warmBroker bool
	// farPostgres and the broker's own proxy add networkDelay.
	farPostgres *rig.Proxy
}

// networkDelay is the round trip to the database and to the broker in the distant cases.
const networkDelay = 20 * time.Millisecond

func startBench(t rig.T, o options) *bench {
	b := &bench{
		options: o,
		postgres: rig.StartPostgres(t, rig.PostgresOptions{Settings: map[string]string{
			"shared_buffers": "1GB", "max_wal_size": "8GB", "autovacuum": "off", "max_locks_per_transaction": "256",
		}}),
		kafka: rig.StartKafka(t, rig.KafkaOptions{JVM: rig.FullSpeed, Proxied: true, Settings: map[string]string{"log.segment.delete.delay.ms": "0"}}),
	}
	b.farPostgres = rig.StartProxy(t, rig.Loopback(b.postgres.Port))
	b.farPostgres.Delay(networkDelay)
	b.kafka.Brokers[0].Proxy.Delay(networkDelay)
	return b
}

// runWorkload loads a workload, if any of its cases is wanted, and runs those cases.
func (b *bench) runWorkload(t rig.T, w workload) (results []comparison) {
	wanted := slices.DeleteFunc(slices.Clone(w.variants), func(v variant) bool { return !b.cases.MatchString(w.caseName(v)) })
	if len(wanted) == 0 {
		return nil
	}
	plugins := map[string]bool{}
	for _, v := range wanted {
		if !v.snapshot {
			plugins[v.plugin()] = true
		}
	}
	db := b.load(t, w, slices.Collect(maps.Keys(plugins)))
	if !b.warmBroker && b.warmUps > 0 {
		b.warmUpBroker(t, db, w)
	}
	for _, v := range wanted {
		results = append(results, b.runCase(t, db, w, v))
	}
	for plugin := range plugins {
		dropSlot(t, db, plugin)
	}
	(&rig.Database{Server: b.postgres, Name: "postgres"}).Exec(t, "DROP DATABASE "+db.Name+" WITH (FORCE)")
	return results
}

// warmUpBroker copies a workload in small requests. A lap makes so few that the broker
// would go on compiling their code for a dozen laps, on the cores that the sides share with it.
func (b *bench) warmUpBroker(t rig.T, db *rig.Database, w workload) {
	t.Logf("warming the broker up")
	v := variant{snapshot: true, walfeedSettings: map[string]string{"producer.override.max.request.size": "32768"}}
	walfeed := b.startWalfeed(t, "warm-up", v)
	b.runLap(t, walfeed, db, w, v)
	walfeed.stop(t)
	b.warmBroker = true
}

// load makes a slot for each plugin, under the plugin's name, before it loads
// the rows. Each streaming lap gets a copy of one.
func (b *bench) load(t rig.T, w workload, plugins []string) *rig.Database {
	t.Logf("%s: loading %d rows", w.name, w.rows)
	db := b.postgres.NewDatabase(t, w.schema, "CREATE PUBLICATION dbz_publication FOR ALL TABLES")
	for _, statement := range w.prepare {
		db.Exec(t, statement)
	}
	for _, plugin := range plugins {
		db.Exec(t, "SELECT pg_create_logical_replication_slot($1, $1)", plugin)
	}
	for _, statement := range []string{w.load, "VACUUM ANALYZE", "CHECKPOINT"} {
		db.Exec(t, statement)
	}
	return db
}

func dropSlot(t rig.T, db *rig.Database, slot string) {
	db.AwaitIdle(t, slot)
	db.Exec(t, "SELECT pg_drop_replication_slot($1)", slot)
}

// runCase alternates the sides, as laps differ by up to a third.
func (b *bench) runCase(t rig.T, db *rig.Database, w workload, v variant) comparison {
	result := comparison{Case: w.caseName(v), Events: w.rows}
	walfeed := b.startWalfeed(t, result.Case, v)
	warmUps, laps := 0, b.otherLaps
	if headline.MatchString(result.Case) {
		warmUps, laps = b.warmUps, b.laps
	}
	for number := -warmUps; number < laps; number++ {
		ours := b.runLap(t, walfeed, db, w, v)
		t.Logf("%s: %s", result.Case, ours.describe(walfeed.name, number))
		if number >= 0 {
			result.Walfeed = append(result.Walfeed, ours)
		}
		if b.walfeedOnly {
			continue
		}
		debezium := b.debezium.Get(t, func(t rig.T) *side { return b.startDebezium(t, nil, debeziumTuning) })
		theirs := b.runLap(t, debezium, db, w, v)
		t.Logf("%s: %s", result.Case, theirs.describe(debezium.name, number))
		if ours.digest != theirs.digest {
			t.Fatalf("%s: walfeed and Debezium delivered different rows", result.Case)
		}
		if number >= 0 {
			result.Debezium = append(result.Debezium, theirs)
		}
	}
	walfeed.stop(t)
	return result
}
