package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/store/journal"
	"github.com/qscaled/qscaled/scaler"
)

func (a *app) replayCommand() *cobra.Command {
	var onlyPool string
	cmd := &cobra.Command{
		Use:   "replay [FILE]",
		Short: "Print the decision for each recorded observation",
		Long: "Reads one observation a line, from FILE or standard input, and writes one decision a line.\n" +
			"A journal is such a file. Replay opens no connection and touches no state.\n\n" + journalHelp,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			loaded, err := a.loadPolicies(a.findConfig())
			if err != nil {
				return err
			}
			input := cmd.InOrStdin()
			if len(args) == 1 && args[0] != "-" {
				file, err := openRecording(args[0])
				if errors.Is(err, fs.ErrNotExist) {
					return usageError{fmt.Errorf("%w\n%s", err, journalHelp)}
				} else if err != nil {
					return usageError{err}
				}
				defer file.Close()
				input = file
			}
			return untilInterrupted(cmd.Context(), func() error {
				return replay(loaded.Pools, onlyPool, input, cmd.OutOrStdout(), cmd.ErrOrStderr())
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

// replay names each bad line and goes on, so that one does not cost the rest of a journal.
func replay(pools []config.Pool, onlyPool string, input io.Reader, stdout, stderr io.Writer) error {
	scalers := map[string]*scaler.Scaler{}
	for _, pool := range pools {
		s, err := scaler.New(pool.Policy)
		if err != nil {
			return usageError{err}
		}
		scalers[pool.Name] = s
	}
	if onlyPool != "" && scalers[onlyPool] == nil {
		return usageError{fmt.Errorf("the configuration has no pool %q", onlyPool)}
	}
	lines, decisions := journal.NewReader(input), json.NewEncoder(stdout)
	decisions.SetEscapeHTML(false)
	skipped, unknownPools := 0, map[string]bool{}
	for {
		seen, err := lines.Next()
		if seen.Pool == "" && len(pools) == 1 {
			seen.Pool = pools[0].Name
		}
		_, badLine := errors.AsType[*journal.LineError](err)
		switch {
		case errors.Is(err, io.EOF) && skipped > 0:
			return fmt.Errorf("%s could not be replayed", prose.Plural(skipped, "line"))
		case errors.Is(err, io.EOF):
			return nil
		case badLine:
			skipped++
			fmt.Fprintln(stderr, "qscaled:", err)
		case err != nil:
			return err
		case onlyPool != "" && seen.Pool != onlyPool:
		case scalers[seen.Pool] == nil:
			if skipped++; !unknownPools[seen.Pool] {
				unknownPools[seen.Pool] = true
				fmt.Fprintf(stderr, "qscaled: line %d: the configuration has no pool %q: add it, or choose one with --pool\n", lines.Line(), seen.Pool)
			}
		default:
			if err := decisions.Encode(scalers[seen.Pool].Decide(seen)); err != nil {
				return err
			}
		}
	}
}
