package types

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/walfeed/walfeed/test/rig"
)

const arrayTable = `CREATE TYPE mood AS ENUM ('sad'); CREATE DOMAIN ints AS int[];
	CREATE TABLE t (id int PRIMARY KEY, words text[][], numbers int[], moods mood[], lists ints[], amounts numeric(3,1)[][]);
	ALTER TABLE t REPLICA IDENTITY FULL;`

// arrayRows are the values of the columns of arrayTable, and their JSON.
var arrayRows = [][2]string{
	{`'{{a}}', '{1}', '{sad}', '{"{1}"}', '{{1.5}}'`, `[["a"]], [1], ["sad"], [[1]], [[1.5]]`},
	{`'{x,y}', '{{1,2},{3,NULL}}', '{sad,NULL}', '{"{{1}}",NULL,"{}"}', '{1.5}'`, `["x","y"], [[1,2],[3,null]], ["sad",null], [[[1]],null,[]], [1.5]`},
	{`'{{{{{{"{",NULL}}}}}}', '[0:0][-2:-1]={{1,2}}', '{{NULL}}', '{{"{1}"},{"{2}"}}', '{}'`, `[[[[[["{",null]]]]]], [[1,2]], [[null]], [[[1]],[[2]]], []`},
	{`'[5:5]={x}', '{}', '{}', '{"{1}","{{2}}"}', '{{{NULL}}}'`, `["x"], [], [], [[1],[[2]]], [[[null]]]`},
}

func insertArrays(firstID int) string {
	var rows []string
	for i, row := range arrayRows {
		rows = append(rows, fmt.Sprintf("(%d, %s)", firstID+i, row[0]))
	}
	return "INSERT INTO t VALUES " + strings.Join(rows, ", ") + ";"
}

// connectSchema is the schema block of Connect's JSON.
type connectSchema struct {
	Type, Field string
	Optional    bool
	Items       *connectSchema
	Fields      []connectSchema
}

// check fails where a value is not of the schema, as Kafka Connect's converter would.
func (s *connectSchema) check(t *testing.T, field string, value json.RawMessage) {
	t.Helper()
	var items []json.RawMessage
	var members map[string]json.RawMessage
	switch {
	case string(value) == "null" && s.Optional:
	case string(value) == "null", (value[0] == '[') != (s.Type == "array"):
		t.Errorf("%s: %s is not of the type %s", field, value, s.Type)
	case s.Type == "array":
		rig.Check(t, json.Unmarshal(value, &items))
		for _, item := range items {
			s.Items.check(t, field, item)
		}
	case s.Type == "struct":
		rig.Check(t, json.Unmarshal(value, &members))
		for _, member := range s.Fields {
			member.check(t, member.Field, members[member.Field])
		}
	}
}

func TestEveryArrayIsPublishedInJSON(t *testing.T) {
	withSchemas := map[string]string{"value.converter.schemas.enable": "true"}
	for name, config := range map[string]map[string]string{
		"without schemas": nil,
		"with schemas":    withSchemas,
		"transformed": rig.Merge(withSchemas, map[string]string{
			"transforms": "filter,unwrap,flatten,header", "skipped.operations": "t",
			"transforms.filter.type": "io.debezium.transforms.Filter", "transforms.filter.language": "jsr223.groovy",
			"transforms.filter.condition": "value.after.id != 2 || value.after.words.contains('y') && value.after.numbers[1][0] == 3",
			"transforms.unwrap.type":      "io.debezium.transforms.ExtractNewRecordState",
			"transforms.flatten.type":     "org.apache.kafka.connect.transforms.Flatten$Value",
			"transforms.header.type":      "org.apache.kafka.connect.transforms.HeaderFrom$Value",
			"transforms.header.fields":    "words", "transforms.header.headers": "words", "transforms.header.operation": "copy",
		}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := rig.SharedPostgres(t).NewDatabase(t, arrayTable+insertArrays(1))
			// The update's old and new rows differ in their dimensions.
			statements := strings.Replace(insertArrays(11), "(11, "+arrayRows[0][0], "(11, "+arrayRows[1][0], 1) +
				"UPDATE t SET (words, numbers, moods, lists, amounts) = (" + arrayRows[0][0] + ") WHERE id = 11"
			kafka := rig.SharedKafka(t)
			reader := kafka.Read(t, db.Topic("t")).From(rig.RunConnector(t, kafka, db.Name, db.Config(numericJSON, config)))
			records := reader.Take(len(arrayRows))
			db.Exec(t, statements)
			records = append(records, reader.Take(len(arrayRows)+1)...)
			for i, rowIndex := range []int{0, 1, 2, 3, 1, 1, 2, 3, 0} {
				value, want := json.RawMessage(records[i].Value), strings.ReplaceAll(arrayRows[rowIndex][1], " ", "")
				if config != nil {
					var wrapped struct {
						Schema  connectSchema
						Payload json.RawMessage
					}
					rig.Check(t, json.Unmarshal(value, &wrapped))
					wrapped.Schema.check(t, "the value", wrapped.Payload)
					value, want = wrapped.Payload, strings.Replace(want, `[[1],[[2]]]`, `["[1]","[[2]]"]`, 1)
				}
				var row struct{ After, Words, Numbers, Moods, Lists, Amounts json.RawMessage }
				if rig.Check(t, json.Unmarshal(value, &row)); row.After != nil {
					rig.Check(t, json.Unmarshal([]byte(string(row.After)), &row))
				} else if header := records[i].Headers[len(records[i].Headers)-1]; string(header.Value) != string(row.Words) {
					t.Errorf("record %d has the header %s, want %s", i, header.Value, row.Words)
				}
				if difference := cmp.Diff(want, fmt.Sprintf("%s,%s,%s,%s,%s", row.Words, row.Numbers, row.Moods, row.Lists, row.Amounts)); difference != "" {
					t.Errorf("record %d (-want +got):\n%s", i, difference)
				}
			}
		})
	}
}

func TestArrayOfOtherDimensionsIsUnfitForFlink(t *testing.T) {
	t.Parallel()
	db := rig.SharedPostgres(t).NewDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, words text[][]); INSERT INTO t VALUES (1, '{x,y}')")
	connector := rig.RunConnector(t, rig.SharedKafka(t), db.Name, db.Config(map[string]string{"type.mapping": "flink"}))
	if code := connector.Wait(t); code == 0 || !strings.Contains(connector.Log(), "public.t.words") || !strings.Contains(connector.Log(), "column.as.text.list") {
		t.Errorf("exit code %d after:\n%s", code, connector.Log())
	}
}
