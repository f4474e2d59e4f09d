// Package worker tests walfeed as a Kafka Connect worker: its REST API, its cluster and its security.
package worker

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const itemsTable = "CREATE TABLE items (id int PRIMARY KEY, note text)"

type settings = map[string]string

func newDatabase(t *testing.T) *rig.Database { return rig.SharedPostgres(t).NewDatabase(t, itemsTable) }

// expect sends a request, and checks the reply's code and that it holds each of the texts.
func expect(t *testing.T, api rig.REST, method, path string, body any, code int, texts ...string) string {
	t.Helper()
	var got int
	var reply []byte
	// A worker that has just joined may be ready before the leader is, and Kafka Connect's API asks callers to try again.
	rig.Eventually(t, "the end of a rebalance", func() bool {
		got, reply = api.Do(t, method, path, body)
		return got == code || got != http.StatusConflict || !strings.Contains(string(reply), "worker rebalance")
	})
	if got != code {
		t.Fatalf("%s %s: %d %s, want %d", method, path, got, reply, code)
	}
	mustHold(t, string(reply), texts...)
	return string(reply)
}

func mustHold(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Fatalf("no %q in: %s", text, output)
		}
	}
}

func creation(name string, config settings) map[string]any {
	return map[string]any{"name": name, "config": config}
}

func decode[V any](t *testing.T, text string) (value V) {
	t.Helper()
	rig.Check(t, json.Unmarshal([]byte(text), &value))
	return value
}

// insertAndRead proves that a connector works: a new row is the next record.
func insertAndRead(t *testing.T, db *rig.Database, reader *rig.Reader, id int) {
	t.Helper()
	db.Exec(t, "INSERT INTO items VALUES ($1)", id)
	readRow(t, reader, id)
}

func readRow(t *testing.T, reader *rig.Reader, id int) rig.Event {
	t.Helper()
	event := rig.Decode(t, reader.Next())
	if got := fmt.Sprint(event.After["id"]); got != fmt.Sprint(id) {
		t.Fatalf("the next record is row %s, want %d", got, id)
	}
	return event
}

func mustLack(t *testing.T, output string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(output, secret) {
			t.Fatalf("%q is in: %s", secret, output)
		}
	}
}
