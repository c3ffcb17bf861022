package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qscaled/qscaled/internal/api/client"
)

func (a *app) healthCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "health",
		Short:             "Exit with 0 if the running daemon is healthy",
		Long:              "Exit with 0 if the running daemon's /healthz is fine, and with 1 if not.\nThis is the health check for an image that has no curl.",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	remote := a.remoteFor(cmd)
	ready := cmd.Flags().Bool("ready", false, "ask /readyz instead: has every pool been polled?")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		daemon, err := remote.connect(cmd)
		if err != nil {
			return err
		}
		probe, advice := daemon.Health, "the daemon is unhealthy: %w; read its log, and restart it if this lasts"
		if *ready {
			probe, advice = daemon.Ready, "the daemon is not ready: %w; try again shortly"
		}
		switch err := probe(cmd.Context()); {
		case client.StatusOf(err) != 0:
			return fmt.Errorf(advice, err)
		case err != nil:
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "ok")
		return err
	}
	return cmd
}
