package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/client"
	"github.com/qscaled/qscaled/internal/api/view"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting/label"
)

func (a *app) pauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pause {POOL | --select LABELS | --all}",
		Short:   "Keep a pool's count as it is; polling and alerts go on",
		Example: "  qscaled pause ingest --for 30m --reason \"database upgrade\"\n  qscaled pause --select team=mail",
	}
	length := addForFlag(cmd)
	return a.overrideCommand(cmd, allowMany(cmd), func([]string) (client.Change, error) { return client.Pause(*length.value), nil })
}

func (a *app) pinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pin POOL N",
		Short:   "Hold a pool at N workers, within its min and max",
		Example: "  qscaled pin ingest 10 --for 2h",
		Args:    poolArgs(2, "ingest 10"),
	}
	length := addForFlag(cmd)
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if match := negativeNumberAsFlag.FindStringSubmatch(err.Error()); match != nil {
			return notACount(match[1])
		}
		return err
	})
	return a.overrideCommand(cmd, nil, func(args []string) (client.Change, error) {
		replicas, err := strconv.Atoi(args[1])
		if err != nil || replicas < 0 {
			return client.Change{}, notACount(args[1])
		}
		return client.Pin(replicas, *length.value), nil
	})
}

var negativeNumberAsFlag = regexp.MustCompile(`^unknown shorthand flag: '\d' in (-\S+)`)

func notACount(text string) error {
	return fmt.Errorf("%q is not a count of workers: give a whole number from 0 up, as in `qscaled pin ingest 10`; `qscaled resume` ends a pin", text)
}

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "resume {POOL | --select LABELS | --all}", Short: "End a pool's pause or pin"}
	return a.overrideCommand(cmd, allowMany(cmd), func([]string) (client.Change, error) { return client.Resume(), nil })
}

// overrideLength is the value of --for. Zero means until resumed.
type overrideLength struct{ durationFlag }

func addForFlag(cmd *cobra.Command) *overrideLength {
	length := &overrideLength{durationFlag{new(time.Duration)}}
	cmd.Flags().Var(length, "for", "end after this long, such as 30m or 2h (default: until resumed)")
	return length
}

func (*overrideLength) Type() string { return "DURATION" }

func (l *overrideLength) Set(text string) (err error) {
	if err = l.durationFlag.Set(text); err == nil && *l.value <= 0 {
		return errors.New("must be above zero; leave --for out to hold until resumed")
	}
	return err
}

// allowMany lets --select or --all stand in for a command's pool.
func allowMany(cmd *cobra.Command) *selectFlag {
	only, all := addSelectFlag(cmd), cmd.Flags().Bool("all", false, "every pool")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch selects := only.selector != nil; {
		case !selects && !*all:
			return poolArgs(1, "ingest")(cmd, args)
		case len(args) > 0 || selects && *all:
			return errors.New("give only one of a pool's name, --select and --all")
		}
		return nil
	}
	return only
}

// A sending is a change on its way to a daemon.
type sending struct {
	daemon   *client.Client
	settings config.Daemon
	change   client.Change
	// now is on the daemon's clock.
	now time.Time
}

func (a *app) overrideCommand(cmd *cobra.Command, only *selectFlag, changeFrom func(args []string) (client.Change, error)) *cobra.Command {
	remote := a.remoteFor(cmd)
	cmd.ValidArgsFunction = remote.completePool
	tokenFile := cmd.Flags().String("token-file", "", "`FILE` holding the daemon's token, or a named one (default: from the configuration, else the state directory)")
	reason := cmd.Flags().String("reason", "", "why, as `TEXT` that is kept in the history")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		change, err := changeFrom(args)
		if err != nil {
			return usageError{err}
		}
		change.Reason = *reason
		daemon, err := remote.connect(cmd)
		if err != nil {
			return err
		}
		process, err := daemon.Daemon(cmd.Context())
		if err != nil {
			return err
		}
		settings := config.Daemon{TokenFile: *tokenFile}
		if *tokenFile == "" {
			if settings, err = remote.settings(cmd); err != nil {
				return fmt.Errorf("%w\nTo go on without the configuration, give --token-file", err)
			}
		}
		s := sending{daemon, settings, change, process.Time.Local()}
		if len(args) == 0 {
			return s.toMany(cmd, only.selector)
		}
		return s.toOne(cmd, args[0])
	}
	return cmd
}

func (s sending) toOne(cmd *cobra.Command, pool string) error {
	// This read only affects the wording of the answer. If it fails, the change will report the cause.
	before, _, readErr := s.daemon.Pool(cmd.Context(), pool)
	reply, err := client.WithToken(s.settings, func(token string) (*api.OverrideReply, error) {
		return s.daemon.Apply(cmd.Context(), token, pool, s.change)
	})
	if err != nil {
		return withAdvice(err)
	}
	text := view.Confirmation(pool, reply.Override, s.now)
	if reply.Override == nil && readErr == nil && !before.Override.ActiveAt(s.now) {
		text = fmt.Sprintf("%s was not paused or pinned, so nothing changed. `qscaled explain %[1]s` shows what decides its count.", view.Clean(pool))
	}
	return confirm(cmd, text, reply.Warning)
}

func (s sending) toMany(cmd *cobra.Command, selector label.Selector) error {
	reply, err := client.WithToken(s.settings, func(token string) (*api.OverridesReply, error) {
		return s.daemon.ApplyToMany(cmd.Context(), token, selector, s.change)
	})
	if err != nil {
		return withAdvice(err)
	}
	flags := "--all"
	if text := selector.String(); strings.Contains(text, " ") {
		flags = "--select " + strconv.Quote(text)
	} else if text != "" {
		flags = "--select " + text
	}
	if err := confirm(cmd, view.ConfirmationOfMany(reply, flags, s.now), reply.Warning); err != nil || len(reply.Refused) == 0 {
		return err
	}
	return fmt.Errorf("left out %s: %s", prose.Plural(len(reply.Refused), "pool"), view.Clean(reply.Error))
}

func confirm(cmd *cobra.Command, text, warning string) error {
	if warning != "" {
		text += "\nWarning: " + view.Clean(warning)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), text)
	return err
}
