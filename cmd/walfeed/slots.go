package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/postgres"
)

// ownedSlot is a slot with what is known of who needs it.
type ownedSlot struct {
	Name        string `json:"name"`
	Database    string `json:"database,omitempty"`
	Plugin      string `json:"plugin,omitempty"`
	State       string `json:"state"`
	RetainedWAL int64  `json:"retained_wal_bytes"`
	Owner       string `json:"owner,omitempty"`

	slot *postgres.Slot
}

// slotsRun is one use of the slots command.
type slotsRun struct {
	flags     *workerFlags
	overrides *[]string
	cluster   *client
	url, drop string
	force     bool
	// claims maps the names of slots to the connectors that are configured with them.
	claims map[string]string
}

func slotsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "slots [FILE]",
		Short: "List a server's replication slots, or drop an orphan",
		Long: `List the replication slots of the server that a job file or --url names, with the WAL that each retains.
A slot's owner is the session that uses it, else a connector in the file or on the worker at --connect.
A slot with no known owner may still belong to a stopped consumer, which loses its changes if the slot is dropped.`,
		Example: `  walfeed slots connector.json
  walfeed slots --url postgres://admin@db/shop --connect http://localhost:8083 --drop old_slot`,
		Args: cobra.MaximumNArgs(1),
	}
	s := &slotsRun{
		flags: addWorkerFlags(command), overrides: addSetFlag(command),
		cluster: &client{output: addOutput(command), flag: "--connect"}, claims: map[string]string{},
	}
	flags := command.Flags()
	flags.StringVar(&s.url, "url", "", "the server, as a postgres:// `URL`; PGPASSWORD can give its password")
	flags.StringVar(&s.cluster.url, "connect", "", "the `URL` of a worker whose connectors count as owners")
	flags.StringVar(&s.drop, "drop", "", "drop the slot of this `name`, unless it is in use or has an owner")
	flags.BoolVar(&s.force, "force", false, "drop it even if it has an owner")
	command.RunE = func(command *cobra.Command, arguments []string) error { return s.run(command.Context(), arguments) }
	return command
}

func (s *slotsRun) run(ctx context.Context, arguments []string) error {
	conn, err := s.dial(ctx, arguments)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if err := s.askCluster(ctx); err != nil {
		return err
	}
	slots, err := postgres.ListSlots(ctx, conn)
	if err != nil {
		return err
	}
	owned := []ownedSlot{}
	for _, slot := range slots {
		owned = append(owned, s.describe(slot))
	}
	if s.drop != "" {
		return s.dropOrphan(ctx, conn, owned)
	}
	return s.cluster.show(owned, func() { printSlots(s.cluster.output, owned) })
}

func (s *slotsRun) dial(ctx context.Context, arguments []string) (*pgx.Conn, error) {
	switch {
	case len(arguments) == 0 && s.url != "":
		settings, err := pgx.ParseConfig(s.url)
		if err != nil {
			// The parser's message could repeat a password.
			return nil, usagef("--url must be an address such as postgres://user@host:5432/database")
		}
		return pgx.ConnectConfig(ctx, settings)
	case len(arguments) == 0 || s.url != "":
		return nil, usagef("name the server with either a job file or --url")
	}
	job, err := s.flags.placeJob(arguments[0], *s.overrides)
	if err != nil {
		return nil, err
	}
	prepared := job.prepare()
	parsed, err := config.Parse(prepared.Job.Properties)
	if err != nil {
		return nil, prepared.Redact(job.Locate(err))
	}
	s.claims[parsed.Capture.Slot] = prepared.Job.Name
	conn, err := postgres.Dial(ctx, parsed.ReadOnly())
	if err != nil {
		return nil, prepared.Redact(err)
	}
	return conn, nil
}

// askCluster goes by a slot's name alone. A worker may know the server under
// another address, and one owner too many does no harm.
func (s *slotsRun) askCluster(ctx context.Context) error {
	if s.cluster.url == "" {
		return nil
	}
	configs, err := s.cluster.configs(ctx)
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		if config.IsConnectorClass(configs[name]["connector.class"]) {
			s.claims[config.SlotName(configs[name])] = name
		}
	}
	return err
}

func (s *slotsRun) describe(slot *postgres.Slot) ownedSlot {
	owned := ownedSlot{Name: slot.Name, Database: slot.Database, Plugin: slot.Plugin, State: "idle", RetainedWAL: slot.RetainedWAL(), slot: slot}
	switch {
	case slot.Holder != nil:
		owned.State, owned.Owner = "active", slot.Holder.String()
	case slot.Plugin == "":
		owned.Owner = "a standby or a backup"
	case slot.Synced:
		owned.Owner = "the primary's slot of that name"
	case s.claims[slot.Name] != "":
		owned.Owner = "connector " + s.claims[slot.Name]
	}
	if slot.Invalid != "" {
		owned.State = "invalid"
	}
	return owned
}

func (s *slotsRun) dropOrphan(ctx context.Context, conn *pgx.Conn, slots []ownedSlot) error {
	at := slices.IndexFunc(slots, func(slot ownedSlot) bool { return slot.Name == s.drop })
	switch {
	case at < 0:
		return fmt.Errorf("there is no slot %q: leave out --drop to list them", s.drop)
	case slots[at].slot.Holder != nil:
		return fmt.Errorf("slot %s is in use by %s: stop that first", s.drop, printable(slots[at].Owner))
	case slots[at].Owner != "" && !s.force:
		return fmt.Errorf("slot %s belongs to %s, which would lose its changes: add --force to drop it anyway", s.drop, printable(slots[at].Owner))
	}
	if err := postgres.DropSlot(ctx, conn, slots[at].slot); err != nil {
		return err
	}
	return s.cluster.show(slots[at], func() {
		s.cluster.printf("Dropped slot %s, which retained %s of WAL.\n", s.drop, megabytes(slots[at].RetainedWAL))
	})
}

func printSlots(out *output, slots []ownedSlot) {
	rows := [][]string{{"SLOT", "DATABASE", "PLUGIN", "STATE", "RETAINED WAL", "OWNER"}}
	for _, slot := range slots {
		rows = append(rows, []string{
			slot.Name, cmp.Or(slot.Database, "-"), cmp.Or(slot.Plugin, "physical"), slot.State, megabytes(slot.RetainedWAL), cmp.Or(slot.Owner, "none known"),
		})
	}
	out.table(rows)
}

func megabytes(bytes int64) string { return fmt.Sprintf("%.1f MB", float64(bytes)/1e6) }
