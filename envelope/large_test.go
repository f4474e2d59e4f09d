package envelope_test

import (
	"strings"
	"testing"
)

func TestLimitsOnConversion(t *testing.T) {
	columns, changes := []string{"id int4 key", "data bytea"}, []change{insert("1", `\x`+strings.Repeat("78", 65<<20))}
	for name, s := range map[string]story{
		"a huge bytea is refused":   {wantErr: "column public.t.data: with its"},
		"unless it is excluded":     {settings: []string{"column.exclude.list=.*data"}, want: []string{"{id:1} c null {id:1}"}},
		"or masked":                 {settings: []string{"column.mask.with.1.chars=.*data"}, want: []string{"{id:1} c null {id:1,data:*}"}},
		"or truncated, in any form": {settings: []string{"column.truncate.to.5.chars=.*data", "binary.handling.mode=base64"}, want: []string{"{id:1} c null {id:1,data:eHh4e}"}},
	} {
		s.columns, s.changes = columns, changes
		t.Run(name, s.run)
	}
}
