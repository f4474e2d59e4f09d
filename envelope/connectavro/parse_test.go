package connectavro

import "testing"

func FuzzSchemaParser(f *testing.F) {
	f.Add(`{"type":"record","name":"a","doc":{},"fields":[{"name":"b","type":["null",{"type":"map","values":"a"}],"default":null}]}`)
	f.Add(`{"type":"record","fields":{"a":[1]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if root, err := parseSchema(text); err == nil && root.Kind == "" {
			t.Error("a type of no kind was accepted")
		}
	})
}
