package operations_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/walfeed/walfeed/test/rig"
)

func TestDashboard(t *testing.T) {
	db := rig.SharedPostgres(t).NewShop(t)
	worker := rig.StartWalfeed(t, rig.SharedKafka(t), rig.WorkerOptions{Settings: map[string]string{"value.converter.schemas.enable": "true"}})
	b := startBrowser(t)
	b.open(worker.URL + "/ui")
	b.await("main", "No connectors yet")
	fillInForm(b, db)
	b.await("#state", "streaming")
	b.await("#snapshots", "public.products")

	const markup = `<img src=x onerror=alert(1)><b>bold</b>`
	b.choose("#topic", db.Topic("products"))
	db.Exec(t, "UPDATE products SET name = $1 WHERE name = 'Mug'", markup)
	b.await("#events ins", markup)
	b.await("#events del", "Mug")
	b.await("#events td", "39.90")
	if elements := b.evaluate("document.querySelectorAll('#events img, #events b').length"); elements != "0" {
		t.Errorf("a row's text made %s elements", elements)
	}

	b.click("#pause")
	b.await("#state", "paused")
	b.click("#resume")
	b.await("#state", "streaming")
	b.click("#backfill")
	b.click(`dialog [value="public.products"]`)
	b.screenshot("backfill")
	b.click("#start-backfill")
	b.await("#events tbody tr:first-child", "read")
	b.await(".plot", "in all")
	posePicture(b, db)

	db.Exec(t, "DROP PUBLICATION shop_"+db.Name)
	b.click("#restart")
	b.await("#state", "failed")
	b.await(".banner", "publication")
	b.screenshot("failed")
	db.AwaitIdle(t, "shop_"+db.Name)
	db.Exec(t, "SELECT pg_drop_replication_slot($1)", "shop_"+db.Name)
	b.await(".plot.warn", "not measured")

	for _, url := range b.fetched {
		if !strings.HasPrefix(url, worker.URL+"/") {
			t.Errorf("the page asked for %s", url)
		}
	}
}

func fillInForm(b *browser, db *rig.Database) {
	b.click("#new")
	b.enter("name", "shop")
	b.enter("topic.prefix", db.Name)
	b.enter("slot.name", "Not Valid")
	b.await(`[name="slot.name"] + small`, "lower")
	b.enter("slot.name", "shop_"+db.Name)
	b.enter("database.port", fmt.Sprint(db.Server.Port))
	b.enter("database.hostname", "127.0.0.1")
	b.enter("database.dbname", db.Name)
	b.enter("database.user", "postgres")
	b.enter("database.password", "wrong")
	b.await("form small, #problems", "password")
	b.screenshot("form-refused")
	b.enter("database.password", db.Server.Password)
	for _, table := range []string{"customers", "orders", "products"} {
		b.click(`[value="public.` + table + `"]`)
	}
	b.await("#create", "")
	b.screenshot("form")
	b.click("#create")
}

// posePicture gives the plots something to show, if pictures were asked for.
func posePicture(b *browser, db *rig.Database) {
	if *screenshots == "" {
		return
	}
	for step := range 240 {
		db.Exec(b.t, "SELECT shop_step() FROM generate_series(1, $1)", 5+step%70/2)
		time.Sleep(200 * time.Millisecond)
	}
	b.choose("#topic", db.Topic("orders"))
	b.await("#events ins", "paid")
	b.screenshot("dashboard")
}

func TestRowsAreKeptFromStrangers(t *testing.T) {
	db, worker := rig.SharedPostgres(t).NewDatabase(t, itemsTable), rig.SharedWalfeed(t)
	worker.Create(t, db.Name, db.Config())
	events := "/ui/api/connectors/" + db.Name + "/events?topic="
	awaitReply(t, worker.REST, events+db.Topic("items"), 200, "mug")
	awaitReply(t, worker.REST, events+worker.Settings["config.storage.topic"], 404, "not one of the connector's topics")

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, worker.URL+events+db.Topic("items"), nil)
	rig.Check(t, err)
	request.Header.Set("X-Forwarded-For", "192.0.2.1")
	response, err := http.DefaultClient.Do(request)
	rig.Check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusForbidden {
		t.Errorf("a caller behind a proxy got %s", response.Status)
	}
}
