package main

import (
	"fmt"
	"log/slog"
	"maps"
	"strings"

	"github.com/spf13/cobra"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/ddl"
	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/schema"
)

func ddlCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "ddl flink|doris FILE",
		Short: "Print the statements with which Flink or Doris reads a job's topics",
		Long: `Print the Flink SQL tables, or the Doris tables and Routine Load jobs, that read a job's topics.
It reads the database's catalog and changes nothing. A comment lists any setting that the job still needs.`,
		Example: "  walfeed ddl flink job.yaml\n  walfeed ddl doris --bootstrap-servers kafka:9092 connector.json",
		Args:    cobra.ExactArgs(2),
	}
	flags, overrides := addWorkerFlags(command), addSetFlag(command)
	command.RunE = func(command *cobra.Command, arguments []string) error {
		dialect, known := ddl.Dialects[strings.ToLower(arguments[0])]
		if !known {
			return usagef("ddl takes flink or doris, not %q", arguments[0])
		}
		job, err := flags.placeJob(arguments[1], *overrides)
		if err != nil {
			return err
		}
		return printDDL(command, dialect, job)
	}
	return command
}

func printDDL(command *cobra.Command, dialect ddl.Dialect, job placedJob) error {
	prepared := job.prepare()
	if len(prepared.Problems) > 0 {
		return job.Locate(prepared.Problems)
	}
	script, err := ddl.NewScript(dialect, prepared.Job.Properties, job.settings.Properties["bootstrap.servers"])
	if err != nil {
		return prepared.Redact(job.Locate(err))
	}
	source, err := postgres.Open(command.Context(), script.Config.ReadOnly(), slog.Default())
	if err != nil {
		return prepared.Redact(err)
	}
	defer source.Close()
	captured, err := source.Tables(command.Context())
	if err != nil {
		return prepared.Redact(err)
	}
	tables := make([]*schema.Table, len(captured))
	for i := range captured {
		tables[i] = captured[i].Table
	}
	text, err := script.Text(tables)
	if err != nil {
		return usageError{err}
	}
	_, err = fmt.Fprint(command.OutOrStdout(), text)
	return err
}

// introduceDoris prints what Doris must run to load the topics of a job whose sink is Doris.
func introduceDoris(command *cobra.Command, flags *workerFlags, job placedJob) error {
	if !strings.EqualFold(strings.TrimSpace(job.Properties["sink.type"]), config.DorisSink) {
		return nil
	}
	// Whatever the user says of brokers replaces this, as it would the usual default.
	const none = "none.invalid:1"
	defaults := map[string]string{"bootstrap.servers": none}
	maps.Copy(defaults, job.Client)
	if own, err := flags.settings(defaults); err == nil && own.Properties["bootstrap.servers"] == none {
		return job.Locate(config.Problems{{Key: "sink.type", Message: "walfeed feeds Doris through Kafka: " +
			"add properties.bootstrap.servers to the sink, or pass --bootstrap-servers"}})
	}
	return printDDL(command, ddl.Dialects[config.DorisSink], job)
}
