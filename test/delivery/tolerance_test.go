package delivery_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/test/rig"
)

var tolerant = settings{"errors.tolerance": "all"}

// expectLetters reads the next dead letters, each of which must hold some words and no secret.
func expectLetters(t *testing.T, letters *rig.Reader, words ...[]string) {
	t.Helper()
	for i, record := range letters.Take(len(words)) {
		letter := string(record.Key) + " " + string(record.Value)
		if expectWords(t, letter, words[i]...); strings.Contains(letter, "secret") {
			t.Errorf("a hidden value is in %s", letter)
		}
	}
}

// restartWith gives a failed connector further settings.
func restartWith(t *testing.T, db *rig.Database, config ...settings) {
	t.Helper()
	rig.SharedWalfeed(t).Put(t, db.Name, db.Config(config...))
}

func TestAnUnfitValueIsTolerated(t *testing.T) {
	k, w := rig.SharedKafka(t), rig.SharedWalfeed(t)
	db := rig.SharedPostgres(t).NewDatabase(t, `CREATE TABLE prices (id int PRIMARY KEY, amount numeric(9,2), note text);
		ALTER TABLE prices REPLICA IDENTITY FULL; INSERT INTO prices VALUES (1, 'NaN', 'secret'), (2, 2, 'secret')`)
	masked := settings{"column.mask.with.3.chars": "public.prices.note"}
	w.Create(t, db.Name, db.Config(masked))
	expectWords(t, w.AwaitTask(t, db.Name, "FAILED").Trace, "public.prices.amount", `{"id":1}`, "errors.tolerance=all")

	restartWith(t, db, masked, tolerant)
	reader := k.Read(t, db.Topic("prices"))
	reader.Until(func(record *kgo.Record) bool { return rig.Decode(t, record).Op == "r" })
	db.Exec(t, `INSERT INTO prices VALUES (3, 'NaN', 'secret'); UPDATE prices SET amount = 1 WHERE id = 1;
		DELETE FROM prices WHERE id = 3; UPDATE prices SET id = 4, amount = 'NaN' WHERE id = 2; INSERT INTO prices VALUES (5, 5)`)
	takeStory(t, reader, "u 1", "d 3", "tombstone 3", "d 2", "tombstone 2", "c 5")
	expectLetters(t, k.Read(t, db.Name+".dead-letter"),
		[]string{`{"id":1}`, "public.prices.amount"}, []string{`{"id":3}`}, []string{`{"id":1}`, "old row"}, []string{`{"id":3}`, "old row"}, []string{`{"id":4}`})
	rig.Eventually(t, "the count of dead letters", func() bool {
		_, metrics := w.Do(t, "GET", "/metrics", nil)
		return strings.Contains(string(metrics), `walfeed_dead_letters_total{connector="`+db.Name+`"} 5`)
	})
}

func TestADeadLetterLacksWhatATransformHides(t *testing.T) {
	db := rig.SharedPostgres(t).NewDatabase(t, `CREATE TABLE prices (id text PRIMARY KEY, amount numeric);
		INSERT INTO prices VALUES ('secret 1', 'NaN'), ('secret 2', 2)`)
	follow(t, db, tolerant, settings{
		"transforms": "unwrap,key,value,drop", "skipped.operations": "t",
		"transforms.drop.type": "org.apache.kafka.connect.transforms.DropHeaders", "transforms.drop.headers": "__debezium.oldkey,__debezium.newkey",
		"transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState", "transforms.unwrap.route.by.field": "id",
		"transforms.key.type": "org.apache.kafka.connect.transforms.MaskField$Key", "transforms.key.fields": "id",
		"transforms.value.type": "org.apache.kafka.connect.transforms.MaskField$Value", "transforms.value.fields": "id",
	})
	expectLetters(t, rig.SharedKafka(t).Read(t, db.Name+".dead-letter"), []string{"public.prices.amount"}, []string{"public.prices", "a topic's name"})
}

