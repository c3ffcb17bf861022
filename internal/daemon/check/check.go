// Package check reads every pool once and reports what the daemon would do. It changes nothing.
package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/qscaled/qscaled/internal/adapter/preflight"
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/view"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/guard"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

const poolsAtOnce = 16

// A Subject is a pool with its sources and target open.
type Subject struct {
	Config   config.Pool
	Adapters pool.Adapters
}

// A Tally counts the pools that failed the check, or could not be fully checked.
type Tally struct {
	Unreadable int
	// Stuck pools want a change that cannot be made.
	Stuck int
	// Untested pools may or may not have permission to scale.
	Untested int
}

// Err says how many of all the pools failed the check, if any did.
func (t Tally) Err(pools int) (err error) {
	if t.Unreadable > 0 {
		err = fmt.Errorf("%s of %d could not be read; the causes are above", prose.Plural(t.Unreadable, "pool"), pools)
	}
	if t.Stuck > 0 {
		err = errors.Join(err, fmt.Errorf("%s of %d cannot be scaled; what to change is above", prose.Plural(t.Stuck, "pool"), pools))
	}
	return err
}

type finding struct {
	pool     *api.Pool
	warnings []string
	// labels are the target's and then the sources'.
	labels []string
	preflight.Result
}

// Close closes the subjects' adapters side by side, so that the waits for stuck ones do not add up.
func Close(subjects []Subject) {
	var closing sync.WaitGroup
	for _, subject := range subjects {
		closing.Go(func() { _ = subject.Adapters.Close() })
	}
	closing.Wait()
}

// Pools reports on one pool in full, or on several with a line each.
func Pools(ctx context.Context, out io.Writer, subjects []Subject) (tally Tally, err error) {
	findings := make([]finding, len(subjects))
	var group errgroup.Group
	group.SetLimit(poolsAtOnce)
	for i := range subjects {
		// The caller's copy gets the guards, so that Close waits for a stuck call.
		subjects[i].Adapters = subjects[i].Adapters.Guarded()
		group.Go(func() (err error) {
			findings[i], err = examine(ctx, subjects[i])
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return tally, err
	}
	if len(findings) == 1 {
		findings[0].printInFull(out)
	} else if len(findings) > 1 {
		printBriefly(out, findings)
	}
	for _, f := range findings {
		switch {
		case f.pool.QueueError != "" || f.pool.WorkersError != "":
			tally.Unreadable++
		case f.Obstacle != "":
			tally.Stuck++
		case !f.Permitted:
			tally.Untested++
		}
	}
	return tally, nil
}

func (f *finding) printInFull(out io.Writer) {
	fmt.Fprintln(out, view.Terminal{}.Explain(f.pool, nil, f.pool.Time))
	for _, warning := range f.warnings {
		fmt.Fprintf(out, "Warning: %s\n", view.Clean(secret.ScrubText(warning)))
	}
	fmt.Fprintf(out, "%s: %s\n\n", f.pool.Pool, f.verdict())
}

// namedRead matches the start of a target's error, where it names the pool's own workers.
var namedRead = regexp.MustCompile(`^read \w+ "[^"]*": `)

// printBriefly gives each pool a line, and then each distinct error and warning once.
func printBriefly(out io.Writer, findings []finding) {
	notes := newNotes()
	for _, f := range findings {
		note := func(kind, text string) {
			if text == "" {
				return
			}
			// Labels name the pool's own queue and workers, which would make every note distinct.
			for _, label := range f.labels {
				text = strings.TrimPrefix(text, label+": ")
			}
			notes.add(f.pool.Pool, kind+view.Clean(secret.ScrubText(text)))
		}
		verdict := f.verdict()
		if f.pool.QueueError != "" {
			verdict += "; a queue cannot be read"
		}
		fmt.Fprintf(out, "%s: %s\n", f.pool.Pool, verdict)
		queueErrors := f.pool.QueueError
		for _, label := range f.labels {
			queueErrors = strings.ReplaceAll(queueErrors, "; "+label+": ", "\x00")
		}
		for text := range strings.SplitSeq(queueErrors, "\x00") {
			note("Cannot read a queue: ", text)
		}
		note("Cannot read the target: ", namedRead.ReplaceAllString(f.pool.WorkersError, ""))
		for _, warning := range f.warnings {
			// Some warnings make no sense without a subject, such as "gave no totals".
			if slices.ContainsFunc(f.labels[1:], func(source string) bool { return strings.HasPrefix(warning, source+": ") }) {
				note("Warning: a source: ", warning)
			} else {
				note("Warning: ", warning)
			}
		}
	}
	fmt.Fprintln(out)
	notes.print(out)
	fmt.Fprintln(out, "`qscaled check POOL` shows one pool in full.")
}

func examine(ctx context.Context, s Subject) (f finding, err error) {
	options := pool.Options{Config: s.Config, Adapters: s.Adapters, Log: slog.New(slog.DiscardHandler)}
	if f.pool, err = pool.Preview(ctx, options); err != nil {
		return f, err
	}
	// They are printed last, next to the verdict.
	f.warnings, f.pool.Warnings = f.pool.Warnings, nil
	f.labels = []string{s.Adapters.TargetLabel}
	for _, source := range s.Adapters.Sources {
		f.labels = append(f.labels, source.Label)
	}
	f.preflight(ctx, s)
	return f, nil
}

// preflight asks the target whether the decision could be carried out.
func (f *finding) preflight(ctx context.Context, s Subject) {
	target, ok := s.Adapters.Target.(preflight.Target)
	if !ok || f.pool.Workers == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, s.Config.Timeout)
	defer cancel()
	replicas := *f.pool.Decision.Replicas
	result, err := guard.Call(ctx, s.Adapters.TargetGuard, func(ctx context.Context) (preflight.Result, error) {
		return target.Preflight(ctx, replicas), nil
	})
	if f.Result = result; err != nil {
		f.Obstacle = err.Error()
	}
	if f.Obstacle == "" {
		return
	}
	warning := s.Adapters.TargetLabel + ": " + f.Obstacle
	f.warnings = slices.DeleteFunc(f.warnings, func(other string) bool { return other == warning })
	if s.Config.DryRun || replicas == f.pool.Workers.Desired && !f.Stalled {
		f.warnings, f.Obstacle = append(f.warnings, warning), ""
	}
}

func (f *finding) verdict() string {
	p := f.pool
	switch {
	case p.Workers == nil:
		return "the target cannot be read, so nothing would change"
	case *p.Decision.Replicas == p.Workers.Desired && f.Obstacle != "":
		return "cannot run " + prose.Plural(p.Workers.Desired, "worker") + ": " + view.Clean(secret.ScrubText(f.Obstacle))
	case *p.Decision.Replicas == p.Workers.Desired:
		return "would keep " + prose.Plural(p.Workers.Desired, "worker")
	}
	change := fmt.Sprintf("scale from %s to %s", prose.Count(p.Workers.Desired), prose.Plural(*p.Decision.Replicas, "worker"))
	if f.Obstacle != "" {
		return "cannot " + change + ": " + view.Clean(secret.ScrubText(f.Obstacle))
	}
	return "would " + change
}
