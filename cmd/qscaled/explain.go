package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/client"
	"github.com/qscaled/qscaled/internal/api/view"
)

// A person waiting on the tab key would rather have no names than late ones.
const completionTimeout = 3 * time.Second

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain POOL",
		Short: "Show a pool's last decision step by step",
		Args:  poolArgs(1, "ingest"),
	}
	remote := a.remoteFor(cmd)
	cmd.ValidArgsFunction = remote.completePool
	asJSON := cmd.Flags().Bool("json", false, "print what /v1/pools/POOL returns")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		daemon, err := remote.connect(cmd)
		if err != nil {
			return err
		}
		pool, document, err := daemon.Pool(cmd.Context(), args[0])
		if err != nil {
			return withAdvice(err)
		}
		var text string
		if *asJSON {
			text, err = view.JSON(document)
		} else {
			terminal, _ := a.terminalOf(cmd)
			terminal.Height = 0
			text, err = explanationText(cmd.Context(), daemon, pool, terminal)
		}
		if err != nil {
			return withAdvice(err)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), text)
		return err
	}
	return cmd
}

func explanationText(ctx context.Context, daemon *client.Client, pool *api.Pool, terminal view.Terminal) (string, error) {
	process, err := daemon.Daemon(ctx)
	if err != nil {
		return "", err
	}
	history, err := daemon.History(ctx, pool.Pool, api.Last(time.Hour, process.Time))
	if err != nil {
		return "", err
	}
	// Other pools' places and declarations would only bury this one's.
	process.Discovery = slices.DeleteFunc(process.Discovery, func(place api.Discovery) bool { return place.Place != pool.Settings.DiscoveredIn })
	for i, place := range process.Discovery {
		process.Discovery[i].Refused = slices.DeleteFunc(place.Refused, func(r api.Refusal) bool { return r.Pool != pool.Pool })
	}
	// Ages are counted on the daemon's clock, which may not agree with this machine's.
	now := process.Time.Local()
	return terminal.Notices(view.Notices(process, []*api.Pool{pool})) + terminal.Explain(pool, history.Changes, now), nil
}

// poolArgs takes exactly count arguments, of which the first names a pool.
func poolArgs(count int, example string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == count && args[0] != "" {
			return nil
		}
		_, wanted, _ := strings.Cut(cmd.Use, " ")
		return fmt.Errorf("%s takes %s, as in `%s %s`; `qscaled status` lists the pools", cmd.Name(), wanted, cmd.CommandPath(), example)
	}
}

func (r *remote) completePool(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	daemon, err := r.connect(cmd)
	if len(args) > 0 || err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	pools, _, _ := daemon.Pools(ctx, nil) // a shell has nowhere to show an error
	var names []cobra.Completion
	for _, pool := range pools {
		if strings.HasPrefix(pool.Pool, typed) && view.Clean(pool.Pool) == pool.Pool {
			names = append(names, pool.Pool)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
