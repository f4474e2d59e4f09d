package postgres

import (
	"testing"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/test/rig"
)

const (
	customers      = "CREATE TABLE customers (id int PRIMARY KEY, ssn text)"
	allowUnmatched = config.AllowUnmatchedKey + "=true"
)

func TestARuleThatNearlyMatchesIsAlwaysRefused(t *testing.T) {
	const rule, advice = "column.mask.with.8.chars=customers.ssn", "write public.customers.ssn"
	db := newDatabase(t, customers)
	for _, setting := range []string{allowUnmatched, "defaults=debezium", "snapshot.mode=no_data", "snapshot.mode=initial_only"} {
		wantError(t, config.Problems(Preflight(t.Context(), configure(t, db, rule, setting))), "column.mask.with.8.chars: ", advice)
	}
	_, err := openSource(t, db, rule, "snapshot.mode=initial_only").Tables(t.Context())
	wantError(t, err, advice)
	_, err = openSource(t, db, rule).Publish(t.Context())
	wantError(t, err, advice)
	equal(t, "published", published(t, db), nil)

	_, err = resume(t, db, publish(t, openSource(t, db)).Mark, rule).Publish(t.Context())
	wantError(t, err, advice)
}

func TestARuleThatMatchesNothingIsRefusedOnlyForANewConnector(t *testing.T) {
	const rule = "column.exclude.list=public.invoices.iban"
	db := newDatabase(t, customers)
	wantError(t, config.Problems(Preflight(t.Context(), configure(t, db, rule))), "matches no captured column", allowUnmatched)
	_, err := openSource(t, db, rule).Publish(t.Context())
	wantError(t, err, allowUnmatched)
	_, err = openSource(t, db, rule, "snapshot.mode=initial_only").Tables(t.Context())
	wantError(t, err, allowUnmatched)

	first := publish(t, openSource(t, db, rule, allowUnmatched))
	wantNotice(t, first.Notices, "public.invoices.iban matches no captured column")
	wantNotice(t, publish(t, resume(t, db, first.Mark, rule)).Notices, "public.invoices.iban matches no captured column")
	_, err = openSource(t, db, rule).Tables(t.Context())
	rig.Check(t, err)

	// The slot is all that the validation of a change knows of an earlier run.
	createSlot(t, openSource(t, db))
	equal(t, "problems", Preflight(t.Context(), configure(t, db, rule)), nil)
}

func TestALaterTableThatARuleNearlyMatchesStopsTheConnector(t *testing.T) {
	for name, settings := range map[string][]string{
		"column rule": {"column.mask.with.8.chars=customers.ssn"},
		"transform":   {"transforms=m", "transforms.m.type=org.apache.kafka.connect.transforms.MaskField$Value", "transforms.m.fields=ssn"},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY)")
			s := openSource(t, db, append(settings, allowUnmatched)...)
			publish(t, s)
			db.Exec(t, customers)
			_, err := s.Check(t.Context())
			wantError(t, err, "public.customers.ssn")
			equal(t, "retriable", Retriable(err), false)

			// A change may arrive before the next survey, and a copy describes its tables by itself.
			tables, err := openSource(t, db, "table.include.list=public.customers").Tables(t.Context())
			rig.Check(t, err)
			_, err = s.Describe(t.Context(), tables[0].Table, 0)
			wantError(t, err, "public.customers.ssn")
			_, err = s.Current(t.Context(), []uint32{tables[0].Table.OID})
			wantError(t, err, "public.customers.ssn")
		})
	}
}

func TestAnOverrideMayNotReadAChildsHiddenColumn(t *testing.T) {
	db := newDatabase(t, customers, "CREATE TABLE vip (PRIMARY KEY (id)) INHERITS (customers)")
	withOverride := func(statement string) *Source {
		return openSource(t, db, "column.mask.with.8.chars=public.vip.ssn", "snapshot.select.statement.overrides=public.customers",
			"snapshot.select.statement.overrides.public.customers="+statement)
	}
	_, err := withOverride("SELECT * FROM customers").Publish(t.Context())
	wantError(t, err, "public.vip.ssn is masked", "FROM ONLY")
	publish(t, withOverride("SELECT * FROM ONLY customers"))
}

func TestARuleForAParentWhosePartitionsHaveTheTopicsMatchesNothing(t *testing.T) {
	db := newDatabase(t, partitioned)
	for _, settings := range [][]string{{"column.truncate.to.3.chars=public.m.v"}, {"column.mask.with.3.chars=public.m.v", "defaults=debezium"}} {
		_, err := openSource(t, db, settings...).Publish(t.Context())
		wantError(t, err, "public.m.v matches no captured column")
	}
	publish(t, openSource(t, db, `column.truncate.to.3.chars=public.m.v,public.m\d.v`))
}

func TestAChildMayNotBypassItsParentsProjection(t *testing.T) {
	db := newDatabase(t, customers, "CREATE TABLE vip (PRIMARY KEY (id)) INHERITS (customers)")
	_, err := openSource(t, db, "transform.1.source-table=public.customers", "transform.1.projection=id").Publish(t.Context())
	wantError(t, err, "public.customers has a projection, but public.vip inherits")
}

func TestANewGrandparentsRuleRestartsTheStream(t *testing.T) {
	db := newDatabase(t, customers, `CREATE TABLE other () INHERITS (customers);
		CREATE TABLE mid (LIKE customers); CREATE TABLE vip (PRIMARY KEY (id)) INHERITS (mid)`)
	s := openSource(t, db, "table.include.list=public.customers,public.vip", "column.mask.with.8.chars=public.customers.ssn")
	publish(t, s)
	db.Exec(t, "ALTER TABLE mid INHERIT customers")
	_, err := s.Check(t.Context())
	wantError(t, err, "public.vip now inherits a rule that hides ssn")
	equal(t, "retriable", Retriable(err), true)
}

func TestARuleMayNearlyMatchAParentThatIsNotCaptured(t *testing.T) {
	db := newDatabase(t, customers, "CREATE TABLE vip (PRIMARY KEY (id)) INHERITS (customers)")
	_, err := openSource(t, db, "table.include.list=public.vip", "column.mask.with.8.chars=customers.ssn", allowUnmatched).Publish(t.Context())
	wantError(t, err, "write public.customers.ssn")
}
