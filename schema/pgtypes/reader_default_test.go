package pgtypes

import "testing"

func TestReaderDefaults(t *testing.T) {
	for _, c := range []struct{ declaration, expression, want string }{
		{"text[]", `'{a,"b''c"}'::text[]`, "[a b'c]"},
		{"text[]", `ARRAY['a"\'::text, 'b, c'::character varying(5), NULL::text]`, `[a"\ b, c null]`},
		{"text[]", `ARRAY[]::text[]`, "[]"},
		{"int4[][]", `ARRAY[ARRAY[1, '-2'::integer]]`, "[[1 -2]]"},
		{"bool[]", `ARRAY[true, false]`, "[true false]"},
		{"int4[][]", `'{1}'::integer[]`, "[]"},
		{"text[]", `('{a}'::text[] || 'b'::text)`, "[]"},
		{"text[]", `ARRAY[(random())::text]`, "[]"},
		{"text[]", `string_to_array('{a}'::text, ','::text)`, "[]"},
		{"bytea", `'\x01ff'::bytea`, "01ff"},
		{"inet", `'10.0.0.1'::inet`, "10.0.0.1"},
		{"numeric", `1.5`, "[1 0f]"},
		{"price", `1`, "64"},
		{"money(2)", `'$1.00'::money`, "64"},
		{"money(2)", `5`, "00"},
		{"int4", `(1 + 2)`, "0"},
		{"int4", `7`, "none"},
		{"text[]", ``, "none"},
	} {
		column := columnOf(c.declaration)
		column.NotNull, column.Default = true, c.expression
		mapping, _ := Map(column, &Options{})
		got := "none"
		if s := mapping.Schema; !s.ReaderDefault.IsNull() {
			got = show(t, s, &s.ReaderDefault)
		}
		if got != c.want {
			t.Errorf("%s DEFAULT %s: got %s, want %s", c.declaration, c.expression, got, c.want)
		}
		if hidden := MapText(column, &Options{}).Schema.ReaderDefault; len(hidden.Bytes()) > 0 {
			t.Errorf("%s DEFAULT %s: a masked column would show %s", c.declaration, c.expression, hidden.Bytes())
		}
	}
}

func FuzzReaderDefault(f *testing.F) {
	f.Add(`ARRAY['a''b'::"my type"(3,2)[], (1.5)::double precision, NULL]`)
	f.Fuzz(func(t *testing.T, expression string) {
		for _, declaration := range []string{"text[]", "int4[][]", "mood[]", "numeric", "bytea", "point", "hstore", "price", "bool[]", "uuid[]"} {
			column := columnOf(declaration)
			column.NotNull, column.Default = true, expression+"::text"
			mapping, _ := Map(column, &Options{})
			show(t, mapping.Schema, &mapping.Schema.ReaderDefault)
		}
	})
}