func TestAnIllegalRoutedTopicIsTolerated(t *testing.T) {
	k, db := rig.SharedKafka(t), rig.SharedPostgres(t).NewDatabase(t, notesTable)
	k.CreateTopic(t, db.Name+".dead-letter", 1, settings{"max.message.bytes": "1000"})
	k.CreateTopic(t, db.Name+".good", 1, nil)
	follow(t, db, tolerant, settings{
		"transforms": "unwrap", "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
		"transforms.unwrap.route.by.field": "tag", "skipped.operations": "t",
	})
	db.Exec(t, `INSERT INTO notes (id, tag) VALUES (1, 'no spaces'), (2, noise(50000)), (3, '..'), (4, '__consumer_offsets'), (5, $1 || '_good'), (6, $1 || '.good')`, db.Name)
	if key := string(k.Read(t, db.Name+".good").Next().Key); key != `{"id":6}` {
		t.Errorf("the first record has the key %s", key)
	}
	expectLetters(t, k.Read(t, db.Name+".dead-letter"),
		[]string{`{"id":1}`, "public.notes", "no spaces"}, []string{`{"id":2}`}, []string{`{"id":3}`}, []string{`{"id":4}`}, []string{`{"id":5}`, "collides"})
}

// encodedDatabase makes a database anew, with another encoding.
func encodedDatabase(t *testing.T, encoding, script string) *rig.Database {
	t.Helper()
	db := rig.SharedPostgres(t).NewDatabase(t)
	admin := &rig.Database{Server: db.Server, Name: "postgres"}
	admin.Exec(t, "DROP DATABASE "+db.Name)
	admin.Exec(t, "CREATE DATABASE "+db.Name+" TEMPLATE template0 LOCALE 'C' ENCODING '"+encoding+"'")
	db.Exec(t, script)
	return db
}

func TestAByteThatIsNotUTF8IsAnUnfitValue(t *testing.T) {
	k, w := rig.SharedKafka(t), rig.SharedWalfeed(t)
	db := encodedDatabase(t, "SQL_ASCII", notesTable+`;
		ALTER TABLE notes ADD gone text DEFAULT E'\xe9', ADD masked text DEFAULT E'\xe9', ADD hashed text DEFAULT E'\xe9', ADD list text[];
		INSERT INTO notes VALUES (1, 'é')`)
	hidden := settings{
		"column.exclude.list": "public.notes.gone", "column.mask.with.3.chars": "public.notes.masked",
		"column.mask.hash.v2.SHA-256.with.salt.s": "public.notes.hashed",
	}
	follow(t, db, hidden)
	reader, letters := k.Read(t, db.Topic("notes")), k.Read(t, db.Name+".dead-letter")
	if body := rig.Decode(t, takeStory(t, reader, "r 1")[0]).After["body"]; body != "é" {
		t.Errorf("the body is %q", body)
	}
	db.Exec(t, `INSERT INTO notes VALUES (2, noise(10000) || E'caf\xe9')`)
	expectWords(t, w.AwaitTask(t, db.Name, "FAILED").Trace, "public.notes.body", `{"id":2}`, "UTF-8", "mend the row", "exclude", "errors.tolerance=all")

	restartWith(t, db, hidden, tolerant)
	db.Exec(t, `UPDATE notes SET tag = 'read again' WHERE id = 2; INSERT INTO notes (id, list) VALUES (3, ARRAY[E'\xff']), (4, '{a}')`)
	takeStory(t, reader, "c 4")
	expectLetters(t, letters, []string{`{"id":2}`}, []string{`{"id":2}`, "notes.body"}, []string{`{"id":3}`, "notes.list"})

	copied := rig.Unique("copy")
	w.Create(t, copied, db.Config(hidden, settings{"topic.prefix": copied, "slot.name": copied, "event.converting.failure.handling.mode": "warn"}))
	for _, record := range k.Read(t, copied+".public.notes").Take(4) {
		if event := rig.Decode(t, record); event.After["tag"] != nil && event.After["body"] != nil {
			t.Errorf("the copy has the row %v", event.After)
		}
	}
}
