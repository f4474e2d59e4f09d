package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/connector/config"
)

const hashRule = "column.mask.hash.v2.SHA-256.with.salt."

func TestSecretsAreNotReusedWithOtherSQLOrAddresses(t *testing.T) {
	stored := pairs("connector.class=" + config.ConnectorClass + "|name=shop|database.hostname=db|database.password=hunter2|value.converter.basic.auth.user.info=ann:hunter2")
	refused := strings.Fields(`database.initial.statements debezium.database.initial.statements driver.initial.statements heartbeat.action.query
		HEARTBEAT.ACTION.QUERY snapshot.select.statement.overrides snapshot.select.statement.overrides.public.user
		snapshot.select.statement.overrides.public.tokens debezium.snapshot.select.statement.overrides.public.passwords
		driver.options database.options jdbc.properties.options database.currentSchema database.dbname database-name
		database.sslrootcert database.sslkey slot.stream.params signal.data.collection signal.file signal.enabled.channels
		signal.kafka.bootstrap.servers signal.consumer.sasl.mechanism transform.0.projection query.0.projection
		value.converter.schema.registry.url value.converter.schema.registry.proxy.host value.converter.schema.registry.ssl.truststore.location
		value.converter.apicurio.auth.service.token.endpoint producer.override.sasl.oauthbearer.token.endpoint.url properties.security.protocol`)
	allowed := strings.Fields(`table.include.list topic.prefix snapshot.mode heartbeat.interval.ms database.query.timeout.ms database.password
		database.sslpassword producer.override.sasl.jaas.config transforms.filter.type transforms.path.type column.mask.with.8.chars ` + hashRule + "a.file")
	check := func(key, value string, want bool) {
		for kind, change := range map[string]Change{
			"PUT":   {Name: "shop", Config: merged(Masked(stored), map[string]string{key: value})},
			"PATCH": {Name: "shop", Config: map[string]string{key: value}, Patch: true},
		} {
			if _, err := change.apply(Connector{Config: stored}, true); (err == nil) != want {
				t.Errorf("%s of %s: %v", kind, key, err)
			}
		}
	}
	for _, key := range refused {
		check(key, "other", false)
	}
	for _, key := range allowed {
		check(key, "other", true)
	}
	check("tables", "other.public.items", false)
	check("signal.consumer.sasl.jaas.config", `a required oauth.token.endpoint.uri="https://other";`, false)
}

func TestSaltsAreMaskedAndComeBack(t *testing.T) {
	stored := pairs("connector.class=" + config.ConnectorClass + "|name=shop|" + hashRule + "pepper1=a|" + hashRule + "pepper2=b|" + hashRule + "pepper3=b|" +
		"debezium.column.mask.hash.MD5.with.salt.secret pepper=c|transforms.hash.salt=pepper")
	masked, shown := Masked(stored), maskedKeys(stored)
	if text := fmt.Sprint(masked); strings.Contains(text, "pepper") || len(masked) != len(stored) || masked["debezium.column.mask.hash.MD5.with.salt."+Mask] != "c" {
		t.Fatal(text)
	}
	first := hashRule + "pepper1"
	without := maps.Clone(stored)
	delete(without, first)
	edited := merged(stored, map[string]string{first: "z"})
	for name, c := range map[string]struct {
		change Change
		want   map[string]string
	}{
		"put back":           {Change{Config: masked}, stored},
		"put with an edit":   {Change{Config: merged(masked, map[string]string{shown[first]: "z"})}, edited},
		"patch by mask":      {Change{Patch: true, Config: map[string]string{shown[first]: "z"}}, edited},
		"patch by salt":      {Change{Patch: true, Config: map[string]string{first: "z"}}, edited},
		"trusted, by mask":   {Change{Patch: true, Trusted: true, Config: map[string]string{shown[first]: "z"}}, edited},
		"removal by mask":    {Change{Patch: true, Remove: []string{shown[first]}}, without},
		"removal by salt":    {Change{Patch: true, Remove: []string{first}}, without},
		"an unknown mask":    {Change{Config: merged(masked, map[string]string{hashRule + Mask: "z"})}, nil},
		"to another address": {Change{Patch: true, Config: map[string]string{"database.hostname": "other"}}, nil},
	} {
		c.change.Name = "shop"
		got, err := c.change.apply(Connector{Config: stored}, true)
		if (err != nil) != (c.want == nil) || err == nil && !maps.Equal(got.Config, c.want) || err != nil && strings.Contains(err.Error(), "pepper") {
			t.Errorf("%s: %v, %v", name, got.Config, err)
		}
	}
}

func FuzzMaskedKeysComeBack(f *testing.F) {
	f.Add("pepper", "a b", "x", "x")
	f.Add("a.salt.b", "password", "x", "y")
	f.Fuzz(func(t *testing.T, saltA, saltB, columnsA, columnsB string) {
		if strings.Contains(saltA+saltB+columnsA+columnsB, Mask) {
			return
		}
		stored := map[string]string{hashRule + saltA: columnsA, hashRule + saltB: columnsB}
		if filled, err := unmask(Masked(stored), stored); err != nil || !maps.Equal(filled, stored) {
			t.Errorf("%q came back as %q, %v", stored, filled, err)
		}
	})
}

func TestLogsLackSalts(t *testing.T) {
	var log strings.Builder
	key := hashRule + "black pepper"
	logger := slog.New(hidingHandler{slog.NewTextHandler(&log, nil), saltHider(map[string]string{"debezium." + key: "a"})})
	logger.With("rule", key).Warn(key+" matches nothing: try "+hashRule+"<salt>", "key", key, "error", errors.New(key+": bad"))
	if text := log.String(); strings.Contains(text, "pepper") || strings.Count(text, hashRule+Mask) != 4 || !strings.Contains(text, "<salt>") {
		t.Error(text)
	}
}

type faultyPlugin struct{ Plugin }

func (faultyPlugin) Validate(context.Context, map[string]string) []config.Problem { panic("a fault") }
func (faultyPlugin) NewTask(Job) (Task, error)                                    { panic("a fault") }

func TestPanicsOfAPluginFailOneConnector(t *testing.T) {
	settings, err := ParseSettings(pairs("bootstrap.servers=127.0.0.1:1"), nil)
	if err != nil {
		t.Fatal(err)
	}
	if problems := settings.Prepare("shop", nil).Validate(t.Context(), faultyPlugin{}); !strings.Contains(problems.Error(), "panic: a fault") {
		t.Errorf("validation gave %v", problems)
	}
	loggers, err := NewLoggers(slog.DiscardHandler, "info")
	if err != nil {
		t.Fatal(err)
	}
	w := &Worker{settings: settings, plugin: faultyPlugin{}, loggers: loggers, logger: loggers.Logger(WorkerLogger)}
	r := w.startRunner(Connector{Name: "shop", Target: Running}, nil)
	<-r.done
	if task := r.status().Task; task.State != Failed || !strings.Contains(task.Trace, "panic: a fault") {
		t.Errorf("the task is %+v", task)
	}
}
