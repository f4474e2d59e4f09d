package main

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/walfeed/walfeed/connector"
)

func connectorsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "connectors",
		Aliases: []string{"connector"},
		Short:   "Manage a worker's connectors",
		Long:    "Manage a worker's connectors through its REST API. WALFEED_USER and WALFEED_PASSWORD give the password, if it wants one.",
		Example: `  walfeed connectors apply connector.json
  walfeed connectors list --url http://connect:8083`,
		Args: cobra.NoArgs,
	}
	c := addClient(command)
	command.RunE = c.list
	command.AddCommand(
		&cobra.Command{Use: "list", Short: "List the connectors and their states", Example: "  walfeed connectors list --json", Args: cobra.NoArgs, RunE: c.list},
		c.applyCommand(),
		c.named("status", "Show a connector's state; the exit code is 3 if it has failed", func(ctx context.Context, name string) error {
			return c.showStatus(ctx, name)
		}),
		c.named("pause", "Pause a connector", c.change(http.MethodPut, "/pause", "PAUSED")),
		c.named("stop", "Stop a connector, so that its offset can be changed", c.change(http.MethodPut, "/stop", "STOPPED")),
		c.named("resume", "Resume a paused or stopped connector", c.change(http.MethodPut, "/resume", "RUNNING")),
		c.named("restart", "Restart a connector and its task", c.change(http.MethodPost, "/restart?includeTasks=true", "RUNNING", "PAUSED", "STOPPED")),
		c.named("delete", "Delete a connector; its offset and its slot stay", c.remove),
		c.offsetsCommand(),
		c.snapshotCommand(),
	)
	return command
}

// named makes a command that takes one connector's name.
func (c *client) named(verb, short string, run func(ctx context.Context, name string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short, Example: "  walfeed connectors " + verb + " shop",
		Args: cobra.ExactArgs(1), ValidArgsFunction: c.completeName,
		RunE: func(command *cobra.Command, arguments []string) error { return run(command.Context(), arguments[0]) },
	}
}

func (c *client) completeName(command *cobra.Command, arguments []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), 2*time.Second)
	defer cancel()
	if len(arguments) == 0 {
		_ = c.call(ctx, http.MethodGet, "/connectors", nil, &names) // without a worker there is nothing to offer
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// connectorStatus joins the states of a connector and its task.
type connectorStatus struct {
	Name    string `json:"name"`
	State   string `json:"state"`
	Worker  string `json:"worker"`
	Message string `json:"message,omitempty"`
}

type statusReply struct {
	Name      string       `json:"name"`
	Connector stateReply   `json:"connector"`
	Tasks     []stateReply `json:"tasks"`
}

type stateReply struct {
	State    string `json:"state"`
	WorkerID string `json:"worker_id"`
	Trace    string `json:"trace"`
}

func (r statusReply) overall() connectorStatus {
	state := r.Connector
	if len(r.Tasks) > 0 && state.State != "FAILED" {
		state = r.Tasks[0]
	}
	return connectorStatus{r.Name, state.State, state.WorkerID, state.Trace}
}

func (c *client) list(command *cobra.Command, _ []string) error {
	var all map[string]struct {
		Status statusReply `json:"status"`
	}
	if err := c.call(command.Context(), http.MethodGet, "/connectors?expand=status", nil, &all); err != nil {
		return err
	}
	statuses, rows := []connectorStatus{}, [][]string{{"NAME", "STATE", "WORKER", "MESSAGE"}}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		status := all[name].Status.overall()
		firstLine, _, _ := strings.Cut(status.Message, "\n")
		statuses, rows = append(statuses, status), append(rows, []string{name, status.State, status.Worker, firstLine})
	}
	return c.show(statuses, func() { c.table(rows) })
}

// showStatus first gives the connector a while to reach one of the wanted states, if any are given.
func (c *client) showStatus(ctx context.Context, name string, wanted ...string) error {
	var status connectorStatus
	reached, deadline := false, time.Now().Add(30*time.Second)
	toRun := slices.Contains(wanted, "RUNNING")
	err := poll(ctx, func() (bool, error) {
		// A slow start shows as RUNNING too, and may yet fail. The status is read last, so that it is the outcome.
		starting := toRun && c.isStarting(ctx, name)
		var reply statusReply
		err := c.call(ctx, http.MethodGet, connectorPath(name)+"/status", nil, &reply)
		status = reply.overall()
		reached = len(wanted) == 0 || slices.Contains(wanted, status.State)
		return reached && !starting || status.State == "FAILED" && toRun || time.Now().After(deadline), err
	})
	if err != nil {
		return err
	}
	err = c.show(status, func() {
		c.printf("%s is %s on %s\n", printable(name), status.State, status.Worker)
		for line := range strings.Lines(status.Message) {
			c.printf("  %s\n", printable(strings.TrimRight(line, "\n")))
		}
	})
	if err == nil && (status.State == "FAILED" || !reached) {
		return negativeError{fmt.Errorf("connector %s is %s", name, status.State)}
	}
	return err
}

// isStarting is false where that cannot be told, as on a worker of Kafka Connect.
func (c *client) isStarting(ctx context.Context, name string) bool {
	var activity connector.Status
	return c.call(ctx, http.MethodGet, connectorPath(name)+"/activity", nil, &activity) == nil && activity.Phase == connector.Starting
}

func (c *client) change(method, path string, wanted ...string) func(context.Context, string) error {
	return func(ctx context.Context, name string) error {
		if err := c.call(ctx, method, connectorPath(name)+path, nil, nil); err != nil {
			return err
		}
		return c.showStatus(ctx, name, wanted...)
	}
}

func (c *client) remove(ctx context.Context, name string) error {
	if err := c.call(ctx, http.MethodDelete, connectorPath(name), nil, nil); err != nil {
		return err
	}
	return c.show(connectorStatus{Name: name, State: "DELETED"}, func() {
		c.printf("%s is deleted. Unless it had slot.drop.on.stop, its slot keeps WAL until you drop it with pg_drop_replication_slot.\n", printable(name))
	})
}

func (c *client) applyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "apply FILE",
		Short: "Create or update the connector of a file, and wait until it runs",
		Example: `  walfeed connectors apply connector.json
  walfeed connectors apply --set name=staging --set database.hostname=db2 connector.properties`,
		Args: cobra.ExactArgs(1),
	}
	overrides := addSetFlag(command)
	command.RunE = func(command *cobra.Command, arguments []string) error {
		job, err := readJob(arguments[0], *overrides)
		if err != nil {
			return err
		}
		if len(job.Client) > 0 {
			slog.Warn("the file's Kafka settings are not used: the worker writes to its own brokers")
		}
		name := strings.TrimSpace(job.Properties["name"])
		if err := c.call(command.Context(), http.MethodPut, connectorPath(name)+"/config", job.Properties, nil); err != nil {
			return err
		}
		return c.showStatus(command.Context(), name, "RUNNING", "PAUSED", "STOPPED")
	}
	return command
}
