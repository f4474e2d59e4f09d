// Walfeed publishes PostgreSQL's rows and changes to Kafka as Debezium's records.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/worker"
	"github.com/walfeed/walfeed/internal/panics"
)

// version is set by the linker.
var version = "dev"

// Exit codes.
const (
	exitFailure  = 1 // a connector, Kafka or the database failed
	exitUsage    = 2 // the command line or a configuration must be changed
	exitNegative = 3 // the command worked, and the answer is bad: a connector has failed or would not run, or a topic differs
)

// gcPercent is low because the heap is mostly buffers, which cost the collector nothing to look at.
const gcPercent = 40

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	// Near the cgroup's limit, the collector then works harder before the kernel kills the process.
	// Where the limit cannot be read, as on macOS, there is none to respect.
	_, _ = memlimit.Set()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(profiled(func() int { return execute(ctx, rootCommand()) }))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "walfeed",
		Short: "Publish PostgreSQL's rows and changes to Kafka, as Debezium does",
		Example: `  walfeed worker worker.properties
  walfeed run --bootstrap-servers localhost:9092 connector.json`,
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		workerCommand(),
		runCommand(),
		checkCommand(),
		slotsCommand(),
		convertCommand(),
		ddlCommand(),
		connectorsCommand(),
		tailCommand(),
		verifyCommand(),
		versionCommand(),
	)
	return root
}

// execute runs the command line, and returns the exit code.
func execute(ctx context.Context, root *cobra.Command) int {
	// Cobra checks flags and arguments before it gets here.
	accepted := false
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		err := command.ValidateRequiredFlags()
		accepted = err == nil
		return err
	}
	command := root
	err := panics.Catch(func() (err error) {
		command, err = root.ExecuteContextC(ctx)
		return err
	})
	if err == nil {
		return 0
	}
	root.PrintErrln("walfeed:", worker.HideSalts(err.Error()))
	if !accepted {
		root.PrintErrf("See '%s --help'.\n", command.CommandPath())
	}
	_, misconfigured := errors.AsType[config.Problems](err)
	if _, misused := errors.AsType[usageError](err); misused || misconfigured || !accepted {
		return exitUsage
	}
	if _, negative := errors.AsType[negativeError](err); negative {
		return exitNegative
	}
	return exitFailure
}

// negativeError is bad news that a command was asked to find out.
type negativeError struct{ error }

// usageError is a fault in what the user gave, such as a file that cannot be read.
type usageError struct{ error }

func usagef(format string, arguments ...any) error {
	return usageError{fmt.Errorf(format, arguments...)}
}
