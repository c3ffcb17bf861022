package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/check"
	"github.com/qscaled/qscaled/internal/daemon/discover"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting"
)

const leaseCheckTimeout = 5 * time.Second

func (a *app) checkCommand() *cobra.Command {
	var offline, settings bool
	var only *selectFlag
	cmd := &cobra.Command{
		Use:   "check [POOL]",
		Short: "Check the configuration and show what the daemon would do",
		Long: "Validates the configuration, reads every source and target once, and prints the decision. It changes nothing.\n" +
			"It exits with 1 if something cannot be read, or if it can tell that the change it wants cannot be made.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := only.choice(args); err != nil {
				return err
			}
			c, err := a.loadConfig()
			if err != nil {
				return err
			}
			out, warnings := cmd.OutOrStdout(), c.Warnings()
			var mistakes error
			if len(c.Failed) > 0 {
				mistakes = usageError{c.IncludeErr()}
			}
			if settings && len(args) == 0 {
				return usageError{errors.New("--settings needs a pool's name")}
			}
			found, undiscovered := discover.Result{}, error(nil)
			if !offline {
				found, undiscovered = checkDiscovery(cmd.Context(), out, c, args)
			}
			if len(args) == 1 {
				if err := keepOnly(c, args[0]); err != nil && found.Refuses(args[0]) {
					return errors.Join(undiscovered, mistakes)
				} else if err != nil {
					return errors.Join(err, mistakes, undiscovered)
				}
			} else if c.Pools, err = config.Select(c.Pools, only.selector); err != nil {
				return errors.Join(usageError{fmt.Errorf("--select chooses no pool: %w", err)}, mistakes, undiscovered)
			}
			if settings {
				return errors.Join(a.printSettings(out, args[0], found), mistakes)
			}
			for _, warning := range warnings {
				fmt.Fprintf(out, "Warning: %s\n", warning)
			}
			switch {
			case mistakes != nil:
				return errors.Join(mistakes, undiscovered)
			case offline && len(c.Discover) > 0:
				fmt.Fprintf(out, "The configuration is valid: %s, and any that are discovered. No workload was listed.\n", prose.Plural(len(c.Pools), "pool"))
				return nil
			case offline:
				fmt.Fprintf(out, "The configuration is valid: %s.\n", prose.Plural(len(c.Pools), "pool"))
				return nil
			}
			return a.checkOnline(cmd.Context(), c, out, undiscovered)
		},
	}
	only = addSelectFlag(cmd)
	cmd.Flags().BoolVar(&offline, "offline", false, "check the configuration only, and connect to nothing")
	cmd.Flags().BoolVar(&settings, "settings", false, "print the pool's settings and where each came from, and read no queue or target")
	return cmd
}

func keepOnly(c *config.Config, name string) error {
	var names []string
	for _, pool := range c.Pools {
		if pool.Name == name {
			c.Pools = []config.Pool{pool}
			return nil
		}
		names = append(names, pool.Name)
	}
	if near := setting.Nearest(name, names); near != "" {
		return usageError{fmt.Errorf("no pool is named %q: did you mean %q?", name, near)}
	}
	return usageError{fmt.Errorf("no pool is named %q", name)}
}

func (a *app) printSettings(out io.Writer, pool string, found discover.Result) error {
	path := a.findConfig()
	settings, err := config.Effective(config.Options{Path: path, Environ: a.environ, Catalog: adapters.catalog}, pool)
	if err != nil {
		return configError(path, err)
	}
	if admitted, isDiscovered := found.Pools[pool]; isDiscovered {
		settings = admitted.Table.Effective(admitted.Declaration)
	}
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "KEY\tVALUE\tFROM")
	for _, s := range settings {
		fmt.Fprintf(columns, "%s\t%s\t%s\n", s.Key, s.Value, s.From)
	}
	return columns.Flush()
}

// checkOnline fails with undiscovered, if that is set, but only after it has checked the rest.
func (a *app) checkOnline(ctx context.Context, c *config.Config, out io.Writer, undiscovered error) error {
	var (
		subjects []check.Subject
		problems setting.Problems
	)
	defer func() { check.Close(subjects) }()
	for _, pool := range c.Pools {
		opened, err := adapters.openPool(pool)
		if err != nil {
			problems.Nest("pools."+pool.Name, err)
			if pool.File != "" {
				problems[len(problems)-1].Message += " (in " + pool.File + ")"
			}
			continue
		}
		subjects = append(subjects, check.Subject{Config: pool, Adapters: opened})
	}
	if err := problems.Err(); err != nil {
		return configError(a.findConfig(), err)
	}
	tally, err := check.Pools(ctx, out, subjects)
	err = errors.Join(undiscovered, err, tally.Err(len(subjects)))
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
