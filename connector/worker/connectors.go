package worker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/internal/panics"
)

const (
	// maxNameBytes leaves room for the name in a transactional id and a client id.
	maxNameBytes = 1024
	// settleTimeout bounds the wait for a task to stop, after the request has taken effect.
	settleTimeout = 15 * time.Second
)

// Change is a request to create a connector or to alter its configuration.
type Change struct {
	Name string
	// Config replaces the stored one. A secret given as Mask keeps its stored value.
	Config map[string]string
	// Patch makes Config add to the stored one, from which Remove is taken.
	Patch  bool
	Remove []string
	// Trusted callers may read secrets, so a patch may take them to another host.
	Trusted bool
	// MustCreate refuses a name that is taken. Initial is the state of a new connector.
	MustCreate bool
	Initial    State
}

// Validate returns what is wrong with a configuration, checking the source too.
// If its name is that of a stored connector, masks stand for the stored secrets.
func (w *Worker) Validate(ctx context.Context, properties map[string]string) config.Problems {
	prepared, err := w.Prepare(properties)
	if err != nil {
		return config.Problems{{Key: "name", Message: err.Error()}}
	}
	problems := withoutSalts(prepared.Validate(ctx, w.plugin))
	if name := properties["name"]; name != "" {
		problems = append(problems, w.rivals(name, properties)...)
	}
	return problems
}

func withoutSalts(problems config.Problems) config.Problems {
	for i := range problems {
		problems[i].Key = hideSaltOfKey(problems[i].Key)
	}
	return problems
}

// rivals refuses a new claim on what another connector has, in whatever state.
func (w *Worker) rivals(name string, properties map[string]string) config.Problems {
	claimOf := func(properties map[string]string) (key, what string) {
		// A stored configuration that makes the plugin panic fails its own task, and must not block other connectors.
		_ = panics.Catch(func() error {
			key, what = w.plugin.Claim(w.settings.providers.resolve(properties).properties)
			return nil
		})
		return key, what
	}
	key, what := claimOf(properties)
	if what == "" {
		return nil
	}
	var problems config.Problems
	for _, other := range w.configs.list() {
		if _, held := claimOf(other.Config); held != what {
			continue
		}
		if other.Name == name {
			return nil
		}
		problems = config.Problems{{Key: key, Message: fmt.Sprintf("connector %s has the same %s on the same server: give each connector its own, or delete that one", other.Name, key)}}
	}
	return problems
}

// Prepare is Settings.Prepare for a submitted configuration, in which masks
// stand for the secrets of the stored connector of the same name.
func (w *Worker) Prepare(properties map[string]string) (*Prepared, error) {
	stored, _ := w.configs.get(properties["name"])
	properties, err := unmask(properties, stored.Config)
	if err != nil {
		return nil, err
	}
	return w.settings.Prepare(properties["name"], properties), nil
}

// Put validates and stores a configuration, and reports whether the connector is new.
func (w *Worker) Put(ctx context.Context, change Change) (connector Connector, created bool, err error) {
	if change.Name == "" || len(change.Name) > maxNameBytes || strings.ContainsFunc(change.Name, unicode.IsControl) {
		return connector, false, invalidConfig(config.Problems{{Key: "name", Message: fmt.Sprintf("must have 1 to %d bytes and no control characters", maxNameBytes)}})
	}
	// Validation can wait for a database, so it holds up no other request: it
	// is repeated in the rare case that the connector changes meanwhile.
	for validated := map[string]string(nil); ; {
		stale := false
		err = w.lead(ctx, func(current assignment) (records []*kgo.Record, err error) {
			stored, exists := w.configs.get(change.Name)
			if connector, err = change.apply(stored, exists); err != nil {
				return nil, err
			}
			if created, stale = !exists, !maps.Equal(connector.Config, validated); stale {
				return nil, nil
			}
			if problems := w.rivals(change.Name, connector.Config); len(problems) > 0 {
				return nil, invalidConfig(problems)
			}
			if created {
				records = append(records, targetRecord(connector))
			}
			records = append(records, connectorRecord(connector, current.chooseOwner(change.Name, w.configs.list())))
			return append(records, taskRecords(connector)...), nil
		})
		if err != nil || !stale {
			return connector, created, err
		}
		if problems := w.settings.Prepare(change.Name, connector.Config).Validate(ctx, w.plugin); len(problems) > 0 {
			return connector, false, invalidConfig(withoutSalts(problems))
		}
		validated = connector.Config
	}
}

func (c Change) apply(stored Connector, exists bool) (Connector, error) {
	switch {
	case exists && c.MustCreate:
		return stored, refuse(ErrConflict, "Connector %s already exists", c.Name)
	case !exists && c.Patch:
		return stored, unknownConnector(c.Name)
	case !exists:
		stored = Connector{Name: c.Name, Target: c.Initial}
	}
	wanted := merged(c.Config)
	if c.Patch {
		wanted = c.patch(stored.Config)
	}
	wanted["name"] = c.Name
	var err error
	if stored.Config, err = unmask(wanted, stored.Config); err != nil {
		return stored, err
	}
	return stored, CheckClass(stored.Config)
}

