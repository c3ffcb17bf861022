package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/client"
	"github.com/qscaled/qscaled/internal/api/page"
	"github.com/qscaled/qscaled/internal/api/view"
)

// mostCharted keeps a fleet's page small enough to send by mail.
const mostCharted = 12

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report [POOL]",
		Short: "Show whether the target was met, at what cost, and what to change",
		Long: `Show whether the running daemon's pools met their targets, at what cost, and what to change.
A pool in a dry run also gets a verdict: what qscaled would have done with the same arrivals.

` + timeHelp,
		Args: cobra.MaximumNArgs(1),
	}
	remote := a.remoteFor(cmd)
	cmd.ValidArgsFunction = remote.completePool
	only := addSelectFlag(cmd)
	since := cmd.Flags().String("since", "", "the `TIME` to begin at (default: 7d before the end)")
	until := cmd.Flags().String("until", "", "the `TIME` to end at (default: now)")
	asJSON := cmd.Flags().Bool("json", false, "print what /v1/report returns")
	html := cmd.Flags().String("html", "", "also write a self-contained page to `FILE`, or only the page to standard output if it is -")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if slices.Contains(args, "") || (cmd.Flags().Changed("html") && *html == "") {
			return usageError{errors.New("the pool's name and the --html file must not be empty")}
		}
		if _, err := api.ParseRange(*since, *until, api.ReportSpan, time.Now()); err != nil {
			return usageError{fmt.Errorf("--%w", err)}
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
		// Times are counted on the daemon's clock, which may not agree with this machine's.
		now := process.Time.Local()
		span, err := api.ParseRange(*since, *until, api.ReportSpan, now)
		if err != nil {
			return usageError{fmt.Errorf("--%w", err)}
		}
		reports, document, err := daemon.Reports(cmd.Context(), pools, span)
		if err != nil {
			return withAdvice(err)
		}
		terminal, _ := a.terminalOf(cmd)
		terminal.Height = 0
		fmt.Fprint(cmd.ErrOrStderr(), terminal.Notices(view.HistoryNotices(process)))
		text := terminal.Report(view.ReportOf(reports), now)
		if *asJSON {
			text, err = view.JSON(document)
		}
		if *html != "" && err == nil {
			var markup string
			if markup, err = reportPage(cmd.Context(), daemon, reports, span); *html == "-" {
				text = markup
			} else if err == nil {
				err = os.WriteFile(*html, []byte(markup), 0o666)
			}
			if err != nil {
				err = fmt.Errorf("--html: %w", err)
			}
		}
		_, writeErr := io.WriteString(cmd.OutOrStdout(), text)
		return cmp.Or(err, writeErr)
	}
	return cmd
}

// reportPage draws charts for the worst pools.
func reportPage(ctx context.Context, daemon *client.Client, reports []api.Report, span api.Range) (string, error) {
	words, charted := view.ReportOf(reports), map[string]page.Charted{}
	for _, pool := range words.Pools {
		r := reports[slices.IndexFunc(reports, func(r api.Report) bool { return r.Pool == pool.Pool })]
		if len(charted) == mostCharted || r.CountedSeconds == 0 {
			continue
		}
		history, err := daemon.History(ctx, pool.Pool, span)
		if err != nil {
			return "", err
		}
		charted[pool.Pool] = page.Charted{History: history, TargetSeconds: r.TargetSeconds}
	}
	return page.Report(words, charted, time.Local), nil
}
