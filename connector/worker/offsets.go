package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/connector/kafka"
	"github.com/walfeed/walfeed/offsets"
)

// Offset is a source partition and the position stored for it.
type Offset struct {
	Partition json.RawMessage `json:"partition"`
	// Offset is null in a request to remove it.
	Offset json.RawMessage `json:"offset"`
}

// Offsets returns the offset that a connector would start from. If it has none,
// it reads the whole topic for any others under its name.
func (w *Worker) Offsets(ctx context.Context, connector Connector) ([]Offset, error) {
	job := w.settings.Prepare(connector.Name, connector.Config).Job
	// The full read reports any failure.
	if own, _ := OwnOffset(ctx, w.clientOptions, w.plugin, job); own != nil {
		return own, nil
	}
	stored, err := w.storedOffsets(ctx, job)
	found := []Offset{}
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		found = append(found, stored[key])
	}
	return found, err
}

// OwnOffset returns the one offset that a job would start from, or none. It creates no topic.
func OwnOffset(ctx context.Context, client []kgo.Opt, plugin Plugin, job Job) ([]Offset, error) {
	key, err := plugin.OffsetKey(job.Name, job.Properties)
	if err != nil {
		return nil, nil // A job with a bad configuration starts from nowhere.
	}
	value, err := offsets.Latest(ctx, client, job.OffsetsTopic, key)
	if offset, ok := offsetOf(job.Name, key, value); ok {
		return []Offset{offset}, nil
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil, nil
	}
	return nil, err
}

// offsetOf reads a record of the offsets topic, if it is the named connector's.
func offsetOf(connector string, key, value []byte) (offset Offset, ok bool) {
	var name string
	err := json.Unmarshal(key, &[]any{&name, &offset.Partition})
	offset.Offset = value
	return offset, err == nil && name == connector && json.Valid(value)
}

// offsetTopics ends with the topic that the job's task uses.
func (s *Settings) offsetTopics(job Job) []string {
	return slices.Compact([]string{s.offsets.topic, job.OffsetsTopic})
}

func (w *Worker) storedOffsets(ctx context.Context, job Job) (map[string]Offset, error) {
	stored := map[string]Offset{}
	for _, topic := range w.settings.offsetTopics(job) {
		if _, err := kafka.EnsureCompacted(ctx, w.client, topic, w.settings.offsets.spec); err != nil {
			return nil, err
		}
		values, err := offsets.Read(ctx, w.clientOptions, topic)
		if err != nil {
			return nil, err
		}
		for key, value := range values {
			if offset, ok := offsetOf(job.Name, []byte(key), value); ok {
				stored[key] = offset
			}
		}
	}
	return stored, nil
}

// AlterOffsets overwrites or removes the offset of a stopped connector.
func (w *Worker) AlterOffsets(ctx context.Context, name string, changes []Offset) error {
	return w.rewriteOffsets(ctx, name, func(job Job) (map[string][]byte, error) {
		own, err := w.plugin.OffsetKey(name, job.Properties)
		if err != nil {
			return nil, err
		}
		values := map[string][]byte{}
		for _, change := range changes {
			var partition map[string]string
			if json.Unmarshal(change.Partition, &partition) != nil || len(partition) != 1 || partition["server"] == "" {
				return nil, refuse(ErrInvalid, `a partition must look like {"server": "<topic.prefix>"}`)
			}
			key := offsets.Key(name, partition["server"])
			if len(change.Offset) == 0 || string(change.Offset) == "null" {
				values[string(key)] = nil
				continue
			}
			if !bytes.Equal(key, own) {
				return nil, refuse(ErrInvalid, "the connector would never read this offset: the partition's server must be its topic.prefix")
			}
			if err := w.plugin.CheckOffset(change.Offset); err != nil {
				return nil, refuse(ErrInvalid, "the connector could not start from this offset: %v", err)
			}
			var compact bytes.Buffer
			if err := json.Compact(&compact, change.Offset); err != nil {
				return nil, err
			}
			values[string(key)] = compact.Bytes()
		}
		return values, nil
	})
}

// ResetOffsets removes every offset of a stopped connector.
func (w *Worker) ResetOffsets(ctx context.Context, name string) error {
	return w.rewriteOffsets(ctx, name, func(job Job) (map[string][]byte, error) {
		stored, err := w.storedOffsets(ctx, job)
		values := map[string][]byte{}
		for key := range stored {
			values[key] = nil
		}
		return values, err
	})
}

// rewriteOffsets works as the leader, so that nobody resumes the connector meanwhile.
func (w *Worker) rewriteOffsets(ctx context.Context, name string, values func(Job) (map[string][]byte, error)) error {
	return w.lead(ctx, func(assignment) ([]*kgo.Record, error) {
		connector, exists := w.configs.get(name)
		switch {
		case !exists:
			return nil, unknownConnector(name)
		case connector.Foreign():
			return nil, refuse(ErrInvalid, "%s", foreignNotice(connector))
		case connector.Target != Stopped:
			return nil, refuse(ErrInvalid, "Connectors must be in the STOPPED state before their offsets can be modified. "+
				"This can be done for the specified connector by issuing a 'PUT' request to the '/connectors/%s/stop' endpoint", name)
		}
		// A task stores its offset once more as it stops.
		for w.Status(connector).Connector.State != Stopped {
			if pause(ctx, 20*time.Millisecond) != nil {
				return nil, refuse(ErrConflict, "Connector %s has not finished stopping", name)
			}
		}
		job := w.settings.Prepare(name, connector.Config).Job
		if err := w.fence(ctx, job); err != nil {
			return nil, err
		}
		changes, err := values(job)
		if err != nil {
			return nil, err
		}
		return nil, w.writeOffsets(ctx, job, changes)
	})
}

// fence ends any transaction of a task that did not stop cleanly.
func (w *Worker) fence(ctx context.Context, job Job) error {
	if job.TransactionalID == "" {
		return nil
	}
	client, err := kgo.NewClient(append(slices.Clip(w.clientOptions), kgo.TransactionalID(job.TransactionalID))...)
	if err != nil {
		return err
	}
	defer client.Close()
	if _, _, err := client.ProducerID(ctx); err != nil {
		return fmt.Errorf("fencing transactional id %s: %w", job.TransactionalID, err)
	}
	return nil
}

func (w *Worker) writeOffsets(ctx context.Context, job Job, values map[string][]byte) error {
	for _, topic := range w.settings.offsetTopics(job) {
		if _, err := kafka.EnsureCompacted(ctx, w.client, topic, w.settings.offsets.spec); err != nil {
			return err
		}
		for key, value := range values {
			if err := offsets.Write(ctx, w.clientOptions, topic, []byte(key), value); err != nil {
				return err
			}
		}
	}
	return nil
}

// seedOwnOffsets creates a connector's own offsets topic. As in Kafka Connect,
// the connector carries on from the worker's topic until its own has an offset.
func (s *Settings) seedOwnOffsets(ctx context.Context, client *kgo.Client, job Job, key []byte) error {
	if _, err := kafka.EnsureCompacted(ctx, client, job.OffsetsTopic, s.offsets.spec); err != nil {
		return err
	}
	inherited, err := offsets.Latest(ctx, s.Client, s.offsets.topic, key)
	if err != nil || inherited == nil {
		return err
	}
	if own, err := offsets.Latest(ctx, s.Client, job.OffsetsTopic, key); err != nil || own != nil {
		return err
	}
	return offsets.Write(ctx, s.Client, job.OffsetsTopic, key, inherited)
}
