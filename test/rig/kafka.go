package rig

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// KafkaOptions adjusts a cluster. The zero value is one broker.
type KafkaOptions struct {
	// Brokers is the number of nodes. Each is also a controller.
	Brokers int
	// Settings go into each server.properties. An empty value removes one of the rig's.
	Settings map[string]string
	// Listeners maps the names of further listeners to their protocols, such as "SECURE": "SASL_SSL".
	// Broker.Listeners has their addresses. Make SCRAM users through Admin.
	Listeners map[string]string
	// Proxied adds a listener that each broker advertises at a Proxy of its own.
	Proxied bool
	JVM     JVM
}

// Kafka is a cluster. One with only Addr set reads from any running broker.
type Kafka struct {
	// Addr is the value of bootstrap.servers.
	Addr string
	// Proxied is the same through the proxies, if there are any.
	Proxied string
	Brokers []*Broker
}

// Broker is one node of a cluster.
type Broker struct {
	*Process
	ID        int32
	Addr      string
	Listeners map[string]string
	Proxy     *Proxy

	settingsPath string
	jvm          JVM
}

var sharedKafka Shared[*Kafka]

// SharedKafka returns the package's broker, or the one at $WALFEED_TEST_KAFKA.
// Tests must not stop it, and must give their topics, groups and transactions Unique names.
func SharedKafka(t T) *Kafka {
	t.Helper()
	return sharedKafka.Get(t, func(t T) *Kafka {
		if addr := os.Getenv("WALFEED_TEST_KAFKA"); addr != "" {
			return &Kafka{Addr: addr}
		}
		return StartKafka(t, KafkaOptions{})
	})
}

// StartKafka starts a new cluster.
func StartKafka(t T, options KafkaOptions) *Kafka {
	t.Helper()
	skipIfShort(t)
	count := max(1, options.Brokers)
	var controllers, voters, addrs, proxied []string
	for id := range count {
		controllers = append(controllers, Loopback(FreePort(t)))
		voters = append(voters, fmt.Sprintf("%d@%s", id+1, controllers[id]))
	}
	k := &Kafka{}
	for id := range count {
		broker := &Broker{ID: int32(id + 1), Addr: Loopback(FreePort(t)), Listeners: map[string]string{}, jvm: options.JVM}
		settings := Merge(brokerDefaults(count), broker.listen(t, controllers[id], options), map[string]string{
			"node.id":                  strconv.Itoa(id + 1),
			"controller.quorum.voters": strings.Join(voters, ","),
		}, options.Settings)
		broker.format(t, settings)
		broker.launch(t)
		k.Brokers = append(k.Brokers, broker)
		addrs = append(addrs, broker.Addr)
		if options.Proxied {
			proxied = append(proxied, Loopback(broker.Proxy.Port))
		}
	}
	k.Addr, k.Proxied = strings.Join(addrs, ","), strings.Join(proxied, ",")
	for _, broker := range k.Brokers {
		broker.awaitReady(t)
	}
	return k
}

func brokerDefaults(count int) map[string]string {
	replicas, inSync := strconv.Itoa(min(count, 3)), strconv.Itoa(min(count, 3)/2+1)
	return map[string]string{
		"process.roles":                            "broker,controller",
		"controller.listener.names":                "CONTROLLER",
		"inter.broker.listener.name":               "PLAINTEXT",
		"default.replication.factor":               replicas,
		"min.insync.replicas":                      inSync,
		"offsets.topic.replication.factor":         replicas,
		"offsets.topic.num.partitions":             "1",
		"transaction.state.log.replication.factor": replicas,
		"transaction.state.log.num.partitions":     "1",
		"transaction.state.log.min.isr":            inSync,
		"group.initial.rebalance.delay.ms":         "0",
		"group.min.session.timeout.ms":             "1000",
		"log.cleaner.dedupe.buffer.size":           "8388608",
	}
}

func (b *Broker) listen(t T, controller string, options KafkaOptions) map[string]string {
	t.Helper()
	listeners, protocols := "PLAINTEXT://"+b.Addr, "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT"
	for name, protocol := range options.Listeners {
		b.Listeners[name] = Loopback(FreePort(t))
		listeners += "," + name + "://" + b.Listeners[name]
		protocols += "," + name + ":" + protocol
	}
	advertised := listeners
	if options.Proxied {
		hidden := Loopback(FreePort(t))
		b.Proxy = StartProxy(t, hidden)
		listeners += ",PROXIED://" + hidden
		advertised += ",PROXIED://" + Loopback(b.Proxy.Port)
		protocols += ",PROXIED:PLAINTEXT"
	}
	return map[string]string{
		"listeners":                      listeners + ",CONTROLLER://" + controller,
		"advertised.listeners":           advertised,
		"listener.security.protocol.map": protocols,
	}
}

// format copies empty storage from the cache, which saves starting a JVM for each broker.
func (b *Broker) format(t T, settings map[string]string) {
	t.Helper()
	write := func(dir string) string {
		return WriteFile(t, "server.properties", Properties(Merge(settings, map[string]string{"log.dirs": dir})))
	}
	empty := cached(t, fmt.Sprintf("storage-%s-%d", KafkaVersion, b.ID), func(dir string) {
		execute(t, Java(t, nil, nil, "kafka.tools.StorageTool", "format", "-t", "d2FsZmVlZC10ZXN0LXJpZw", "-c", write(filepath.Join(dir, "data"))))
	})
	dir := TempDir(t, "kafka")
	Check(t, os.CopyFS(dir, os.DirFS(filepath.Join(empty, "data"))))
	b.settingsPath = write(dir)
}

// Start starts a broker that was killed or terminated, with its data and ports.
func (b *Broker) Start(t T) {
	t.Helper()
	b.launch(t)
	b.awaitReady(t)
}

func (b *Broker) launch(t T) {
	t.Helper()
	b.Process = StartProcess(t, Java(t, b.jvm, nil, "kafka.Kafka", b.settingsPath))
	b.failWaitsOnExit(t, true)
}

func (b *Broker) awaitReady(t T) {
	t.Helper()
	b.Await(t, "the broker to join its cluster", func() bool {
		client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr), kgo.RequestRetries(0))
		Check(t, err)
		defer client.Close()
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		brokers, _ := kadm.NewClient(client).ListBrokers(ctx)
		for _, broker := range brokers {
			if broker.NodeID == b.ID {
				return true
			}
		}
		return false
	})
}

// Client returns a client that is closed with t.
func (k *Kafka) Client(t T, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client := k.dial(t, options...)
	t.Cleanup(client.Close)
	return client
}

func (k *Kafka) dial(t T, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(strings.Split(k.Addr, ",")...), kgo.MetadataMinAge(50 * time.Millisecond),
	}, options...)...)
	Check(t, err)
	return client
}

// Admin returns an admin client that is closed with t.
func (k *Kafka) Admin(t T) *kadm.Client {
	t.Helper()
	return kadm.NewClient(k.Client(t))
}

// CreateTopic makes a topic with the cluster's default replication.
func (k *Kafka) CreateTopic(t T, topic string, partitions int32, settings map[string]string) {
	t.Helper()
	configs := map[string]*string{}
	for key, value := range settings {
		configs[key] = &value
	}
	_, err := k.Admin(t).CreateTopic(context.Background(), partitions, -1, configs, topic)
	Check(t, err)
}
