package postgres

import "strings"

func tableList(tables []*relation) string {
	names := make([]string, len(tables))
	for i, table := range tables {
		// Without ONLY, tables that inherit from it would be published too.
		names[i] = "ONLY " + table.id.SQL()
	}
	return strings.Join(names, ", ")
}

func createSQL(p *publication, tables []*relation) string {
	sql := "CREATE PUBLICATION " + p.sql()
	if p.allTables {
		sql += " FOR ALL TABLES"
	} else if len(tables) > 0 {
		sql += " FOR TABLE " + tableList(tables)
	}
	var options []string
	if !p.needsIdentity() {
		options = append(options, p.sent.option())
	}
	if p.viaRoot {
		options = append(options, "publish_via_partition_root = true")
	}
	if p.generated {
		options = append(options, "publish_generated_columns = stored")
	}
	if options != nil {
		sql += " WITH (" + strings.Join(options, ", ") + ")"
	}
	return sql
}

func addSQL(p *publication, tables []*relation) string {
	return "ALTER PUBLICATION " + p.sql() + " ADD TABLE " + tableList(tables)
}
