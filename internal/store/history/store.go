package history

import (
	"slices"
	"sync"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/figure"
)

const (
	// What cannot be written stays in memory, within these limits.
	unwrittenSpan      = time.Hour
	unwrittenFineSpan  = 2 * time.Minute
	maxUnwrittenEvents = 10_000
)

// A Store holds figures, events and the scalers' saved states. Adding to it never waits for the disk.
type Store struct {
	file file

	// mu guards the rest. It is never held during I/O, and is taken after file.mu.
	mu sync.Mutex
	// keep is how long figures and events are kept. At zero they are not written.
	keep time.Duration
	unwritten
}

type unwritten struct {
	figures map[string][]figure.Figure
	events  []api.Event
}

// NewStore returns the Store in dir, which it does not touch yet. With keep at zero it holds only the last hour, in memory.
func NewStore(dir string, keep time.Duration) *Store {
	return &Store{file: file{dir: dir}, keep: keep, unwritten: unwritten{figures: map[string][]figure.Figure{}}}
}

// SetKeep changes how long figures and events are kept.
func (s *Store) SetKeep(keep time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keep = keep
}

// Keep returns how long figures and events are kept.
func (s *Store) Keep() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.keep
}

// AddFigure adds a Figure that lies within one minute. Those with the same start are merged.
func (s *Store) AddFigure(pool string, f *figure.Figure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.figures[pool] = figure.Append(s.figures[pool], f, 0)
}

// AddEvent adds an event.
func (s *Store) AddEvent(event api.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	event.Time = event.Time.UTC().Truncate(time.Millisecond)
	s.events = append(s.events, event)
}

// HasUnwrittenEvents reports whether a crash now would lose an event that is meant to be kept.
func (s *Store) HasUnwrittenEvents() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.keep > 0 && len(s.events) > 0
}

// HasUnwritten reports whether WriteAll has any figure or event to write.
func (s *Store) HasUnwritten() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.keep > 0 && len(s.events)+len(s.figures) > 0
}

// take removes what is to be written. Hold file.mu until it is written or put back, so that no reader misses it.
func (s *Store) take(withFigures bool) (taken unwritten) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keep == 0 {
		return taken
	}
	taken.events, s.events = s.events, nil
	if withFigures {
		taken.figures, s.figures = s.figures, map[string][]figure.Figure{}
	}
	return taken
}

func (s *Store) putBack(taken unwritten) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(taken.events, s.events...)
	for pool, figures := range taken.figures {
		s.figures[pool] = append(figures, s.figures[pool]...)
	}
}

// Trim bounds the memory taken by what has not been written.
func (s *Store) Trim(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = slices.Delete(s.events, 0, max(0, len(s.events)-maxUnwrittenEvents))
	oldest, oldestFine := now.Add(-unwrittenSpan), now.Add(-unwrittenFineSpan).Truncate(time.Minute)
	for pool, figures := range s.figures {
		kept := figures[:0]
		for i := range figures {
			switch f := &figures[i]; {
			case f.End().Before(oldest):
			case f.Start.Before(oldestFine):
				kept = figure.Append(kept, f, time.Minute)
			default:
				kept = append(kept, *f)
			}
		}
		if s.figures[pool] = kept; len(kept) == 0 {
			delete(s.figures, pool)
		}
	}
}
