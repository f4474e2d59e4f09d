// Package worker runs connectors as a Kafka Connect worker does. Compacted
// topics hold their configs, offsets and status in Connect's formats, and
// Kafka's group coordinator shares them among the workers of a group.
package worker

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/walfeed/walfeed/connector/kafka"
	"github.com/walfeed/walfeed/offsets"
)

const (
	// contactTimeout bounds the wait for a broker that is not up yet.
	contactTimeout = 10 * time.Second
	// refreshTimeout bounds the wait for fresh state, after which what is known must do.
	refreshTimeout = 3 * time.Second
)

// Worker is one member of a group of workers.
type Worker struct {
	settings      *Settings
	plugin        Plugin
	loggers       *Loggers
	logger        *slog.Logger
	self          Member
	clientOptions []kgo.Opt

	// These are set before ready is closed.
	client    *kgo.Client
	clusterID string
	configs   *configStore
	statuses  *statusStore
	ready     chan struct{}

	// writing admits one change to the config topic at a time.
	writing chan struct{}
	// changed and reported wake the loops that start tasks and publish their status.
	changed, reported signal

	mu         sync.Mutex
	assignment assignment
	runners    map[string]*runner
	closing    bool
}

// New returns a worker whose REST API the others reach at address.
func New(settings *Settings, plugin Plugin, address *url.URL, loggers *Loggers) *Worker {
	return &Worker{
		settings:      settings,
		plugin:        plugin,
		loggers:       loggers,
		logger:        loggers.Logger(WorkerLogger),
		self:          Member{ID: rand.Text(), WorkerID: address.Host, URL: address.String()},
		clientOptions: append(slices.Clip(settings.Client), loggers.kafkaOption()),
		ready:         make(chan struct{}),
		writing:       make(chan struct{}, 1),
		changed:       make(signal, 1),
		reported:      make(signal, 1),
		runners:       map[string]*runner{},
	}
}

// Ready is closed once the worker has read its topics and joined its group.
// Methods that take a context must not be called earlier.
func (w *Worker) Ready() <-chan struct{} { return w.ready }

// Settings returns the worker's settings.
func (w *Worker) Settings() *Settings { return w.settings }

// Loggers returns the worker's log levels.
func (w *Worker) Loggers() *Loggers { return w.loggers }

// Self returns this worker as the others know it.
func (w *Worker) Self() Member { return w.self }

// ClusterID returns the Kafka cluster's id, once the worker is ready.
func (w *Worker) ClusterID() string { return w.clusterID }

// Run serves until ctx ends, and then stops its connectors cleanly.
func (w *Worker) Run(ctx context.Context) error {
	var err error
	if w.client, w.clusterID, err = connect(ctx, w.clientOptions); err != nil {
		return unlessEnded(ctx, err)
	}
	defer w.client.Close()
	if err := w.createTopics(ctx); err != nil {
		return unlessEnded(ctx, err)
	}
	if err := w.followTopics(); err != nil {
		return err
	}
	defer w.configs.log.Close()
	defer w.statuses.log.Close()

	starting, startCtx := errgroup.WithContext(ctx)
	starting.Go(func() error { return w.configs.log.CatchUp(startCtx) })
	starting.Go(func() error { return w.statuses.log.CatchUp(startCtx) })
	starting.Go(func() error { return w.clearGroup(startCtx) })
	if err := starting.Wait(); err != nil {
		return unlessEnded(ctx, err)
	}
	for _, connector := range w.configs.list() {
		if connector.Foreign() {
			w.logger.Warn(foreignNotice(connector), "connector", connector.Name)
		}
	}
	return w.serve(ctx)
}

func (w *Worker) serve(ctx context.Context) error {
	// Membership outlasts ctx, so that nobody takes a connector before it has stopped here.
	memberCtx, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	group, err := w.join(memberCtx)
	if err != nil {
		return err
	}
	loops, loopCtx := errgroup.WithContext(ctx)
	loops.Go(func() error { return w.watchGroup(loopCtx, group) })
	loops.Go(func() error { w.supervise(loopCtx, group); return nil })
	loops.Go(func() error { w.publishStatus(loopCtx); return nil })
	err = loops.Wait()

	owned := w.stopAll()
	publishCtx, cancel := context.WithTimeout(memberCtx, refreshTimeout)
	defer cancel()
	w.publishUnassigned(publishCtx, owned)
	abandon()
	group.Close()
	memberID, _ := group.GroupMetadata()
	w.leave(context.WithoutCancel(ctx), memberID)
	return err
}

// connect gives a broker that starts beside the worker a few seconds to come up.
func connect(ctx context.Context, options []kgo.Opt) (client *kgo.Client, clusterID string, err error) {
	// The worker's records replace earlier ones, so a repeat does no harm.
	client, err = kgo.NewClient(append(slices.Clip(options), kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0))...)
	if err != nil {
		return nil, "", err
	}
	ctx, cancel := context.WithTimeout(ctx, contactTimeout)
	defer cancel()
	// Even a failure that looks lasting may be that of a broker that has just died.
	const leastAttempts = 4
	for attempt := 1; ; attempt++ {
		clusterID, failure := kafka.ClusterID(ctx, client)
		if failure == nil {
			return client, clusterID, nil
		}
		if err == nil || ctx.Err() == nil {
			err = failure
		}
		if attempt >= leastAttempts && !kafka.IsUnreachable(failure) || pause(ctx, 250*time.Millisecond) != nil {
			client.Close()
			return nil, "", err
		}
	}
}

func (w *Worker) createTopics(ctx context.Context) error {
	creating, ctx := errgroup.WithContext(ctx)
	for _, s := range []storage{w.settings.configs, w.settings.offsets, w.settings.statuses} {
		creating.Go(func() error {
			topic, err := kafka.EnsureCompacted(ctx, w.client, s.topic, s.spec)
			if err == nil && s.topic == w.settings.configs.topic && topic.Partitions != 1 {
				return fmt.Errorf("config.storage.topic %s has %d partitions: it must have one, to keep changes in order", s.topic, topic.Partitions)
			}
			return err
		})
	}
	return creating.Wait()
}

func (w *Worker) followTopics() (err error) {
	w.configs = &configStore{
		topic: w.settings.configs.topic, producer: w.client, logger: w.logger, connectors: map[string]Connector{},
		onChange: w.changed.raise,
		onLevel: func(logger, level string) {
			if w.isReady() { // as in Kafka Connect, levels do not survive a restart
				_, _ = w.loggers.SetLevel(logger, level) // checked before it was written
			}
		},
	}
	w.statuses = &statusStore{topic: w.settings.statuses.topic, producer: w.client, reports: map[string]Report{}, topics: map[string]map[string]bool{}}
	if w.configs.log, err = offsets.Follow(w.clientOptions, w.configs.topic, w.configs.apply); err != nil {
		return err
	}
	if w.statuses.log, err = offsets.Follow(w.clientOptions, w.statuses.topic, offsets.OnlyNewest(w.statuses.apply)); err != nil {
		w.configs.log.Close()
	}
	return err
}

func (w *Worker) isReady() bool { return isClosed(w.ready) }

// refresh reads what other workers have written, if Kafka answers in time.
func (w *Worker) refresh(ctx context.Context, log *offsets.Log) {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	_ = log.CatchUp(ctx)
}

// unlessEnded drops an error that came of being told to stop.
func unlessEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// A signal wakes one loop, however often it is raised in between.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
