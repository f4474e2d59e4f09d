package delivery_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

func TestAPayloadWithNoAvroSchemaIsTolerated(t *testing.T) {
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"id":1}`) }))
	t.Cleanup(registry.Close)
	k := rig.SharedKafka(t)
	db := rig.SharedPostgres(t).NewDatabase(t, "CREATE TABLE outbox (id int PRIMARY KEY, aggregatetype text, aggregateid text, payload jsonb)")
	follow(t, db, tolerant, settings{
		"transforms": "outbox", "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
		"transforms.outbox.table.expand.json.payload": "true", "transforms.outbox.route.topic.replacement": db.Name + ".events",
		"value.converter": "io.confluent.connect.avro.AvroConverter", "value.converter.schema.registry.url": registry.URL,
	})
	db.Exec(t, `INSERT INTO outbox VALUES (1, 'a', 'first', '{"no name": 1}'), (2, 'a', 'second', '{"name": 1}')`)
	expectWords(t, string(k.Read(t, db.Name+".events").Next().Key), "second")
	expectLetters(t, k.Read(t, db.Name+".dead-letter"), []string{"first", "Avro"})
}
