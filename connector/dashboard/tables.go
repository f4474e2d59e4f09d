package dashboard

import (
	"maps"
	"net/http"
	"strings"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/rest"
)

type table struct {
	Name string `json:"name"`
	Rows int64  `json:"rows"`
}

func (d *dashboard) capturedTables(w http.ResponseWriter, r *http.Request) error {
	properties, err := d.resolved(r)
	if err != nil {
		return err
	}
	return replyTables(w, r, properties)
}

// allTables serves a form that is half filled in, so it looks only at the keys of the connection.
func (d *dashboard) allTables(w http.ResponseWriter, r *http.Request) error {
	properties := map[string]string{}
	if err := rest.Decode(r, &properties); err != nil {
		return err
	}
	maps.DeleteFunc(properties, func(key, _ string) bool {
		return !strings.HasPrefix(key, "database.") && !strings.HasPrefix(key, "driver.")
	})
	connection := map[string]string{"connector.class": config.ConnectorClass, "topic.prefix": "dashboard"}
	maps.Copy(connection, properties)
	return replyTables(w, r, d.worker.Settings().Prepare("", connection).Job.Properties)
}

// errUnreachable gives no cause, which could quote a config provider's value. Validation and the status give it.
var errUnreachable = rest.Errorf(http.StatusBadRequest, "The tables cannot be listed until the database can be used.")

func replyTables(w http.ResponseWriter, r *http.Request, properties map[string]string) error {
	cfg, err := config.Parse(properties)
	if err != nil {
		return errUnreachable
	}
	source, err := postgres.Open(r.Context(), cfg.ReadOnly(), nil)
	if err != nil {
		return errUnreachable
	}
	defer source.Close()
	captured, err := source.Tables(r.Context())
	if err != nil {
		return errUnreachable
	}
	tables := make([]table, len(captured))
	for i, c := range captured {
		tables[i] = table{c.Table.ID.String(), c.Rows}
	}
	return rest.Reply(w, http.StatusOK, tables)
}
