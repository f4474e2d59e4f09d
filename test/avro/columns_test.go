package avro

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

// newColumns are NOT NULL columns whose default Connect's schema lacks, with the default in Avro.
var newColumns = [][2]string{
	{`text[] DEFAULT '{}'`, `[]`},
	{`text[] DEFAULT '{a,b}'`, `["a","b"]`},
	{`int[] DEFAULT ARRAY[1, -2]`, `[1,-2]`},
	{`int[] DEFAULT '{1,NULL}'`, `[]`},
	{`uuid[] DEFAULT ARRAY[gen_random_uuid()]`, `[]`},
	{`numeric[] DEFAULT '{6.5}'`, `[{"scale":1,"value":"A"}]`},
	{`numeric DEFAULT 6.5`, `{"scale":1,"value":"A"}`},
	{`bytea DEFAULT 'x'`, `"x"`},
	{`inet DEFAULT '10.0.0.1'`, `"10.0.0.1"`},
	{`timetz DEFAULT '01:00Z'`, `"01:00:00Z"`},
	{`positive DEFAULT 5`, `5`},
	{`point DEFAULT '(1,2)'`, `{"x":1.0,"y":2.0,"wkb":null,"srid":null}`},
	{`int DEFAULT 1 + 2`, `0`},
	{`int GENERATED ALWAYS AS IDENTITY`, `0`},
}

func TestNewRequiredColumnsStayBackwardCompatible(t *testing.T) {
	nested := [2]string{`int[][] DEFAULT '{{1},{2}}'`, `[[1],[2]]`}
	for level, newColumns := range map[string][][2]string{"walfeed": append(slices.Clip(newColumns), nested), "debezium": newColumns} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			db := rig.SharedPostgres(t).NewDatabase(t, oneRow, "CREATE DOMAIN positive AS int CHECK (VALUE > 0)")
			j := newJob(t, db, confluent(rig.SharedRegistry(t).URL, nil), settings{"defaults": level})
			first := j.reader.From(j.Process).Next()
			confluentAPI(t).Call(t, http.MethodPut, "/config/"+j.topic()+"-value", settings{"compatibility": "BACKWARD_TRANSITIVE"}, nil)
			for i, column := range newColumns {
				db.Exec(t, fmt.Sprintf("ALTER TABLE t ADD c%d %s NOT NULL", i, column[0]))
			}
			db.Exec(t, "INSERT INTO t (id, c1) VALUES (2, '{NULL,c}')")
			records := j.reader.Take(1)
			if got := fmt.Sprint(decode(t, records)[0].After["c1"]); got != "[<nil> c]" || schemaID(records[0].Key) != schemaID(first.Key) {
				t.Errorf("c1 is %s, and the key went from %x to %x", got, first.Key, records[0].Key)
			}
			var reply struct{ Schema string }
			confluentAPI(t).Call(t, http.MethodGet, fmt.Sprint("/schemas/ids/", schemaID(records[0].Value)), nil, &reply)
			var envelope struct {
				Fields []struct{ Type json.RawMessage }
			}
			var before []json.RawMessage
			var row struct {
				Fields []struct{ Default json.RawMessage }
			}
			rig.Check(t, json.Unmarshal([]byte(reply.Schema), &envelope))
			rig.Check(t, json.Unmarshal(envelope.Fields[0].Type, &before))
			rig.Check(t, json.Unmarshal(before[1], &row))
			for i, column := range newColumns {
				if got := string(row.Fields[2+i].Default); got != column[1] {
					t.Errorf("%s has the default %s, want %s", column[0], got, column[1])
				}
			}
		})
	}
}

func TestRegisteredSchemaWithoutReaderDefaultsIsStillFound(t *testing.T) {
	t.Parallel()
	registry := rig.SharedRegistry(t).URL
	db := rig.SharedPostgres(t).NewDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, tags text[] NOT NULL); INSERT INTO t VALUES (1, '{}')")
	j := newJob(t, db, confluent(registry, nil))
	first := j.reader.Next()
	j.Terminate(t)
	db.Exec(t, "ALTER TABLE t ALTER tags SET DEFAULT '{}'; INSERT INTO t VALUES (2)")
	j.start(confluent(registry, settings{"auto.register.schemas": "false"}))
	if second := j.reader.From(j.Process).Next(); schemaID(second.Value) != schemaID(first.Value) {
		t.Errorf("wrote %x after %x", second.Value, first.Value)
	}
}

func TestArrayOfOtherDimensionsIsUnfit(t *testing.T) {
	t.Parallel()
	registry := confluent(rig.SharedRegistry(t).URL, nil)
	db := rig.SharedPostgres(t).NewDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, words text[][]); INSERT INTO t VALUES (1, '{}')")
	j := newJob(t, db, registry)
	j.reader.Next()
	db.Exec(t, "INSERT INTO t VALUES (2, '{x,y}'), (3, '{{x},{y}}')")
	j.expectFailure("public.t.words", "2-dimensional", "column.as.text.list")
	j.start(registry, settings{"errors.tolerance": "all"})
	if got := fmt.Sprint(decode(t, j.reader.From(j.Process).Take(1))[0].After); !strings.Contains(got, "id:3 words:[[x] [y]]") {
		t.Errorf("got %s", got)
	}
}
