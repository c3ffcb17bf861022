package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/spf13/cobra"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/simulate/replay"
	"github.com/qscaled/qscaled/internal/simulate/trace"
)

func (a *app) replayCommand() *cobra.Command {
	var onlyPool string
	cmd := &cobra.Command{
		Use:   "replay [FILE]",
		Short: "Print the decision for each recorded observation",
		Long: "Reads one observation a line, from FILE or standard input, and writes one decision a line.\n" +
			"A journal is such a file. Replay opens no connection and touches no state.\n\n" + trace.JournalHelp,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			loaded, err := a.loadPolicies(a.findConfig())
			if err != nil {
				return err
			}
			if onlyPool != "" && !slices.ContainsFunc(loaded.Pools, func(p config.Pool) bool { return p.Name == onlyPool }) {
				return usageError{fmt.Errorf("the configuration has no pool %q", onlyPool)}
			}
			input := cmd.InOrStdin()
			if len(args) == 1 && args[0] != "-" {
				file, err := trace.Open(args[0])
				if errors.Is(err, fs.ErrNotExist) {
					return usageError{fmt.Errorf("%w\n%s", err, trace.JournalHelp)}
				} else if err != nil {
					return usageError{err}
				}
				defer file.Close()
				input = file
			}
			return untilInterrupted(cmd.Context(), func() error {
				return replay.Run(loaded.Pools, onlyPool, input, cmd.OutOrStdout(), cmd.ErrOrStderr())
			})
		},
	}
	cmd.Flags().StringVar(&onlyPool, "pool", "", "replay only this `POOL`'s lines")
	return cmd
}

// untilInterrupted lets a signal end work that is waiting on standard input.
func untilInterrupted(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return errors.New("interrupted")
	}
}
