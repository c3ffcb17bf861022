package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/qscaled/qscaled/internal/api/client"
	"github.com/qscaled/qscaled/internal/api/view"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/setting/label"
)

const watchInterval = 2 * time.Second

// A remote is the daemon that one command talks to.
type remote struct {
	*app
	address string
	warned  bool
}

func (a *app) remoteFor(cmd *cobra.Command) *remote {
	r := &remote{app: a}
	cmd.Flags().StringVar(&r.address, "addr", "", "the daemon's `ADDRESS`, as HOST:PORT or a URL (default: listen in the configuration)")
	return r
}

func (r *remote) settings(cmd *cobra.Command) (config.Daemon, error) {
	settings, mistake, err := r.loadDaemonSettings()
	if mistake != nil && !r.warned {
		r.warned = true
		address := settings.Listen
		if cmd.Flags().Changed("addr") {
			address = "the address given"
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "qscaled: warning: %v\nFix that before the daemon next starts. Trying it at %s.\n", mistake, address)
	}
	return settings, err
}

func (r *remote) connect(cmd *cobra.Command) (*client.Client, error) {
	address := r.address
	// An empty --addr, as from an unset variable, must not fall back to some other daemon.
	if !cmd.Flags().Changed("addr") {
		settings, err := r.settings(cmd)
		if err != nil {
			return nil, fmt.Errorf("%w\nTo reach the daemon without its configuration, give --addr", err)
		}
		address = settings.Listen
	}
	daemon, err := client.New(address)
	if err != nil {
		return nil, usageError{err}
	}
	return daemon, nil
}

// withAdvice adds what to do about a refusal, and marks one that the command line caused.
func withAdvice(err error) error {
	switch client.StatusOf(err) {
	case http.StatusNotFound:
		return usageError{fmt.Errorf("%w\n`qscaled status` lists the pools", err)}
	case http.StatusBadRequest:
		return usageError{err}
	case http.StatusConflict:
		return fmt.Errorf("%w\nName the active copy with --addr, or try again once this one has taken over", err)
	default:
		return err
	}
}

// terminalOf describes the command's output, and reports whether it is a terminal that can be redrawn.
func (a *app) terminalOf(cmd *cobra.Command) (view.Terminal, bool) {
	file, isFile := cmd.OutOrStdout().(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) || slices.Contains(a.environ, "TERM=dumb") {
		return view.Terminal{}, false
	}
	noColor := slices.ContainsFunc(a.environ, func(entry string) bool { return strings.HasPrefix(entry, "NO_COLOR=") && entry != "NO_COLOR=" })
	width, height, _ := term.GetSize(int(file.Fd())) // zero, if unknown, is no limit
	return view.Terminal{Color: !noColor, Width: width, Height: height}, true
}

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List the running daemon's pools, worst first",
		Long: `List the running daemon's pools, worst first.

WORKERS is ready/asked for. TREND is how fast the backlog is changing, and DRAIN
is when it will be gone. ? is unknown, ~ is an estimate and - does not apply.`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("status lists every pool: for one, run `qscaled explain %s`", view.Clean(args[0]))
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	remote := a.remoteFor(cmd)
	only := addSelectFlag(cmd)
	watch := cmd.Flags().BoolP("watch", "w", false, "refresh every 2s until interrupted")
	asJSON := cmd.Flags().Bool("json", false, "print what /v1/pools returns")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		daemon, err := remote.connect(cmd)
		if err != nil {
			return err
		}
		terminal, isTerminal := a.terminalOf(cmd)
		terminal.Height = 0
		report := func(ctx context.Context) (string, error) {
			if *asJSON {
				return statusJSON(ctx, daemon, only.selector)
			}
			return statusTable(ctx, daemon, only.selector, terminal)
		}
		text, err := report(cmd.Context())
		if err != nil {
			return withAdvice(err)
		}
		if *watch && isTerminal && !*asJSON {
			return a.watchOnScreen(cmd, daemon, only.selector)
		}
		if _, err := io.WriteString(cmd.OutOrStdout(), text); err != nil || !*watch {
			return err
		}
		return watchInLines(cmd, report, !*asJSON)
	}
	return cmd
}

func statusJSON(ctx context.Context, daemon *client.Client, selector label.Selector) (string, error) {
	_, document, err := daemon.Pools(ctx, selector)
	if err != nil {
		return "", err
	}
	return view.JSON(document)
}

func statusTable(ctx context.Context, daemon *client.Client, selector label.Selector, terminal view.Terminal) (string, error) {
	pools, _, err := daemon.Pools(ctx, selector)
	if err != nil {
		return "", err
	}
	process, err := daemon.Daemon(ctx)
	if err != nil {
		return "", err
	}
	notices := terminal.Notices(view.Notices(process, pools))
	if len(pools) == 0 && len(process.Discovery) > 0 {
		return notices, nil // They say why there are no pools.
	}
	if terminal.Height > 0 {
		terminal.Height = max(2, terminal.Height-strings.Count(notices, "\n"))
	}
	return notices + terminal.Status(pools, process.Time), nil
}

// watchInLines adds one report after another. It keeps going through a restart of the daemon.
func watchInLines(cmd *cobra.Command, report func(context.Context) (string, error), spaced bool) error {
	for awaitRefresh(cmd.Context()) {
		text, err := report(cmd.Context())
		if err != nil && !errors.Is(err, context.Canceled) {
			fmt.Fprintln(cmd.ErrOrStderr(), "qscaled:", err)
		}
		if err == nil && spaced {
			text = "\n" + text
		}
		if _, err := io.WriteString(cmd.OutOrStdout(), text); err != nil {
			return err
		}
	}
	return nil
}

// watchOnScreen redraws in place, and leaves the screen as it found it.
func (a *app) watchOnScreen(cmd *cobra.Command, daemon *client.Client, selector label.Selector) error {
	const (
		enterScreen, leaveScreen    = "\x1b[?1049h", "\x1b[?1049l"
		home, clearLine, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
		linesBesideTable            = 3 // the title, a blank one, and the one the cursor rests on
	)
	out := cmd.OutOrStdout()
	fmt.Fprint(out, enterScreen)
	defer fmt.Fprint(out, leaveScreen)
	for again := true; again; again = awaitRefresh(cmd.Context()) {
		terminal, _ := a.terminalOf(cmd)
		if terminal.Height > 0 {
			terminal.Height = max(2, terminal.Height-linesBesideTable)
		}
		// Filling the last column would have clearLine erase it.
		terminal.Width = max(0, terminal.Width-1)
		text, err := statusTable(cmd.Context(), daemon, selector, terminal)
		if err != nil {
			terminal.Height = 0
			text = terminal.Notices([]view.Notice{{Tone: view.Alerting, Title: "Lost the daemon", Text: err.Error()}})
		}
		text = "qscaled status at " + time.Now().Format(time.TimeOnly) + "; Ctrl-C quits\n\n" + text
		if _, err := fmt.Fprint(out, home, strings.ReplaceAll(text, "\n", clearLine+"\n"), clearBelow); err != nil {
			return err
		}
	}
	return nil
}

func awaitRefresh(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(watchInterval):
		return true
	}
}
