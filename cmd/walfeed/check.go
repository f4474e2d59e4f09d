package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/plugin"
	"github.com/walfeed/walfeed/connector/rest"
	"github.com/walfeed/walfeed/connector/worker"
)

// The verdicts of a check.
const (
	wouldRun    = "would run"
	wouldNotRun = "would not run"
	untouched   = "would be left untouched"
)

// checked is the outcome for one connector.
type checked struct {
	Name    string `json:"name"`
	Verdict string `json:"verdict"`
	plugin.Forecast
}

func newChecked(name string, forecast plugin.Forecast) checked {
	if len(forecast.Problems) > 0 {
		return checked{name, wouldNotRun, forecast}
	}
	return checked{name, wouldRun, forecast}
}

func checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check FILE | --connect URL",
		Short: "Say whether connectors would run, and how to fix what is in the way",
		Long: `Check a job file, or every connector of a live Kafka Connect cluster, against its database. It changes nothing.
It lists all problems at once with their fixes, where the connector would start, and what would differ from Debezium.
With --sql it prints only a script that lets the connector capture the tables that are left out.
The exit code is 3 if a connector would not run.`,
		Example: `  walfeed check --bootstrap-servers localhost:9092 connector.json
  walfeed check --sql connector.json > mend.sql
  walfeed check --connect http://connect:8083 --worker worker.properties`,
		Args: cobra.MaximumNArgs(1),
	}
	flags, overrides := addWorkerFlags(command), addSetFlag(command)
	cluster := &client{output: addOutput(command), flag: "--connect"}
	command.Flags().StringVar(&cluster.url, "connect", "", "the `URL` of a Kafka Connect worker; WALFEED_USER and WALFEED_PASSWORD give its password")
	onlySQL := command.Flags().Bool("sql", false, "print only the SQL that mends the job file's tables; problems go to standard error")
	command.RunE = func(command *cobra.Command, arguments []string) (err error) {
		var results []checked
		switch {
		case *onlySQL && (cluster.url != "" || cluster.json):
			err = usagef("--sql prints a script for one database: give it a job file, without --connect or --json")
		case len(arguments) == 1 && cluster.url == "":
			results, err = checkFile(command.Context(), flags, arguments[0], *overrides)
		case len(arguments) == 0 && cluster.url != "" && len(*overrides) == 0:
			results, err = checkCluster(command.Context(), flags, cluster)
		default:
			err = usagef("give either a job file, with any --set, or --connect URL")
		}
		if err != nil {
			return err
		}
		if *onlySQL {
			printScript(command, results[0])
		} else if err := cluster.show(results, func() { printChecks(cluster.output, results) }); err != nil {
			return err
		}
		if slices.ContainsFunc(results, func(c checked) bool { return c.Verdict == wouldNotRun }) {
			return negativeError{errors.New("the check found problems")}
		}
		return nil
	}
	return command
}

func checkFile(ctx context.Context, flags *workerFlags, path string, overrides []string) ([]checked, error) {
	job, err := flags.placeJob(path, overrides)
	if err != nil {
		return nil, err
	}
	prepared := job.prepare()
	var stored []worker.Offset
	unreachable := reachKafka(ctx, job.settings.Client, "")
	if unreachable == nil {
		stored, unreachable = worker.OwnOffset(ctx, job.settings.Client, plugin.Postgres{}, prepared.Job)
	}
	forecast := plugin.Predict(ctx, prepared, stored, job.Locate)
	if unreachable != nil {
		forecast.Start, forecast.Problems = "", append(forecast.Problems, unreachable.Error())
	} else {
		checkProducer(ctx, prepared, &forecast)
	}
	return []checked{newChecked(prepared.Job.Name, forecast)}, nil
}

func checkProducer(ctx context.Context, prepared *worker.Prepared, forecast *plugin.Forecast) {
	if len(prepared.Problems) > 0 {
		return
	}
	if err := reachKafka(ctx, prepared.Job.Client, prepared.Job.TransactionalID); err != nil {
		forecast.Problems = append(forecast.Problems, prepared.Redact(err).Error())
	}
}

func checkCluster(ctx context.Context, flags *workerFlags, cluster *client) ([]checked, error) {
	settings, _, err := flags.load(nil)
	if err != nil {
		return nil, err
	}
	if _, err := rest.ParseSettings(settings.Properties); err != nil {
		return nil, err
	}
	configs, err := cluster.configs(ctx)
	if err != nil {
		return nil, err
	}
	results := []checked{}
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		if !config.IsConnectorClass(configs[name]["connector.class"]) {
			results = append(results, checked{Name: name, Verdict: untouched})
			continue
		}
		var reply struct{ Offsets []worker.Offset }
		unread := cluster.call(ctx, http.MethodGet, connectorPath(name)+"/offsets", nil, &reply)
		prepared := settings.Prepare(name, configs[name])
		forecast := plugin.Predict(ctx, prepared, reply.Offsets, func(err error) error { return err })
		if flags.file == "" {
			forecast.Warnings = append(forecast.Warnings, "access to Kafka and the worker's converters were not checked: add --worker with the cluster's properties")
		} else {
			checkProducer(ctx, prepared, &forecast)
		}
		if unread != nil {
			// Kafka Connect shows offsets since 3.5.
			forecast.Start, forecast.Differences = "", nil
			forecast.Warnings = append(forecast.Warnings, fmt.Sprintf("where it would start is unknown, because its offset could not be read: %v", unread))
		}
		if configs[name]["database.password"] == worker.Mask {
			forecast.Warnings = append(forecast.Warnings, "the worker hides database.password: set WALFEED_USER and WALFEED_PASSWORD, or check the connector's file")
		}
		results = append(results, newChecked(name, forecast))
	}
	return results, nil
}

func printScript(command *cobra.Command, result checked) {
	_, _ = fmt.Fprint(command.OutOrStdout(), result.SQL)
	for _, line := range slices.Concat(result.Problems, []string{result.Captured}) {
		if line != "" {
			command.PrintErrln(printable(line))
		}
	}
}

func printChecks(out *output, results []checked) {
	const mostTables = 10
	if len(results) == 0 {
		out.printf("The cluster has no connectors.\n")
	}
	for _, result := range results {
		out.printf("%s: %s\n", printable(result.Name), result.Verdict)
		section := func(c color, label string, lines ...string) {
			for _, line := range lines {
				if line != "" {
					out.printf("  %s %s\n", c.paint(fmt.Sprintf("%-8s", label)), printable(line))
				}
			}
		}
		tables := strings.Join(result.Tables[:min(len(result.Tables), mostTables)], ", ")
		if more := len(result.Tables) - mostTables; more > 0 {
			tables += fmt.Sprintf(" and %d more", more)
		}
		if result.Captured != "" {
			tables = strings.TrimSuffix(result.Captured+": "+tables, ": ")
		}
		section(red, "problem", result.Problems...)
		section(green, "start", result.Start)
		section(green, "tables", tables)
		section(yellow, "warning", result.Warnings...)
		section(blue, "differs", result.Differences...)
	}
}
