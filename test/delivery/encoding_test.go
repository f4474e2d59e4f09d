package delivery_test

import (
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

func TestAByteThatIsNoCharacterIsAnUnfitValue(t *testing.T) {
	const setUTF8 = "SET client_encoding = 'UTF8'"
	k, db := rig.SharedKafka(t), encodedDatabase(t, "WIN1252", "SELECT")
	conn := db.Connect(t)
	exec := func(sql string) {
		t.Helper()
		_, err := conn.Exec(t.Context(), sql)
		rig.Check(t, err)
	}
	exec(setUTF8)
	exec(`CREATE TABLE "café" (id int PRIMARY KEY, "thé" text, gone text DEFAULT repeat(chr(129), 2)); INSERT INTO "café" VALUES (1, '€é')`)
	follow(t, db, tolerant, settings{"column.exclude.list": "public.café.gone", "publication.name": "crème"})
	exec(`INSERT INTO "café" VALUES (2, chr(129)), (3, '€é')`)
	for _, record := range takeStory(t, k.Read(t, db.Topic("caf_")), "r 1", "c 3") {
		if event := rig.Decode(t, record); event.After["thé"] != "€é" || event.Source["table"] != "café" {
			t.Errorf("the event is %+v", event)
		}
	}
	expectLetters(t, k.Read(t, db.Name+".dead-letter"), []string{`{"id":2}`, "public.café.thé", "UTF-8"})
}
