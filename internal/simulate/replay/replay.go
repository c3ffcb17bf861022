// Package replay decides again on recorded observations.
package replay

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/store/journal"
	"github.com/qscaled/qscaled/scaler"
)

// Run writes a decision for each line, or only for those of onlyPool if that is set.
// It names each bad line and goes on, so that one bad line does not lose the rest of a journal.
func Run(pools []config.Pool, onlyPool string, input io.Reader, stdout, stderr io.Writer) (err error) {
	scalers := map[string]*scaler.Scaler{}
	for _, pool := range pools {
		if scalers[pool.Name], err = scaler.New(pool.Policy); err != nil {
			return err
		}
	}
	lines, decisions := journal.NewReader(input), json.NewEncoder(stdout)
	decisions.SetEscapeHTML(false)
	skipped, unknownPools := 0, map[string]bool{}
	order := timeOrder{stderr: stderr, last: map[string]time.Time{}}
	defer order.sumUp()
	for {
		seen, err := lines.Next()
		if seen.Pool == "" && len(pools) == 1 {
			seen.Pool = pools[0].Name
		}
		_, badLine := errors.AsType[*journal.LineError](err)
		switch {
		case errors.Is(err, io.EOF) && skipped > 0:
			return fmt.Errorf("%s could not be replayed", prose.Plural(skipped, "line"))
		case errors.Is(err, io.EOF):
			return nil
		case badLine:
			skipped++
			fmt.Fprintln(stderr, "qscaled:", err)
		case err != nil:
			return err
		case onlyPool != "" && seen.Pool != onlyPool:
		case scalers[seen.Pool] == nil:
			if skipped++; !unknownPools[seen.Pool] {
				unknownPools[seen.Pool] = true
				fmt.Fprintf(stderr, "qscaled: line %d: the configuration has no pool %q: add it, or choose one with --pool\n", lines.Line(), seen.Pool)
			}
		default:
			order.check(seen, lines.Line())
			if err := decisions.Encode(scalers[seen.Pool].Decide(seen)); err != nil {
				return err
			}
		}
	}
}

// timeOrder tells of the lines whose time does not advance. They are still decided, since each line is owed an answer.
type timeOrder struct {
	stderr io.Writer
	last   map[string]time.Time
	faults int
}

func (o *timeOrder) check(seen scaler.Observation, line int) {
	last, known := o.last[seen.Pool]
	o.last[seen.Pool] = seen.Time
	// The daemon marks the line itself when its clock jumps.
	if !known || seen.Time.After(last) || seen.Resumed || seen.TookOver {
		return
	}
	if o.faults++; o.faults > 1 {
		return
	}
	how := "repeats that of the pool's line before"
	if seen.Time.Before(last) {
		how = "is " + prose.Duration(last.Sub(seen.Time)) + " earlier than that of the pool's line before"
	}
	fmt.Fprintf(o.stderr, "qscaled: warning: line %d: the time %s. Such a line is decided as if no time had passed. If you joined several files, put the oldest first.\n", line, how)
}

func (o *timeOrder) sumUp() {
	if o.faults > 1 {
		fmt.Fprintf(o.stderr, "qscaled: warning: the time repeated or went back on %s in all.\n", prose.Plural(o.faults, "line"))
	}
}
