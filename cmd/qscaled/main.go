// Command qscaled scales queue workers on Nomad, Docker Compose and Amazon ECS.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

const (
	exitFailure = 1
	exitUsage   = 2
	// exitInterrupted is what a shell reports for a program ended by Ctrl-C.
	exitInterrupted = 130
)

// A usageError is a mistake in the command line or the configuration.
type usageError struct{ err error }

func (e usageError) Error() string { return e.err.Error() }
func (e usageError) Unwrap() error { return e.err }

// app is what the commands share.
type app struct {
	// configPaths has one entry for each --config. The last is used.
	configPaths []string
	environ     []string
}

func main() {
	ctx, stop := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go handleSignals(signals, stop, func() { os.Exit(exitInterrupted) })
	os.Exit(execute(ctx, os.Args[1:], os.Environ(), os.Stdin, os.Stdout, os.Stderr))
}

// handleSignals stops cleanly on the first signal, and quits at once on a later Ctrl-C.
// A later SIGTERM must not cut the stop short: timeout(1), for one, sends two together.
func handleSignals(signals <-chan os.Signal, stop, quit func()) {
	<-signals
	stop()
	for next := range signals {
		if next == syscall.SIGINT {
			quit()
		}
	}
}

// execute runs one command line and returns its exit status.
func execute(ctx context.Context, args, environ []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{environ: environ}
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	addCompletion(root)
	began := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		began = err == nil
		a.warnOfIgnoredConfigs(stderr)
		return err
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "qscaled:", err)
	if !began {
		fmt.Fprintf(stderr, "See `%s --help`.\n", cmd.CommandPath())
		return exitUsage
	}
	if _, isUsage := errors.AsType[usageError](err); isUsage {
		return exitUsage
	}
	return exitFailure
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "qscaled",
		Short:         "Scale queue workers on Nomad, Docker Compose and Amazon ECS",
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringArrayVarP(&a.configPaths, "config", "c", nil, configFlagHelp)
	root.AddCommand(a.runCommand(), a.checkCommand(), a.demoCommand(), a.initCommand(), a.replayCommand(), a.simulateCommand(), versionCommand())
	root.AddCommand(a.statusCommand(), a.explainCommand(), a.historyCommand(), a.reportCommand(), a.pauseCommand(), a.pinCommand(), a.resumeCommand(), a.healthCommand())
	return root
}
