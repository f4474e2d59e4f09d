package worker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

// A step is one request of the script. In its text $CONFIG stands for the keys of a good
// configuration, $OTHER for those with another slot, and $PREFIX for their topic prefix.
type step struct {
	request string // method, path and body
	// until is a text that the reply must come to hold, which a GET waits for.
	until       string
	contentType string
	// ours is the code that walfeed gives on purpose, where Kafka Connect blames itself for a bad request.
	ours int
}

const validatePath = "/connector-plugins/PostgresConnector/config/validate"

var script = []step{
	{request: "GET /"},
	{request: "GET /health"},
	{request: "GET /connectors"},
	{request: "GET /connectors/?expand=status"},
	{request: "GET /nothing"},
	{request: "DELETE /connectors"},

	{request: "GET /connector-plugins"},
	{request: "GET /connector-plugins?connectorsOnly=false"},
	{request: "GET /connector-plugins/io.debezium.connector.postgresql.PostgresConnector/config"},
	{request: "GET /connector-plugins/org.apache.kafka.connect.transforms.RegexRouter/config"},
	{request: "GET /connector-plugins/Nothing/config"},
	{request: `PUT ` + validatePath + ` {$CONFIG,"name":"v"}`, until: `"error_count":0`},
	{request: `PUT ` + validatePath + ` {$CONFIG,"name":"v","database.password":"wrong"}`, until: `"error_count":1`},
	{request: `PUT ` + validatePath + ` {$CONFIG,"name":"v","heartbeat.interval.ms":"soon"}`},
	{request: `PUT ` + validatePath + ` {"connector.class":"PostgresConnector"}`},
	{request: `PUT ` + validatePath + ` {"name":"v"}`, ours: 400},
	{request: `PUT ` + validatePath + ` {"connector.class":"org.example.OtherConnector"}`},
	{request: `PUT /connector-plugins/Other/config/validate {"connector.class":"org.example.OtherConnector"}`, ours: 400},

	{request: `POST /connectors {"name":"a","config":{"database.user":"u"}}`},
	{request: `POST /connectors {"name":"a","config":{"connector.class":"org.example.Other"}}`},
	{request: `POST /connectors {"name":"a","config":{$CONFIG,"database.password":"wrong"}}`},
	{request: `POST /connectors {"name":"a","config":{$CONFIG,"tasks.max":"many"}}`},
	{request: `POST /connectors {"name":"a","config":{$CONFIG,"name":"b"}}`},
	{request: `POST /connectors {"name":"a","config":{$CONFIG},"initial_state":"ASLEEP"}`, ours: 400},
	{request: `POST /connectors {"name":"","config":{$CONFIG}}`},
	{request: `POST /connectors {"name":"a\u0007b","config":{$CONFIG}}`},
	{request: `POST /connectors {"name":"a","config":{$CONFIG}}`, contentType: "text/plain"},
	{request: `POST /connectors {"name":"a","config":{$CONFIG},"surplus":1}`, ours: 400},
	{request: `POST /connectors {"name":"a"}`, ours: 400},
	{request: `POST /connectors {"name":`, ours: 400},
	{request: `POST /connectors []`, ours: 400},

	{request: `POST /connectors {"name":" shop ","config":{$CONFIG,"tasks.max":1,"tombstones.on.delete":true}}`},
	{request: "GET /connectors/shop/status", until: `"tasks":[{"id":0,"state":"RUNNING"`},
	{request: `POST /connectors {"name":"shop","config":{$CONFIG}}`},
	{request: "GET /connectors/", until: `"shop"`},
	{request: "GET /connectors?expand=status&expand=info"},
	{request: "GET /connectors?expand=info"},
	{request: "GET /connectors/shop", until: `"tasks":[{"connector":"shop","task":0}]`},
	{request: "GET /connectors/shop/config", until: `"tasks.max":"1"`},
	{request: "GET /connectors/shop/tasks"},
	{request: "GET /connectors/shop/tasks/0/status"},
	{request: "GET /connectors/shop/tasks/1/status"},
	{request: "GET /connectors/shop/tasks/x/status"},
	{request: "GET /connectors/shop/topics", until: ".public.items"},
	{request: "GET /connectors/shop/offsets", until: `"lsn"`},
	{request: "PUT /connectors/shop/topics/reset"},
	{request: `PATCH /connectors/shop/offsets {"offsets":[{"partition":{"server":"$PREFIX"},"offset":null}]}`},
	{request: "DELETE /connectors/shop/offsets"},

	{request: `PUT /connectors/shop/config {$CONFIG,"name":"other"}`},
	{request: `PUT /connectors/shop/config {$CONFIG,"database.password":"wrong"}`},
	{request: `PUT /connectors/shop/config {$CONFIG,"tasks.max":"1","tombstones.on.delete":"true"}`},
	{request: `PATCH /connectors/shop/config {"tasks.max":"many"}`},
	{request: "POST /connectors/shop/restart"},
	{request: "POST /connectors/shop/restart?onlyFailed=true"},
	{request: "POST /connectors/shop/restart?includeTasks=true"},
	{request: "GET /connectors/shop/status", until: `"tasks":[{"id":0,"state":"RUNNING"`},
	{request: "POST /connectors/shop/tasks/0/restart"},
	{request: "POST /connectors/shop/tasks/1/restart"},
	{request: "PUT /connectors/shop/pause"},
	{request: "GET /connectors/shop/status", until: `"tasks":[{"id":0,"state":"PAUSED"`},
	{request: "PUT /connectors/shop/pause"},
	{request: "PUT /connectors/shop/resume"},
	{request: "GET /connectors/shop/status", until: `"tasks":[{"id":0,"state":"RUNNING"`},
	{request: "PUT /connectors/shop/stop"},
	{request: "GET /connectors/shop/status", until: `"tasks":[]`},
	{request: "GET /connectors/shop/status", until: `"state":"STOPPED"`},
	{request: "GET /connectors/shop/tasks", until: "[]"},
	{request: "GET /connectors/shop/tasks/0/status"},
	{request: `PATCH /connectors/shop/config {"tombstones.on.delete":null,"heartbeat.interval.ms":"0"}`},

	{request: `PATCH /connectors/shop/offsets {"offsets":[]}`},
	{request: `PATCH /connectors/shop/offsets {"offsets":[{"partition":{"server":"$PREFIX"},"offset":{"lsn":1,"txId":2,"ts_usec":3}}]}`},
	{request: "GET /connectors/shop/offsets", until: `"lsn":1,`},
	{request: `PATCH /connectors/shop/offsets {"offsets":[{"partition":{"server":"$PREFIX"},"offset":null}]}`},
	{request: "DELETE /connectors/shop/offsets"},
	{request: "GET /connectors/shop/offsets", until: `{"offsets":[]}`},

	{request: `PUT /connectors/a%20b%C3%A9/config {$OTHER}`},
	{request: "GET /connectors/a%20b%C3%A9/status", until: `"tasks":[{"id":0,"state":"RUNNING"`},
	{request: "DELETE /connectors/a%20b%C3%A9"},
	{request: `POST /connectors {"name":"idle","config":{$OTHER},"initial_state":"stopped"}`},
	{request: "GET /connectors/idle/status", until: `"connector":{"state":"STOPPED"`},
	{request: "DELETE /connectors/idle"},
	{request: "DELETE /connectors/shop"},
	{request: "GET /connectors/shop/status", until: "404"},

	{request: "GET /connectors/none"},
	{request: "GET /connectors/none/config"},
	{request: `PATCH /connectors/none/config {"a":"b"}`},
	{request: "DELETE /connectors/none"},
	{request: "GET /connectors/none/tasks"},
	{request: "POST /connectors/none/restart"},
	{request: "POST /connectors/none/restart?includeTasks=true"},
	{request: "POST /connectors/none/tasks/0/restart"},
	{request: "PUT /connectors/none/pause"},
	{request: "PUT /connectors/none/resume"},
	{request: "PUT /connectors/none/stop"},
	{request: "GET /connectors/none/topics"},
	{request: "PUT /connectors/none/topics/reset"},
	{request: "GET /connectors/none/offsets"},
	{request: "DELETE /connectors/none/offsets"},

	{request: "GET /admin/loggers"},
	{request: "GET /admin/loggers/root"},
	{request: "GET /admin/loggers/nothing"},
	{request: `PUT /admin/loggers/io.debezium {"level":"ERROR"}`},
	{request: "GET /admin/loggers/io.debezium", until: "ERROR"},
	{request: `PUT /admin/loggers/io.debezium?scope=cluster {"level":"WARN"}`},
	{request: "GET /admin/loggers/io.debezium", until: "WARN"},
	{request: `PUT /admin/loggers/io.debezium {}`},
	{request: `PUT /admin/loggers/io.debezium {"level":"LOUD"}`},
}

