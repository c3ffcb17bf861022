package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/check"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting"
)

const leaseCheckTimeout = 5 * time.Second

func (a *app) checkCommand() *cobra.Command {
	var offline bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check the configuration and show what the daemon would do",
		Long: "Validates the configuration, reads every source and target once, and prints the decision. It changes nothing.\n" +
			"It exits with 1 if something cannot be read, or if it can tell that the change it wants cannot be made.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.loadConfig()
			if err != nil {
				return err
			}
			for _, warning := range c.Warnings() {
				fmt.Fprintf(cmd.OutOrStdout(), "Warning: %s\n", warning)
			}
			if offline {
				fmt.Fprintf(cmd.OutOrStdout(), "The configuration is valid: %s.\n", prose.Plural(len(c.Pools), "pool"))
				return nil
			}
			return a.checkOnline(cmd.Context(), c, cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&offline, "offline", false, "check the configuration only, and connect to nothing")
	return cmd
}

func (a *app) checkOnline(ctx context.Context, c *config.Config, out io.Writer) error {
	var (
		subjects []check.Subject
		problems setting.Problems
	)
	defer func() { check.Close(subjects) }()
	for _, pool := range c.Pools {
		opened, err := adapters.openPool(pool)
		if err != nil {
			problems.Nest("pools."+pool.Name, err)
			continue
		}
		subjects = append(subjects, check.Subject{Config: pool, Adapters: opened})
	}
	if err := problems.Err(); err != nil {
		return configError(a.findConfig(), err)
	}
	tally, err := check.Pools(ctx, out, subjects)
	err = errors.Join(err, tally.Err(len(subjects)))
	if c.Lease != nil {
		err = errors.Join(err, checkLease(ctx, c.Lease))
	}
	if err != nil {
		return err
	}
	if tally.Untested > 0 {
		fmt.Fprintf(out, "Permission to scale was not tested for %s: if it is lacking, `qscaled status` will show the pool as blocked.\n", prose.Plural(tally.Untested, "pool"))
	}
	fmt.Fprintln(out, "Everything can be read, and nothing was changed. Start scaling with `qscaled run`.")
	return nil
}

func checkLease(ctx context.Context, c *config.Lease) error {
	store, err := adapters.openLease(c)
	if err != nil {
		return err
	}
	defer store.Close()
	ctx, cancel := context.WithTimeout(ctx, leaseCheckTimeout)
	defer cancel()
	if _, _, err := store.Load(ctx); err != nil {
		return fmt.Errorf("the lease cannot be read: %w", err)
	}
	return nil
}
