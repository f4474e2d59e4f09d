package connectavro

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/oauth2/clientcredentials"

	"github.com/walfeed/walfeed/schema"
)

func field(name string, s *schema.Schema) schema.Field { return schema.Field{Name: name, Schema: s} }

var (
	price = &schema.Schema{Type: schema.Bytes, Name: schema.DecimalName, Version: 1, Parameters: []schema.Parameter{{Name: "scale", Value: "2"}}}
	order = &schema.Schema{Type: schema.Struct, Name: "shop.Order", Fields: []schema.Field{
		field("id", schema.Required(schema.Int32)),
		field("note", &schema.Schema{Type: schema.String, Optional: true, Default: schema.StringValue("x")}),
		field("price", price),
	}}
	orderValue = schema.ItemsValue([]schema.Value{schema.IntValue(-2), {}, schema.BytesValue([]byte{9})})
)

// serve starts a registry that gives every request the same reply.
func serve(t *testing.T, status int, reply string, requests ...chan<- string) Connection {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, seen := range requests {
			seen <- r.Method + " " + r.URL.RequestURI() + " " + r.Header.Get("Authorization")
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(server.Close)
	return Connection{URLs: []string{server.URL}}
}

func encode(c *Converter, s *schema.Schema, value schema.Value) (string, error) {
	encoder, headers, err := c.Resolve(context.Background(), "t", s)
	if err != nil {
		return "", err
	}
	data, err := encoder([]byte{}, &value)
	if data == nil {
		return "null", err
	}
	text := hex.EncodeToString(data)
	for _, header := range headers {
		text += fmt.Sprintf(" %s=%x", header.Name, header.Value)
	}
	return text, err
}

func TestSchemaText(t *testing.T) {
	unnamed := func(name string) *schema.Schema {
		return &schema.Schema{Type: schema.Struct, Optional: true, Fields: []schema.Field{field(name, schema.Required(schema.Int16))}}
	}
	s := &schema.Schema{Type: schema.Struct, Name: "my-shop.1", Fields: []schema.Field{
		field("a", unnamed("é x")), field("b", unnamed("y")), field("c", unnamed("y")), order.Fields[1], order.Fields[2],
	}}
	if _, _, err := new(Options).render(s, true); err == nil || !strings.Contains(err.Error(), "schema.name.adjustment.mode=avro") {
		t.Errorf("an invalid name gave %v", err)
	}
	got, _, err := (&Options{ScrubNames: true, NoMetadata: true}).render(s, true)
	want := `{"type":"record","name":"x1","namespace":"my_shop","fields":[` +
		`{"name":"a","type":["null",{"type":"record","name":"ConnectDefault","namespace":"io.confluent.connect.avro","fields":[{"name":"_C3_A9_x","type":"int"}]}],"default":null},` +
		`{"name":"b","type":["null",{"type":"record","name":"ConnectDefault2","namespace":"io.confluent.connect.avro","fields":[{"name":"y","type":"int"}]}],"default":null},` +
		`{"name":"c","type":["null","io.confluent.connect.avro.ConnectDefault2"],"default":null},` +
		`{"name":"note","type":["string","null"],"default":"x"},` +
		`{"name":"price","type":{"type":"bytes","scale":2,"precision":64,"logicalType":"decimal"}}]}`
	if err != nil || got != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

func TestWireFormats(t *testing.T) {
	connection := serve(t, http.StatusOK, `{"id":7,"globalId":8,"contentId":9,"version":{"globalId":8,"contentId":9}}`)
	confluent, optionalOrder := &Confluent{Connection: connection}, order.Clone()
	optionalOrder.Optional = true
	for _, c := range []struct {
		options  Options
		registry Registry
		schema   *schema.Schema
		value    schema.Value
		want     string
	}{
		{Options{}, confluent, order, orderValue, "0000000007" + "03020209"},
		{Options{ReplaceNulls: true}, confluent, order, orderValue, "0000000007" + "030002780209"},
		{Options{}, confluent, optionalOrder, orderValue, "0000000007" + "0203020209"},
		{Options{}, confluent, optionalOrder, schema.Value{}, "null"},
		{Options{}, confluent, schema.Required(schema.Bytes), schema.StringValue("A"), "0000000007" + "41"},
		{Options{}, &Apicurio{Connection: connection}, optionalOrder, orderValue, "000000000000000008" + "03020209"},
		{Options{}, &Apicurio{Connection: connection, V3: true, ContentID: true, ShortID: true}, order, orderValue, "0000000009" + "03020209"},
		{
			Options{Key: true}, &Apicurio{Connection: connection, InHeaders: true}, order, orderValue,
			"03020209 apicurio.key.globalId=0000000000000008 apicurio.key.encoding=42494e415259",
		},
	} {
		if got, err := encode(New(c.options, c.registry), c.schema, c.value); got != c.want {
			t.Errorf("%+v: got %s, %v; want %s", c.registry, got, err, c.want)
		}
	}
}

func TestRegistryIsAskedOncePerSubjectAndSchema(t *testing.T) {
	for naming, want := range []string{"t-value", "shop.Order", "t-shop.Order"} {
		requests := make(chan string, 9)
		connection := serve(t, http.StatusOK, `{"id":7}`, requests)
		connection.User, connection.Password = "u", "p"
		converter := New(Options{Naming: Naming(naming)}, &Confluent{Connection: connection, Normalize: true})
		for range 2 {
			if _, err := encode(converter, order.Clone(), orderValue); err != nil {
				t.Fatal(err)
			}
		}
		if got := <-requests; got != "POST /subjects/"+want+"/versions?normalize=true Basic dTpw" || len(requests) > 0 {
			t.Errorf("got %q and %d more requests", got, len(requests))
		}
	}
}

func TestLatestSchemaIsWrittenByName(t *testing.T) {
	const id, note = `{"name":"id","type":"long"}`, `{"name":"note","type":["null","string"]}`
	decimal := func(scale string) string {
		return `{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":` + scale + `}}`
	}
	for _, c := range []struct {
		fields []string
		drop   bool
		want   string
	}{
		{[]string{decimal("2"), `{"name":"new","type":["int","null"],"default":1}`, note, id}, false, "0000000007" + "020900020003"},
		{[]string{id, decimal("2")}, false, `lacks the field "note"`},
		{[]string{id, decimal("2")}, true, "0000000007" + "030209"},
		{[]string{id, note, decimal("3")}, false, `the field "price" is`},
		{[]string{id, note, decimal("2"), `{"name":"new","type":"int"}`}, false, `no field "new"`},
		{[]string{`{"name":"id","type":{"type":"int","logicalType":"date"}}`}, true, `the field "id" is int32 in the records, but date`},
		{[]string{`{"name":"note","type":"string"}`}, true, `field "note" is null`},
	} {
		reply, _ := json.Marshal(map[string]any{"id": 7, "schema": `{"type":"record","name":"R","fields":` + list(c.fields...) + `}`})
		registry := &Confluent{Connection: serve(t, http.StatusOK, string(reply)), Choice: Latest}
		got, err := encode(New(Options{DropFields: c.drop}, registry), order, orderValue)
		if got != c.want && !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %s, %v; want %s", c.fields, got, err, c.want)
		}
	}
}

func TestOnlyOutagesAreRetried(t *testing.T) {
	secure := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }))
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	trusted := x509.NewCertPool()
	trusted.AddCert(secure.Certificate())
	gone := httptest.NewServer(nil)
	gone.Close()
	granted := func(status int, reply string) Connection {
		connection := serve(t, http.StatusTeapot, "")
		connection.Grant = clientcredentials.Config{TokenURL: serve(t, status, reply).URLs[0]}
		return connection
	}

	for _, c := range []struct {
		connection Connection
		retried    bool
		want       string
	}{
		{serve(t, http.StatusServiceUnavailable, "later"), true, "later"},
		{serve(t, http.StatusTooManyRequests, ""), true, "429"},
		{Connection{URLs: []string{strings.Replace(gone.URL, "//", "//u:hunter2@", 1)}}, true, "refused"},
		{serve(t, http.StatusConflict, `{"message":"TYPE_MISMATCH"}`), false, "TYPE_MISMATCH"},
		{serve(t, http.StatusUnauthorized, "hunter2"), false, "credentials"},
		{serve(t, http.StatusOK, "{}"), false, "no schema id"},
		{Connection{URLs: []string{secure.URL}}, false, "truststore"},
		{Connection{URLs: []string{secure.URL}, TLS: &tls.Config{RootCAs: trusted}}, false, "418"},
		{granted(http.StatusBadRequest, "hunter2"), false, "client id and secret"},
		{granted(http.StatusBadGateway, "hunter2"), true, "502"},
		{granted(http.StatusOK, `{"access_token":"a"}`), false, "418"},
	} {
		for _, registry := range []Registry{&Confluent{Connection: c.connection}, &Apicurio{Connection: c.connection}} {
			_, err := encode(New(Options{}, registry), order, orderValue)
			_, retried := errors.AsType[net.Error](err)
			if text := fmt.Sprint(err); retried != c.retried || !strings.Contains(text, c.want) || strings.Contains(text, "hunter2") {
				t.Errorf("%T: got %v (retried: %v), want %q (retried: %v)", registry, err, retried, c.want, c.retried)
			}
		}
	}
}

func TestEncodingDoesNotAllocate(t *testing.T) {
	encoder, err := New(Options{}, &Confluent{Connection: serve(t, http.StatusOK, `{"id":7}`)}).Encoder("t", order)
	if err != nil {
		t.Fatal(err)
	}
	buffer := make([]byte, 0, 100)
	if allocations := testing.AllocsPerRun(100, func() { _, _ = encoder(buffer, &orderValue) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// FuzzRegistrySchema compiles against whatever a registry might return.
func FuzzRegistrySchema(f *testing.F) {
	text, _, _ := new(Options).render(order, true)
	f.Add(text)
	f.Add(`["null",{"type":"record","name":"R","fields":[{"name":"r","type":["null","R"],"default":null},{"name":"m","type":{"type":"map","values":"R"},"default":{}}]}]`)
	f.Fuzz(func(_ *testing.T, text string) {
		if root, err := (&Options{DropFields: true}).compile(order, text); err == nil {
			_, _ = root.append(nil, &orderValue)
		}
	})
}
