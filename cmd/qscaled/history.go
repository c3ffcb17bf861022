package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/client"
	"github.com/qscaled/qscaled/internal/api/view"
)

// aroundAt is how far either side of --at the events reach, unless --since or --until says.
const aroundAt = 30 * time.Minute

type historyFlags struct{ since, until, at string }

func (a *app) historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "history [POOL]",
		Short:   "List changes of count, alerts, overrides, reloads and starts",
		Long:    "List changes of count, alerts, overrides, reloads and starts, oldest first.\n\n" + timeHelp,
		Example: "  qscaled history ingest --since 7d\n  qscaled history ingest --at 03:00",
		Args:    cobra.MaximumNArgs(1),
	}
	remote := a.remoteFor(cmd)
	cmd.ValidArgsFunction = remote.completePool
	only := addSelectFlag(cmd)
	var flags historyFlags
	cmd.Flags().StringVar(&flags.since, "since", "", "begin at this `TIME` (default: 24h before the end)")
	cmd.Flags().StringVar(&flags.until, "until", "", "end at this `TIME` (default: now)")
	cmd.Flags().StringVar(&flags.at, "at", "", "show the readings and the reason in force at this `TIME`, and the events within 30m of it")
	asJSON := cmd.Flags().Bool("json", false, "print an array of events")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if _, _, err := flags.parse(time.Now()); err != nil {
			return usageError{err}
		}
		pools, err := only.choice(args)
		if err != nil {
			return err
		}
		daemon, err := remote.connect(cmd)
		if err != nil {
			return err
		}
		process, err := daemon.Daemon(cmd.Context())
		if err != nil {
			return err
		}
		// Times are counted back from the daemon's clock, which may not agree with this machine's.
		span, at, err := flags.parse(process.Time.Local())
		if err != nil {
			return usageError{err}
		}
		events, err := eventsOf(cmd.Context(), daemon, pools, span, at)
		if err != nil {
			return withAdvice(err)
		}
		terminal, _ := a.terminalOf(cmd)
		fmt.Fprint(cmd.ErrOrStderr(), terminal.Notices(view.HistoryNotices(process)))
		text := terminal.Events(events, span, time.Local)
		if *asJSON {
			document, _ := json.Marshal(append([]api.Event{}, events...)) // They came as JSON.
			if text, err = view.JSON(document); err != nil {
				return err
			}
		}
		_, err = io.WriteString(cmd.OutOrStdout(), text)
		return err
	}
	return cmd
}

const timeHelp = `A TIME is a length of time ago such as 24h or 7d, 03:00 or "2026-01-05 03:00" in the local zone, or RFC 3339.`

func (f historyFlags) parse(now time.Time) (span api.Range, at time.Time, err error) {
	if f.at != "" {
		if at, err = api.ParseTime(f.at, now); err != nil {
			return span, at, fmt.Errorf("--at: %w", err)
		}
		if at.After(now) {
			return span, at, fmt.Errorf("--at: %s is in the future", at.Format(time.RFC3339))
		}
		f.since = cmp.Or(f.since, at.Add(-aroundAt).Format(time.RFC3339))
		f.until = cmp.Or(f.until, at.Add(aroundAt).Format(time.RFC3339))
	}
	if span, err = api.ParseRange(f.since, f.until, 24*time.Hour, now); err != nil {
		return span, at, fmt.Errorf("--%w", err)
	}
	return span, at, nil
}

// eventsOf returns the events in span and, unless at is zero, a reading of each pool then.
func eventsOf(ctx context.Context, daemon *client.Client, chosen api.Choice, span api.Range, at time.Time) ([]api.Event, error) {
	events, err := daemon.Events(ctx, chosen, span)
	if err != nil || at.IsZero() {
		return events, err
	}
	names := []string{chosen.Name}
	if chosen.Name == "" {
		pools, _, err := daemon.Pools(ctx, chosen.Selector)
		if err != nil {
			return nil, err
		}
		names = nil
		for _, p := range pools {
			names = append(names, p.Pool)
		}
	}
	for _, name := range names {
		reading, err := readingAt(ctx, daemon, name, at)
		if err != nil {
			return nil, err
		}
		events = append(events, reading)
	}
	slices.SortStableFunc(events, func(a, b api.Event) int { return a.Time.Compare(b.Time) })
	return events, nil
}

func readingAt(ctx context.Context, daemon *client.Client, pool string, at time.Time) (api.Event, error) {
	then, err := daemon.History(ctx, pool, api.Range{Since: at, Until: at.Add(time.Millisecond)})
	if err == nil && then.Error != "" {
		err = fmt.Errorf("cannot read the history of %s: %s", view.Clean(pool), view.Clean(then.Error))
	}
	if err != nil {
		return api.Event{}, err
	}
	// The last change is usually recent, and a long range is costly for a pool that changes often.
	var before api.History
	for _, back := range []time.Duration{time.Hour, 24 * time.Hour, 35 * 24 * time.Hour} {
		if before, err = daemon.History(ctx, pool, api.Last(back, at)); err != nil || len(before.Changes) > 0 {
			break
		}
	}
	return view.ReadingAt(pool, at, then.Points, before.Changes), err
}
