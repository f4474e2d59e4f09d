package exposure_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/exposure"
	"github.com/walfeed/walfeed/schema"
)

var text = &schema.ColumnType{OID: pgtype.TextOID, Name: "text", Kind: schema.KindBase}

// catalogOf takes each table as "schema.table column column…". The first column is its key.
func catalogOf(tables ...string) (catalog exposure.Catalog) {
	for _, described := range tables {
		words := strings.Fields(described)
		schemaName, name, _ := strings.Cut(words[0], ".")
		table := &schema.Table{ID: schema.TableID{Schema: schemaName, Name: name}, Key: []int{0}}
		for _, column := range words[1:] {
			table.Columns = append(table.Columns, schema.Column{Name: column, Type: text, Modifier: -1, InIdentity: true})
			catalog.Columns = append(catalog.Columns, words[0]+"."+column)
		}
		catalog.Captured, catalog.Tables = append(catalog.Captured, table), append(catalog.Tables, table.ID)
	}
	return catalog
}

func shop() exposure.Catalog {
	catalog := catalogOf("public.customers id ssn email phone1 title", "public.orders id card", "tenant_1.users id pin")
	catalog.Tables = append(catalog.Tables, schema.TableID{Schema: "archive", Name: "customers"})
	return catalog
}

func parse(settings ...string) (*config.Config, error) {
	properties := map[string]string{"database.hostname": "h", "database.user": "u", "database.dbname": "shop", "topic.prefix": "p"}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		properties[key] = value
	}
	return config.Parse(properties)
}

func checkerOf(t *testing.T, settings ...string) *exposure.Checker {
	t.Helper()
	cfg, err := parse(settings...)
	if err != nil {
		t.Fatal(err)
	}
	return exposure.NewChecker(cfg)
}

// judge returns the verdict on the shop, and then the messages.
func judge(t *testing.T, settings ...string) string {
	t.Helper()
	checker := checkerOf(t, settings...)
	if problems := checker.NearMisses(shop()); problems != nil {
		return "near miss: " + problems.Error()
	}
	if problems := checker.Unmatched(); problems != nil {
		return "unmatched: " + problems.Error()
	}
	return "fine"
}

func expect(t *testing.T, settings []string, verdict, part string) {
	t.Helper()
	if got := judge(t, settings...); !strings.HasPrefix(got, verdict) || !strings.Contains(got, part) {
		t.Errorf("%q\n got %s\nwant %s, with %q", settings, got, verdict, part)
	}
}

var nearMisses = []string{
	`customers.ssn`, `customers\.ssn`, `^customers.ssn$`, `ssn`, `SSN`, `public.ssn`, `shop.public.customers.ssn`, `my.prefix.shop.public.customers.ssn`,
	`shop.customers.ssn`, `dbo\..*\.ssn`, `"public"."customers"."ssn"`, `'public.customers.ssn'`, "`customers`.`ssn`", `["public.customers.ssn"]`,
	`public.cust*.ssn`, `public\.*\.ssn`, `%.ssn`, `public. customers .ssn`, "public.customers.ssn\u200b", `public\\.customers\\.ssn`, `public.customers:ssn`,
	`public.orders.card;public.customers.ssn`, `public.orders.card public.customers.ssn`,
	`public.customer.ssn`, `pubilc.customers.ssn`, `public.customers.snn`, `.*\.sssn`, `customer.ssn`,
	`public.orders.card|customers.ssn`, `(public.orders.card|customers.ssn)`, `public.customers.(email|snn)`, `public.customers.(email| ssn)`,
	`public.orders.card,customers.ssn`, `public.(orders|custmers).(card|ssn)`, `.*\.(orders|customer)\.(card|ssn)`,
}

