package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon"
	"github.com/qscaled/qscaled/internal/simulate/verdict"
)

// gcPercent trades a little CPU, which the daemon has to spare, for a smaller heap.
const gcPercent = 50

func (a *app) runCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon",
		Long:  "Polls every pool's queue and sets its worker count. SIGHUP reloads the configuration.\nSIGTERM stops the daemon and leaves the workers as they are.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.run(cmd.Context(), dryRun, cmd.ErrOrStderr()) },
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "decide and report, but change no count and take no lease")
	return cmd
}

func (a *app) run(ctx context.Context, dryRun bool, stderr io.Writer) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	// The daemon must keep running if the program that reads its log exits.
	signal.Ignore(syscall.SIGPIPE)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}

	c, err := a.loadForRun(dryRun)
	if err != nil {
		return err
	}
	level := new(slog.LevelVar)
	log := newLogger(stderr, c.Daemon, level)
	warned := logNewWarnings(log, c, nil)
	logging := newRegistry(log)
	options := daemon.Options{Config: c, Open: logging.openPool, Discover: logging.openLister, Log: log, Version: buildVersion(), Verdict: verdict.Of}
	if c.Lease != nil {
		if options.Lease, err = adapters.openLease(c.Lease); err != nil {
			return err
		}
		defer options.Lease.Close()
	}
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return fmt.Errorf("%w: if qscaled is already running, see `qscaled status`; otherwise set another address with `listen`", err)
	}
	defer listener.Close()
	d, err := daemon.New(options)
	if err != nil {
		return configError(a.findConfig(), err)
	}

	reload := func() {
		var next *config.Config
		if d.Reload(func() (_ *config.Config, err error) {
			next, err = a.loadForRun(dryRun)
			return next, err
		}) == nil {
			setLevel(level, next.LogLevel)
			warned = logNewWarnings(log, next, warned)
		}
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var supervising sync.WaitGroup
	err = d.Run(ctx, listener, func() {
		log.Info("started", "version", buildVersion(), "pools", len(c.Pools), "dashboard", "http://"+listener.Addr().String(), "state_dir", c.StateDir)
		supervising.Go(func() { superviseUntil(ctx, hangups, reload, d.Healthy) })
	})
	stop()
	supervising.Wait()
	log.Info("stopped; the workers are left as they are")
	return err
}

func (a *app) loadForRun(dryRun bool) (*config.Config, error) {
	c, err := a.loadConfig()
	if err != nil || !dryRun {
		return c, err
	}
	// A dry run that won the lease would keep the real daemon from scaling.
	c.Lease = nil
	for i := range c.Pools {
		c.Pools[i].DryRun = true
	}
	for i := range c.Discover {
		c.Discover[i].DryRun = true
	}
	return c, nil
}

// logNewWarnings returns all of c's warnings.
func logNewWarnings(log *slog.Logger, c *config.Config, logged []string) []string {
	warnings := c.Warnings()
	for _, warning := range warnings {
		if !slices.Contains(logged, warning) {
			log.Warn(warning)
		}
	}
	return warnings
}

func newLogger(to io.Writer, c config.Daemon, level *slog.LevelVar) *slog.Logger {
	setLevel(level, c.LogLevel)
	options := &slog.HandlerOptions{Level: level}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(to, options))
	}
	return slog.New(slog.NewTextHandler(to, options))
}

// setLevel takes a name that the configuration has already checked.
func setLevel(level *slog.LevelVar, name string) { _ = level.UnmarshalText([]byte(name)) }