func TestScriptGivesKafkaConnectsCodesAndShapes(t *testing.T) {
	t.Parallel()
	k := rig.SharedKafka(t)
	ours := play(t, rig.StartWalfeed(t, k, rig.WorkerOptions{}))
	theirs := play(t, rig.StartDebezium(t, k, rig.WorkerOptions{}))
	for i, s := range script {
		want := theirs[i]
		if s.ours != 0 && want.code == http.StatusInternalServerError {
			want.code = s.ours
		}
		if got := ours[i]; got.code != want.code || got.located != want.located || got.shape != want.shape {
			t.Errorf("%s\nwalfeed: %d %s\n         %.300s\nConnect: %d %s\n         %.300s", s.request, got.code, got.shape, got.body, want.code, want.shape, want.body)
		}
	}
}

type answer struct {
	code        int
	located     bool // has a Location header
	body, shape string
}

func play(t *testing.T, w *rig.Worker) []answer {
	db := newDatabase(t)
	db.Exec(t, "INSERT INTO items VALUES (1)")
	keys := func(config settings) string {
		text, err := json.Marshal(config)
		rig.Check(t, err)
		return strings.Trim(string(text), "{}")
	}
	fill := strings.NewReplacer("$PREFIX", db.Name, "$CONFIG", keys(db.Config()),
		"$OTHER", keys(db.Config(settings{"slot.name": db.Name + "_2", "topic.prefix": db.Name + "_2"})))
	answers := make([]answer, len(script))
	for i, s := range script {
		w.Await(t, s.request+" to give "+s.until, func() bool {
			answers[i] = send(t, w.URL, fill.Replace(s.request), cmp.Or(s.contentType, "application/json"))
			rebalancing := answers[i].code >= http.StatusConflict && strings.Contains(answers[i].body, "rebalance")
			settled := strings.Contains(answers[i].body, s.until) && !strings.Contains(answers[i].body, `"state":"RESTARTING"`)
			return !rebalancing && (settled || !strings.HasPrefix(s.request, "GET"))
		})
		if !strings.Contains(answers[i].body, s.until) {
			t.Errorf("%s at %s: no %s in %d %.300s", s.request, w.URL, s.until, answers[i].code, answers[i].body)
		}
		// After a restart, Kafka Connect can show a running task's connector as unassigned, and then without a version.
		// Its reply to the next restart copies that.
		if strings.Contains(answers[i].body, `"state":"UNASSIGNED"`) || strings.Contains(answers[i].body, `"state":"RESTARTING"`) {
			answers[i].shape = strings.ReplaceAll(answers[i].shape, ".version:<nil>", ".version:string")
		}
	}
	w.Kill()
	return answers
}

