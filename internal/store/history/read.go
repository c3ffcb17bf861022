package history

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/figure"
)

// Figures returns those of a pool that overlap the time from since to until, oldest first, merged to be step long.
// Step is 0 for the finest there are, or else divides a minute or is whole minutes. Whole hours are by far the
// fastest to read, and the first and last then hold only the minutes within the range.
// With an error it still returns what could be read.
func (s *Store) Figures(pool string, since, until time.Time, step time.Duration) ([]figure.Figure, error) {
	var figures []figure.Figure
	add := func(f *figure.Figure) {
		if f.End().After(since) && f.Start.Before(until) {
			figures = figure.Append(figures, f, step)
		}
	}
	var damaged error
	first, last, pools := hourOf(since), hourOf(until), []string{pool}
	decode := func(_, block []byte) {
		if figure.Decode(block, add) != nil {
			damaged = s.damaged()
		}
	}
	s.file.mu.Lock()
	defer s.file.mu.Unlock()
	err := s.viewKept(func(tx *bbolt.Tx) {
		if minutes := tx.Bucket(minutesBucket); step >= time.Hour && step%time.Hour == 0 && last > first {
			scan(minutes, first, first, pools, decode)
			scan(tx.Bucket(hoursBucket), first+1, last-1, pools, decode)
			scan(minutes, last, last, pools, decode)
		} else {
			figures = slices.Grow(figures, int(min(until.Sub(since), s.Keep())/max(step, time.Minute))+1)
			scan(minutes, first, last, pools, decode)
		}
		scanRecent(tx, recentFigures, first, last, pools, decode)
	})
	s.mu.Lock()
	for i := range s.figures[pool] {
		add(&s.figures[pool][i])
	}
	s.mu.Unlock()
	return inOrder(figures, step), cmp.Or(err, damaged)
}

// inOrder mends the order of figures from before and after the clock was set back.
func inOrder(figures []figure.Figure, step time.Duration) []figure.Figure {
	for i := 1; i < len(figures); i++ {
		if figures[i].Start.Before(figures[i-1].Start) {
			slices.SortStableFunc(figures, func(a, b figure.Figure) int { return a.Start.Compare(b.Start) })
			return figure.Thin(figures, step)
		}
	}
	return figures
}

// Events returns those of some pools and of the whole daemon or, given none, all of them, from since to until
// and oldest first. It stops with api.ErrTooMany after limit. With any other error it returns what could be read.
func (s *Store) Events(pools []string, since, until time.Time, limit int) ([]api.Event, error) {
	if len(pools) == 0 {
		pools = nil
	} else {
		pools = slices.Sorted(slices.Values(append([]string{""}, pools...)))
	}
	var events []api.Event
	add := func(event api.Event) {
		if _, wanted := slices.BinarySearch(pools, event.Pool); !event.Time.Before(since) && !event.Time.After(until) && (pools == nil || wanted) {
			events = append(events, event)
		}
	}
	found, err := s.copyEvents(pools, hourOf(since), hourOf(until))
	for i, lines := range slices.Concat(found.packed, found.plain) {
		if i < len(found.packed) {
			lines, _ = decompress(lines)
		}
		if len(lines) == 0 {
			err = cmp.Or(err, s.damaged())
		}
		for line := range bytes.Lines(lines) {
			var event api.Event
			if json.Unmarshal(line, &event) == nil {
				add(event)
			}
		}
		if found.bytes > mostEventBytes || len(events) > limit {
			return nil, fmt.Errorf("%w are in that range: name a pool, or a shorter time", api.ErrTooMany)
		}
	}
	for _, event := range found.unwritten {
		add(event)
	}
	slices.SortStableFunc(events, func(a, b api.Event) int { return a.Time.Compare(b.Time) })
	return events, err
}

const mostEventBytes = 64 << 20

// eventRecords are copied out as they are stored, so that no save waits for them to be decoded.
type eventRecords struct {
	packed, plain [][]byte
	bytes         int
	unwritten     []api.Event
}

func (s *Store) copyEvents(pools []string, firstHour, lastHour uint64) (found eventRecords, err error) {
	copyTo := func(records *[][]byte) func(_, value []byte) {
		return func(_, value []byte) {
			if found.bytes += len(value); found.bytes <= mostEventBytes {
				*records = append(*records, bytes.Clone(value))
			}
		}
	}
	s.file.mu.Lock()
	defer s.file.mu.Unlock()
	err = s.viewKept(func(tx *bbolt.Tx) {
		scan(tx.Bucket(eventsBucket), firstHour, lastHour, pools, copyTo(&found.packed))
		scanRecent(tx, recentEvents, firstHour, lastHour, pools, copyTo(&found.plain))
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	found.unwritten = slices.Clone(s.events)
	return found, err
}

// States returns each pool's last saved state. One whose last is damaged has none, since an older one could let it shrink early.
func (s *Store) States() (map[string][]byte, error) {
	s.file.mu.Lock()
	defer s.file.mu.Unlock()
	defer s.file.close()
	states := map[string][]byte{}
	var damaged error
	err := s.file.view(func(tx *bbolt.Tx) error {
		for _, bucket := range [][]byte{statesBucket, newerStatesBucket} {
			scan(tx.Bucket(bucket), 0, math.MaxUint64, nil, func(pool, packed []byte) {
				var err error
				if states[string(pool)], err = decompress(packed); err != nil {
					delete(states, string(pool))
					damaged = s.damaged()
				}
			})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return states, damaged
}

// viewKept reads the file unless history is off.
func (s *Store) viewKept(read func(*bbolt.Tx)) error {
	if s.Keep() == 0 {
		return nil
	}
	return s.file.view(func(tx *bbolt.Tx) error {
		read(tx)
		return nil
	})
}

func (s *Store) damaged() error { return fmt.Errorf("%s: %w", s.file.path(), ErrDamaged) }

func scanRecent(tx *bbolt.Tx, prefix []byte, first, last uint64, pools []string, visit func(pool, value []byte)) {
	for _, hour := range recentHours(tx, prefix) {
		if hour >= first && hour <= last {
			scan(tx.Bucket(recentBucket(prefix, hour)), 0, math.MaxUint64, pools, visit)
		}
	}
}
