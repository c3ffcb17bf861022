package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/config/starter"
)

func (a *app) initCommand() *cobra.Command {
	var (
		answers    starter.Answers
		force, add bool
	)
	cmd := &cobra.Command{
		Use:   "init [QUEUE_URL [TARGET]]",
		Short: "Write a first configuration",
		Long:  "Writes ./" + localConfigPath + ", or the file named by --config (- for standard output).\nOn a terminal it asks for whatever is missing.",
		Example: "  qscaled init redis://localhost:6379 nomad:ingest --queue documents\n" +
			"  qscaled init amqp://monitor:secret@localhost compose:shop/worker --queue orders\n" +
			"  qscaled init redis://localhost:6379 supervisor:worker --layout laravel --queue default\n" +
			"  qscaled init https://sqs.eu-west-1.amazonaws.com/123456789012/documents ecs:main/ingest",
		Args: cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			args = append(args, "", "")
			answers.URL, answers.Target = cmp.Or(args[0], answers.URL), cmp.Or(args[1], answers.Target)
			path := cmp.Or(a.configPath(), localConfigPath)
			if _, err := os.Lstat(path); path != "-" && !force && !add && !errors.Is(err, fs.ErrNotExist) {
				return usageError{fmt.Errorf("%s already exists: add a pool to it with --add, name another file with --config, or replace it with --force", path)}
			}
			return untilInterrupted(cmd.Context(), func() error { return a.writeStarter(cmd, answers, path, add) })
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&answers.URL, "url", "", "the queue's `URL`")
	flags.StringVar(&answers.Target, "target", "", "the `WORKERS`: "+adapters.starter.TargetForms())
	flags.StringVar(&answers.SourceType, "type", "", "the source's `TYPE`, where the URL does not show it")
	flags.StringVar(&answers.Queue, "queue", "", "the queue's `NAME`, Kafka topics, or a Prometheus query")
	flags.StringVar(&answers.Layout, "layout", "", "the job `LIBRARY` on Redis or in a database, such as sidekiq or laravel")
	flags.StringVar(&answers.Prefix, "prefix", "", "the `PREFIX` of the job library's Redis keys, such as Laravel's REDIS_PREFIX")
	flags.StringVar(&answers.Group, "group", "", "the consumer `GROUP`, or the NATS consumer")
	flags.StringVar(&answers.Stream, "stream", "", "the NATS `STREAM`")
	flags.StringVar(&answers.Ready, "ready", "", "the `PATH` of the number of waiting messages in an HTTP API's JSON, such as stats.mail.size")
	flags.StringVar(&answers.Name, "name", "", "the pool's `NAME` (default: the job's or service's)")
	flags.StringVar(&answers.TargetAge, "target-age", "60s", "how long a message may `WAIT`")
	flags.StringVar(&answers.Concurrency, "concurrency", "", "the `NUMBER` of messages that one worker runs at once, not its prefetch (default: learnt)")
	flags.IntVar(&answers.Min, "min", 1, "the fewest workers")
	flags.IntVar(&answers.Max, "max", 10, "the most workers")
	flags.BoolVar(&force, "force", false, "replace the file if it exists")
	flags.BoolVar(&add, "add", false, "add the pool to the end of an existing file")
	cmd.MarkFlagsMutuallyExclusive("add", "force")
	var types, layouts []string
	for _, source := range adapters.starter.Sources {
		types, layouts = append(types, source.Type), append(layouts, source.Layouts...)
	}
	completeFlag(cmd, "type", types...)
	completeFlag(cmd, "layout", slices.Compact(slices.Sorted(slices.Values(layouts)))...)
	return cmd
}

func (a *app) writeStarter(cmd *cobra.Command, answers starter.Answers, path string, add bool) error {
	draft, err := adapters.starter.Write(answers, askOnTerminal(cmd))
	if err != nil {
		return usageError{err}
	}
	if _, err := config.Load(config.Options{Text: []byte(draft.Text), Environ: a.environ, Catalog: adapters.catalog}); err != nil {
		return configError("that configuration", err)
	}
	if path == "-" {
		if draft.HoldsSecret {
			return usageError{errors.New("the URL has a login or a query, which may be secret and is never printed: write to a file instead")}
		}
		_, err := fmt.Fprint(cmd.OutOrStdout(), draft.Text)
		return err
	}

	did := "Wrote"
	if add {
		if err := a.addPool(draft, path); err != nil {
			return err
		}
		did = "Added a pool to"
	} else if err := draft.Save(path); err != nil {
		return fmt.Errorf("%w: name a file that you can write with --config", err)
	}
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "%s %s with min = %d, max = %d and target_age = %q; edit it to change them.\n", did, path, answers.Min, answers.Max, answers.TargetAge)
	if draft.HoldsSecret {
		fmt.Fprintln(out, "The URL may hold a secret, so only you can read the file.")
	}
	flag := ""
	if path != localConfigPath && path != config.DefaultPath {
		flag = " --config " + path
	}
	fmt.Fprintf(out, "Next: `qscaled check%s`, then `qscaled run%[1]s`.\n", flag)
	return nil
}

// askOnTerminal returns nil if there is no terminal to ask on.
func askOnTerminal(cmd *cobra.Command) starter.Ask {
	input, isFile := cmd.InOrStdin().(*os.File)
	if !isFile || !term.IsTerminal(int(input.Fd())) {
		return nil
	}
	lines := bufio.NewScanner(input)
	return func(question string) (string, error) {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s\n> ", question)
		if !lines.Scan() {
			return "", errors.New("no answer was given, so nothing was written")
		}
		return lines.Text(), nil
	}
}