func send(t *testing.T, base, text, contentType string) answer {
	parts := append(strings.SplitN(text, " ", 3), "")
	request, err := http.NewRequestWithContext(t.Context(), parts[0], base+parts[1], strings.NewReader(parts[2]))
	rig.Check(t, err)
	request.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(request)
	rig.Check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	rig.Check(t, err)
	result := answer{code: response.StatusCode, located: response.Header.Get("Location") != "", body: string(body)}
	if json.Valid(body) {
		paths := map[string]bool{}
		describe("", decode[any](t, result.body), paths)
		result.shape = strings.Join(slices.Sorted(maps.Keys(paths)), " ")
	}
	return result
}

// varying are the fields whose content depends on the connector's own keys and offsets, or that may be null.
var varying = []string{"offset", "default_value", "value.value", "group", "display_name", "documentation",
	"dependents", "recommended_values", "last_modified"}

// describe collects the path and the JSON type of every value.
func describe(path string, value any, paths map[string]bool) {
	if slices.ContainsFunc(varying, func(field string) bool { return strings.HasSuffix(path, "."+field) }) {
		paths[path] = true
		return
	}
	switch value := value.(type) {
	case map[string]any:
		paths[path+"{}"] = true
		delete(value, "order") // the name of order_in_group in earlier releases, which walfeed also sends
		for name, field := range value {
			if strings.Contains(name, ".") || name == "root" {
				name = "*"
			}
			describe(path+"."+name, field, paths)
		}
	case []any:
		paths[path+"[]"] = true
		for _, element := range value {
			describe(path+"[]", element, paths)
		}
	default:
		paths[fmt.Sprintf("%s:%T", path, value)] = true
	}
}
