package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/plugin"
	"github.com/walfeed/walfeed/connector/verify"
	"github.com/walfeed/walfeed/connector/worker"
	"github.com/walfeed/walfeed/schema/java"
)

func verifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify FILE",
		Short: "Check that a connector's topics still equal its tables",
		Long: `Replay a connector's topics and compare them with its tables at one position, while writes go on.
The topics may be walfeed's or Debezium's. The exit code is 3 if keys are missing, extra or differing, or lack a value that was unavailable.`,
		Example: `  walfeed verify -b localhost:9092 connector.json
  walfeed verify --worker worker.properties --tables public.orders --json connector.json`,
		Args: cobra.ExactArgs(1),
	}
	out, workerFlags, flags := addOutput(command), addWorkerFlags(command), command.Flags()
	options := verify.Options{}
	overrides := addSetFlag(command)
	tables := flags.String("tables", "", "compare only these, as `schema.table` patterns with commas between")
	limit := flags.Uint16("list", 10, "list this many keys for each kind of difference")
	flags.DurationVar(&options.Wait, "wait", 90*time.Second, "how long the connector may take to catch up before differences count, and a table may stay locked")
	command.RunE = func(command *cobra.Command, arguments []string) error {
		job, err := workerFlags.placeJob(arguments[0], *overrides)
		if err != nil {
			return err
		}
		if options.Tables, err = java.CompilePatterns(*tables); err != nil {
			return usagef("--tables: %w", err)
		}
		prepared := job.prepare()
		if len(prepared.Problems) > 0 {
			return job.Locate(prepared.Problems)
		}
		options.Client, options.ListLimit, options.Logger = job.settings.Client, int(*limit), slog.Default()
		report, err := verifyJob(command.Context(), options, prepared.Job)
		if err != nil {
			return job.Locate(err)
		}
		if err := out.show(report, func() { printReport(out, report) }); err != nil || report.Equal() {
			return err
		}
		return negativeError{errors.New("the topics differ from the tables")}
	}
	return command
}

func verifyJob(ctx context.Context, options verify.Options, job worker.Job) (report *verify.Report, err error) {
	if _, err := config.Parse(job.Properties); err != nil {
		return nil, err
	}
	if err := reachKafka(ctx, options.Client, ""); err != nil {
		return nil, err
	}
	// The offset only tells whether records kept Debezium's shape, and a reader of topics may have no right to it.
	stored, _ := worker.OwnOffset(ctx, options.Client, plugin.Postgres{}, job)
	if options.Config, _, err = plugin.ParseAt(job.Properties, stored); err != nil {
		return nil, err
	}
	if report, err = verify.Run(ctx, options); !errors.Is(err, verify.ErrByDebezium) {
		return report, err
	}
	slog.Info("Debezium wrote some of these events, so those are held to its defaults; --set defaults=walfeed overrides that")
	job.Properties["defaults"] = "debezium"
	if options.Debezium, err = config.Parse(job.Properties); err != nil {
		return nil, err
	}
	return verify.Run(ctx, options)
}

func printReport(out *output, report *verify.Report) {
	rows := [][]string{{"TOPIC", "ROWS", "RECORDS", "MISSING", "EXTRA", "DIFFERING", "UNAVAILABLE"}}
	for _, t := range report.Topics {
		counts := fmt.Sprintln(t.Rows, t.Records, t.Missing.Count, t.Extra.Count, t.Differing.Count, t.Unavailable.Count)
		rows = append(rows, append([]string{t.Name}, strings.Fields(counts)...))
	}
	out.table(rows)
	for _, topic := range report.Topics {
		if !topic.Equal() {
			out.printf("\n%s\n", topic.Name)
		}
		printDifferences(out, "missing", topic.Missing)
		printDifferences(out, "extra", topic.Extra)
		printDifferences(out, "differing", topic.Differing)
		printDifferences(out, "unavailable", topic.Unavailable)
	}
	if len(report.Skipped) > 0 {
		out.printf("\nNot compared, for want of a key: %s\n", printable(strings.Join(report.Skipped, ", ")))
	}
	if len(report.LeftOut) > 0 {
		out.printf("\nNot compared, because the connector leaves them out (walfeed check says why): %s\n", printable(strings.Join(report.LeftOut, ", ")))
	}
	switch {
	case report.Equal():
		out.printf("\nThe topics equal the tables at %s.\n", report.Position)
	case report.Behind:
		out.printf("\nThe connector has not confirmed %s, so some of this may be lag. Check that it runs, or raise --wait.\n", report.Position)
	}
}

func printDifferences(out *output, kind string, differences verify.Differences) {
	for _, difference := range differences.Keys {
		out.printf("  %s\n", printable(strings.TrimSpace(fmt.Sprintf("%-9s %s %s", kind, difference.Key, strings.Join(difference.Columns, ", ")))))
	}
	if more := differences.Count - int64(len(differences.Keys)); more > 0 {
		out.printf("  %-9s and %d more\n", kind, more)
	}
}
