package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/qscaled/qscaled/internal/api/client"
	"github.com/qscaled/qscaled/internal/api/view"
	"github.com/qscaled/qscaled/internal/config"
)

func (a *app) pauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pause POOL",
		Short:   "Keep a pool's count as it is; polling and alerts go on",
		Example: "  qscaled pause ingest --for 30m --reason \"database upgrade\"",
		Args:    poolArgs(1, "ingest"),
	}
	length := addForFlag(cmd)
	return a.overrideCommand(cmd, func([]string) (client.Change, error) { return client.Pause(*length.value), nil })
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
	return a.overrideCommand(cmd, func(args []string) (client.Change, error) {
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
	cmd := &cobra.Command{Use: "resume POOL", Short: "End a pool's pause or pin", Args: poolArgs(1, "ingest")}
	return a.overrideCommand(cmd, func([]string) (client.Change, error) { return client.Resume(), nil })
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

func (a *app) overrideCommand(cmd *cobra.Command, changeFrom func(args []string) (client.Change, error)) *cobra.Command {
	remote := a.remoteFor(cmd)
	cmd.ValidArgsFunction = remote.completePool
	tokenFile := cmd.Flags().String("token-file", "", "`FILE` holding the daemon's token (default: from the configuration, else the state directory)")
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
		// This read only affects the wording of the answer. If it fails, the change will report the cause.
		before, _, readErr := daemon.Pool(cmd.Context(), args[0])
		reply, err := daemon.ApplyWithToken(cmd.Context(), settings, args[0], change)
		if err != nil {
			return withAdvice(err)
		}
		text := view.Confirmation(args[0], reply.Override, process.Time.Local())
		if reply.Override == nil && readErr == nil && !before.Override.ActiveAt(process.Time) {
			text = fmt.Sprintf("%s was not paused or pinned, so nothing changed. `qscaled explain %[1]s` shows what decides its count.", view.Clean(args[0]))
		}
		if reply.Warning != "" {
			text += "\nWarning: " + view.Clean(reply.Warning)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), text)
		return err
	}
	return cmd
}
