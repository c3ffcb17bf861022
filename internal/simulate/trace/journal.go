package trace

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/store/journal"
	"github.com/qscaled/qscaled/scaler"
)

// Bounds on what is kept of a journal.
const maxReadings, maxPoolNames = 2_000_000, 100

// unknown stands for a figure that a reading lacks. No real one is negative.
const unknown = -1

// A reading is the part of an observation that a simulation is built from.
type reading struct {
	// next is the time of the reading that follows in the file.
	time, next time.Time
	line       int
	// afterSetBack marks a reading whose totals have risen over a stretch that was left out.
	afterSetBack bool
	// lag is how long before time the totals were true.
	lag                                  time.Duration
	ready, inFlight, enqueued, completed float64
	desired, serving, cpu                float64
	hasAge                               bool
	// prefetched messages are counted in ready, since they wait, and not in inFlight.
	prefetched float64
}

// held counts the messages that have arrived and are not complete.
func (r reading) held() float64 { return r.ready + max(r.inFlight, 0) }

func figure[T int64 | float64](value *T) float64 {
	if value == nil || *value < 0 {
		return unknown
	}
	return float64(*value)
}

func readingOf(seen scaler.Observation, line int) reading {
	q := seen.Queue
	r := reading{
		time: seen.Time, line: line, lag: time.Duration(min(max(q.StatsLagSeconds, 0), 86400) * float64(time.Second)),
		ready: float64(q.Ready), inFlight: figure(q.InFlight), enqueued: figure(q.EnqueuedTotal), completed: figure(q.CompletedTotal),
		desired: unknown, serving: unknown, cpu: unknown, hasAge: q.OldestAgeSeconds != nil,
	}
	if r.prefetched = min(figure(q.Prefetched), r.inFlight); r.prefetched != unknown {
		r.ready, r.inFlight = r.ready+r.prefetched, r.inFlight-r.prefetched
	}
	if w := seen.Workers; w != nil {
		r.desired, r.serving, r.cpu = float64(w.Desired), float64(w.Ready), figure(w.CPUPercent)
	}
	return r
}

func readJournal(text io.Reader, options Options) (*Trace, error) {
	t := &Trace{}
	readings, err := t.readPool(journal.NewReader(text), options.Pools)
	if err != nil {
		return nil, err
	}
	readings = t.putInOrder(readings)
	if len(readings) < 2 {
		return nil, fmt.Errorf("has %s of the queue, and arrivals show only between two", prose.Plural(len(readings), "whole reading"))
	}
	first, last := readings[0], readings[len(readings)-1]
	if err := checkLength(first.time, last.time, first.line, last.line); err != nil {
		return nil, err
	}
	t.Began = first.time.Format(beganLayout)
	if t.Pool != "" {
		t.note("The journal's pool is %.100q.", t.Pool)
	}
	t.measureVisibility(readings)
	t.deriveLoad(readings, options)
	t.measureModel(readings)
	return t, nil
}

// putInOrder sorts the readings, since rotated files may be joined in any order. Where the clock was
// set back, it keeps only the first pass over that time, because two mixed would look like bursts.
func (t *Trace) putInOrder(readings []reading) []reading {
	// A longer step forward is a file that was joined out of turn, not the time between two polls.
	const longestPoll = 10 * time.Minute
	for i := range readings {
		readings[i].next = readings[min(i+1, len(readings)-1)].time
	}
	slices.SortStableFunc(readings, func(a, b reading) int { return a.time.Compare(b.time) })
	kept, firstLeftOut := readings[:min(1, len(readings))], math.MaxInt
	for _, r := range readings[len(kept):] {
		last := kept[len(kept)-1]
		if r.time.Equal(last.time) || (r.line > last.line && r.time.Before(last.next) && last.next.Sub(last.time) <= longestPoll) {
			firstLeftOut = min(firstLeftOut, r.line)
			continue
		}
		r.afterSetBack = r.line > last.line && last.next.Before(last.time)
		kept = append(kept, r)
	}
	if leftOut := len(readings) - len(kept); leftOut > 0 {
		t.note("Left out %s whose time repeats or goes back over time already read, the first at line %d.", prose.Plural(leftOut, "reading"), firstLeftOut)
	}
	return kept
}

// readPool returns the readings of the journal's only pool, or of the only one that is wanted.
func (t *Trace) readPool(lines *journal.Reader, wanted []string) ([]reading, error) {
	var (
		readings     []reading
		pools        = map[string]bool{}
		matches, bad int
		firstBad     error
	)
	for {
		seen, err := lines.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if _, isLine := errors.AsType[*journal.LineError](err); isLine {
			if bad++; firstBad == nil {
				firstBad = err
			}
			continue
		} else if err != nil {
			return nil, err
		}
		if match := slices.Contains(wanted, seen.Pool); !pools[seen.Pool] && (match || len(pools) < maxPoolNames) {
			if match {
				matches++
			}
			if match || len(pools) == 0 {
				t.Pool, readings = seen.Pool, nil
			}
			pools[seen.Pool] = true
		}
		// A partial reading is a lower bound, whose recovery would look like a burst.
		if seen.Pool != t.Pool || seen.Queue == nil || seen.QueueError != "" {
			continue
		}
		if len(readings) == maxReadings {
			return nil, fmt.Errorf("line %d: the pool has over %s readings: cut the journal shorter", lines.Line(), prose.Count(maxReadings))
		}
		readings = append(readings, readingOf(seen, lines.Line()))
	}
	switch {
	case len(pools) > 1 && matches != 1:
		names := slices.Sorted(maps.Keys(pools))
		return nil, fmt.Errorf("holds several pools: choose one with --pool, such as %.200q", strings.Join(names[:min(len(names), 10)], ", "))
	case bad > len(readings):
		return nil, firstBad
	case bad > 0:
		t.note("Left out %s that could not be read, the first at %v.", prose.Plural(bad, "line"), firstBad)
	}
	return readings, nil
}