func TestANearMissNamesTheRuleThatWasMeant(t *testing.T) {
	for _, rule := range nearMisses {
		expect(t, []string{"column.mask.with.8.chars=" + rule}, "near miss: column.mask.with.8.chars", "write public.customers.ssn,")
	}
	for _, key := range []string{"column.exclude.list", "column.blacklist", "column.truncate.to.3.chars", "column.mask.hash.SHA-256.with.salt.pepper"} {
		if got := judge(t, key+"=customers.ssn"); !strings.HasPrefix(got, "near miss") || strings.Contains(got, "pepper") {
			t.Errorf("%s: %s", key, got)
		}
	}
	expect(t, []string{"column.mask.with.8.chars=customers.ssn", "column.truncate.to.3.chars=.*"}, "near miss", "")
}

func TestLegitimateRulesAreNoNearMisses(t *testing.T) {
	for verdict, rules := range map[string][]string{
		"fine": {`public.customers.ssn`, `PUBLIC\.Customers\.SSN`, `.*\.(ssn|cart|password)`, `public.(customers|orders).(ssn|card)`, `public.customers.(ssn|sin)`, `.*ssn`,
			`public.(customers|invoices).(ssn|card)`, `public\..*\.(ssn|cart|order)`},
		"unmatched": {
			`public.customers.ssn,public.customers.ssnr`, `public.customers.ssn,public.customer.ssn`, `archive.customers.ssn`, `tenant_2.users.pin`, `tenant_2\..*\.pin`,
			`public.customers.phone2`, `public.t.*`, `future\..*`, `\Qpublic.customers.emails\E`, `public.invoices.iban`, `.*\.ssn_.*`, `.* .*`,
		},
	} {
		for _, rule := range rules {
			expect(t, []string{"column.exclude.list=" + rule}, verdict, "")
		}
	}
	expect(t, []string{"column.mask.with.8.chars=customers.ssn", "column.exclude.list=.*ssn"}, "unmatched", "customers.ssn matches no captured column")
	expect(t, []string{"column.mask.with.8.chars=customers.ssn", "column.include.list=.*id"}, "unmatched", "")
}

func TestARuleOutlivesItsColumn(t *testing.T) {
	checker := checkerOf(t, "column.exclude.list=public.t.email")
	for _, table := range []string{"public.t id email emails", "public.t id emails"} {
		if problems := checker.NearMisses(catalogOf(table)); problems != nil {
			t.Error(problems)
		}
	}
}

func TestATableThatWasClearedIsJudgedAgainWithANewColumn(t *testing.T) {
	checker := checkerOf(t, "column.exclude.list=t.ssn")
	for i, table := range []string{"public.t id", "public.t id ssn", "public.t id ssn"} {
		if problems := checker.NearMisses(catalogOf(table)); len(problems) != min(i, 1) {
			t.Errorf("%s: %v", table, problems)
		}
	}
}

func TestProjections(t *testing.T) {
	project := func(table, columns string) []string {
		return []string{"transform.1.source-table=" + table, "transform.1.projection=" + columns}
	}
	expect(t, project("public.customers", "id"), "fine", "")
	expect(t, project("public.customer", "id"), "near miss", "write public.customers,")
	expect(t, project("shop.customers", "id"), "near miss", "write public.customers,")
	expect(t, project("public.invoices", "id"), "unmatched", "applies to no captured table")
	expect(t, []string{`transform.1.source-table=public.\.*`, "transform.2.source-table=public.customers", "transform.2.projection=id"}, "unmatched", "transform.2")
}

// chain takes transforms as a class's short name and its options, separated by " | ".
func chain(transforms ...string) (settings []string) {
	packages := strings.NewReplacer("k:", "org.apache.kafka.connect.transforms.", "d:", "io.debezium.transforms.")
	var aliases []string
	for i, transform := range transforms {
		aliases = append(aliases, string(rune('a'+i)))
		for option := range strings.SplitSeq("type="+packages.Replace(transform), " | ") {
			settings = append(settings, "transforms."+aliases[i]+"."+option)
		}
	}
	return append(settings, "transforms="+strings.Join(aliases, ","), "predicates=orders",
		"predicates.orders.type="+packages.Replace("k:predicates.TopicNameMatches"), "predicates.orders.pattern=.*orders")
}