func (c Change) patch(stored map[string]string) map[string]string {
	base := merged(stored)
	if !c.Trusted {
		base = Masked(stored)
	}
	// A patch may name a hash rule with its salt or with the mask.
	for key, shown := range maskedKeys(stored) {
		if c.names(key) || c.names(shown) {
			delete(base, key)
			delete(base, shown)
		}
	}
	wanted := merged(base, c.Config)
	for _, key := range c.Remove {
		delete(wanted, key)
	}
	return wanted
}

func (c Change) names(key string) bool {
	_, sets := c.Config[key]
	return sets || slices.Contains(c.Remove, key)
}

// CheckClass refuses a configuration for any class but the one that walfeed runs.
func CheckClass(properties map[string]string) error {
	class := strings.TrimSpace(properties["connector.class"])
	if class == "" {
		return refuse(ErrInvalid, "Connector config contains no connector type: set connector.class to %s", config.ConnectorClass)
	}
	if !config.IsConnectorClass(class) {
		return refuse(ErrInvalid, "Failed to find any class that implements Connector and which name matches %s: walfeed runs only %s", class, config.ConnectorClass)
	}
	return nil
}

func invalidConfig(problems config.Problems) error {
	return refuse(ErrInvalid, "Connector configuration is invalid and contains the following %d error(s):\n%v\n"+
		"You can also find the above list of errors at the endpoint `/connector-plugins/{connectorType}/config/validate`", len(problems), problems)
}

// Delete removes a connector and its status. Its offset stays.
func (w *Worker) Delete(ctx context.Context, name string) error {
	err := w.alter(ctx, name, func(Connector) []*kgo.Record {
		return []*kgo.Record{tombstone(connectorPrefix + name), tombstone(targetStatePrefix + name)}
	})
	if err != nil {
		return err
	}
	return w.statuses.write(ctx, append(w.statuses.changes(name, Status{}, 0), w.statuses.topicTombstones(name)...))
}

// SetTarget asks for a connector to be Running, Paused or Stopped.
func (w *Worker) SetTarget(ctx context.Context, name string, target State) error {
	return w.alter(ctx, name, func(c Connector) []*kgo.Record {
		changesTasks := !c.Foreign() && (c.Target == Stopped) != (target == Stopped)
		if c.Target = target; changesTasks {
			return append(taskRecords(c), targetRecord(c))
		}
		return []*kgo.Record{targetRecord(c)}
	})
}

// Restart restarts a connector's task if it has failed, or else if force is set.
func (w *Worker) Restart(ctx context.Context, name string, force bool) error {
	return w.alter(ctx, name, func(Connector) []*kgo.Record {
		return []*kgo.Record{jsonRecord(restartPrefix+name, configValue{IncludeTasks: new(true), OnlyFailed: new(!force)})}
	})
}

// ResetTopics forgets which topics a connector has written to.
func (w *Worker) ResetTopics(ctx context.Context, name string) error {
	if !w.settings.tracksTopics || !w.settings.allowsTopicReset {
		return refuse(ErrForbidden, "Topic tracking or its reset is disabled.")
	}
	if err := w.statuses.log.CatchUp(ctx); err != nil {
		return err
	}
	if r := w.activeRunners()[name]; r != nil {
		r.newTopics(w.statuses, name) // or those just published would be published again
	}
	return w.statuses.write(ctx, w.statuses.topicTombstones(name))
}

// SetClusterLevel sets a log level on every worker of the group.
func (w *Worker) SetClusterLevel(ctx context.Context, logger, level string) error {
	if _, err := parseLevel(level); err != nil {
		return err
	}
	return w.configs.write(ctx, jsonRecord(loggerPrefix+logger, configValue{Level: level}))
}

// alter writes records about a connector that exists, and waits for the task
// that they end if it runs here.
func (w *Worker) alter(ctx context.Context, name string, records func(Connector) []*kgo.Record) error {
	err := w.lead(ctx, func(assignment) ([]*kgo.Record, error) {
		connector, exists := w.configs.get(name)
		if !exists {
			return nil, unknownConnector(name)
		}
		return records(connector), nil
	})
	if err != nil {
		return err
	}
	w.mu.Lock()
	var settled <-chan struct{}
	if r := w.runners[name]; r != nil {
		if settled = r.begun; r.retired {
			settled = r.done
		}
	}
	w.mu.Unlock()
	if settled != nil {
		select {
		case <-settled:
		case <-time.After(settleTimeout):
		case <-ctx.Done():
		}
	}
	return nil
}

// lead lets decide look at the whole config topic and add to it, alone in the
// group. It fails unless this worker is the leader.
func (w *Worker) lead(ctx context.Context, decide func(assignment) ([]*kgo.Record, error)) error {
	select {
	case w.writing <- struct{}{}:
		defer func() { <-w.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	current := w.currentAssignment()
	if current.Leader != w.self.ID {
		return errRebalancing
	}
	if err := w.heartbeat(ctx, current); err != nil {
		return err
	}
	if err := w.configs.log.CatchUp(ctx); err != nil {
		return err
	}
	records, err := decide(current)
	if err != nil || len(records) == 0 {
		return err
	}
	if err := w.configs.write(ctx, records...); err != nil {
		return err
	}
	w.reconcile()
	return nil
}
