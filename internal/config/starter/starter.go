// Package starter writes a first configuration from a queue's URL and a target.
package starter

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/qscaled/qscaled/internal/prose"
)

// Answers is what the user has said so far. The flags of `qscaled init` fill it.
type Answers struct {
	URL, SourceType, Queue, Layout, Group, Stream, Prefix string
	Target                                                string
	Name, TargetAge                                       string
	Min, Max                                              int
	// Ready is a path into an HTTP reply.
	Ready string
	// Concurrency is empty if it is to be learnt.
	Concurrency string
}

// Ask gets a missing answer from the user. It is nil where nobody can be asked.
type Ask func(question string) (string, error)

// A Draft is a configuration ready to be saved.
type Draft struct {
	Text string
	// Pool is the pool's tables alone, for adding to a file.
	Pool string
	// HoldsSecret says that the queue's URL has a credential in it, or may have.
	HoldsSecret bool
}

// Adapters lists what a configuration can be written for. Earlier ones are tried first.
type Adapters struct {
	Sources   []Source
	Targets   []Target
	Notifiers []Notifier
}

// A Notifier is mentioned in a comment, with an example if it has an ExampleURL.
type Notifier struct{ Type, ExampleURL string }

const preamble = "# Try this with `qscaled check`, which changes nothing, then start `qscaled run`.\n\n"

const outline = `[pools.%[1]s]
# The fewest and the most workers. With min = 0 an idle pool stops altogether.
min = %[2]d
max = %[3]d
# How long a message may wait. qscaled learns how many workers that takes.
target_age = %[4]s
# How many messages one worker runs at once: its threads or processes, not its prefetch.
# Set it if workers fetch messages ahead, or those that wait inside a worker can look started.
%[7]s
# Or scale on a fixed number of waiting messages for each worker.
# backlog_per_worker = 30
# With target_age, workers start ahead of load that repeats. To only see what it would do:
# forecast = "observe"

[pools.%[1]s.source]
%[5]s
[pools.%[1]s.target]
%[6]s`

// Write drafts the configuration, asking for whatever is missing.
func (a Adapters) Write(answers Answers, ask Ask) (Draft, error) {
	source := &Form{Answers: answers, ask: ask}
	a.writeSource(source)
	target := &Form{Answers: answers, ask: ask, err: source.err}
	workers := a.writeTarget(target)
	concurrency := target.concurrencyLine()
	if target.err != nil {
		return Draft{}, target.err
	}
	pool := fmt.Sprintf(outline, bareOrQuoted(cmp.Or(answers.Name, workers)), answers.Min, answers.Max, quote(answers.TargetAge),
		source.lines, target.lines, concurrency)
	text := fmt.Sprintf("%s%s\n# Alerts always go to the log. To be told as well (%s):\n", preamble, pool,
		prose.List(collect(a.Notifiers, func(n Notifier) string { return n.Type }), "or"))
	for _, n := range a.Notifiers {
		if n.ExampleURL != "" {
			text += fmt.Sprintf("# [[notify]]\n# type = %s\n# url = %s\n", quote(n.Type), quote(n.ExampleURL))
		}
	}
	// A token can be in the user's place, or in the query.
	return Draft{text, pool, source.Address.User != nil || source.Address.RawQuery != ""}, nil
}

// concurrencyLine asks a question that may be left unanswered.
func (f *Form) concurrencyLine() string {
	const question = "how many messages one worker runs at once (not its prefetch), or Enter to have that learnt"
	if f.Concurrency == "" && f.ask != nil && f.err == nil {
		f.Concurrency, f.err = f.ask(capital(question))
	}
	for f.err == nil && strings.TrimSpace(f.Concurrency) != "" {
		if slots, err := strconv.Atoi(strings.TrimSpace(f.Concurrency)); err == nil && slots > 0 {
			return fmt.Sprint("concurrency = ", slots)
		}
		if f.err = errors.New("--concurrency must be a whole number of 1 or more"); f.ask != nil {
			f.Concurrency, f.err = f.ask("That must be a whole number of 1 or more\n" + capital(question))
		}
	}
	return "# concurrency = 1"
}

// Save keeps the mode of a file that it replaces, unless there is a secret to protect.
func (d Draft) Save(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	mode := []renameio.Option{renameio.WithStaticPermissions(0o644), renameio.WithExistingPermissions()}
	if d.HoldsSecret {
		mode = []renameio.Option{renameio.WithStaticPermissions(0o600)}
	}
	file, err := renameio.NewPendingFile(path, mode...)
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := file.WriteString(d.Text); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// collect returns one text for each item, leaving out the empty ones.
func collect[T any](items []T, text func(T) string) (texts []string) {
	for _, item := range items {
		if t := text(item); t != "" {
			texts = append(texts, t)
		}
	}
	return texts
}