func TestFieldsOfTransforms(t *testing.T) {
	const unwrap, mask, remove = "d:ExtractNewRecordState", "k:MaskField$Value | fields=", "k:ReplaceField$Value | exclude="
	for _, c := range []struct {
		settings      []string
		verdict, part string
	}{
		{chain(mask + "ssn"), "near miss: transforms.a.fields", "put ExtractNewRecordState before it and write ssn"},
		{chain(remove + "after.ssn"), "near miss: transforms.a.exclude", "column.exclude.list=public.customers.ssn"},
		{chain("k:ReplaceField$Value | blacklist=ssn"), "near miss: transforms.a.blacklist", ""},
		{chain(mask+"ssn", unwrap), "near miss", "ExtractNewRecordState"},
		{chain(unwrap+" | predicate=orders", mask+"ssn"), "near miss", "ExtractNewRecordState"},
		{chain(unwrap, mask+"after.ssn"), "near miss", "write ssn"},
		{chain(unwrap, mask+"SSN"), "near miss", "write ssn"},
		{chain(unwrap, mask+"email,snn"), "near miss", "write ssn"},
		{chain(unwrap, mask+"public.customers.ssn"), "near miss", "write ssn"},
		{chain(unwrap, "k:MaskField$Key | fields=ssn"), "near miss", "change $Key or $Value"},
		{chain(unwrap, "k:ReplaceField$Value | renames=ssn:tax", mask+"ssn"), "near miss", "write tax"},
		{chain("k:Flatten$Value", mask+"ssn"), "near miss", "write after.ssn"},
		{chain("k:Flatten$Value | delimiter=_", remove+"after_ssn"), "near miss", "before_ssn"},
		{chain(unwrap, mask+"id"), "near miss", "the field id of the key"},
		{chain(unwrap, mask+"id", "k:MaskField$Key | fields=id"), "near miss", "the header __debezium.oldkey"},
		{chain(unwrap+" | add.headers=after.ssn", mask+"ssn"), "near miss", "the header __after_ssn"},
		{chain("d:Filter | language=jsr223.groovy | condition=value.op == 'u'", mask+"ssn"), "near miss", ""},

		{chain(unwrap, mask+"iban"), "unmatched", "iban is no field"},
		{chain(unwrap, mask+"ssn | predicate=orders"), "unmatched", ""},
		{chain(unwrap, remove+"id"), "unmatched", "the field id of the key"},
		{append(chain(mask+"ssn"), "column.mask.with.3.chars=.*ssn"), "unmatched", ""},

		{chain(unwrap, mask+"ssn,card"), "fine", ""},
		{chain(unwrap, mask+"ssn | predicate=orders | negate=true"), "fine", ""},
		{chain("k:ExtractField$Value | field=after", remove+"ssn"), "fine", ""},
		{chain("k:Flatten$Value", mask+"before.ssn,after.ssn"), "fine", ""},
		{chain("k:Flatten$Value", remove+"before.ssn"), "fine", ""},
		{chain(remove + "before,ts_us"), "fine", ""},
		{chain("d:outbox.EventRouter | table.expand.json.payload=true", mask+"iban"), "fine", ""},
		{append(chain(unwrap, mask+"id"), "defaults=debezium"), "fine", ""},
	} {
		expect(t, c.settings, c.verdict, c.part)
	}
}

// Whatever the rule, it is judged, and the rule that a near miss advises is accepted.
func FuzzRule(f *testing.F) {
	for _, rule := range nearMisses {
		f.Add(rule)
	}
	f.Fuzz(func(t *testing.T, rule string) {
		cfg, err := parse("column.exclude.list=" + rule)
		if err != nil || len(cfg.Records.Columns.Filter.Exclude) == 0 {
			return
		}
		for _, problem := range exposure.NewChecker(cfg).NearMisses(shop()) {
			advice := problem.Message[strings.LastIndex(problem.Message, ": write ")+len(": write "):]
			advice, _, _ = strings.Cut(advice, ",")
			expect(t, []string{"column.exclude.list=" + advice}, "fine", "")
		}
	})
}
