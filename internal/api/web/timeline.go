package web

import (
	"math/bits"
	"net/http"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/view"
)

// The replies in this file are private to the dashboard, and may change in any release.

const (
	// slotsPerTimeline makes a slot a few pixels wide. The page joins those that are too close to tell apart.
	slotsPerTimeline = 300
	marksPerSlot     = 3
	defaultMarks     = 100
)

// A timeline is what a pool's charts draw. Its size does not grow with the range or the number of events.
type timeline struct {
	Now    time.Time `json:"now"`
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until"`
	Series series    `json:"series"`
	// Changes holds the changes of count, and Others every other event.
	Changes []slot `json:"changes"`
	Others  []slot `json:"others"`
	// Errors says what could not be read.
	Errors []string `json:"errors,omitempty"`
}

// A slot stands for all the events in a sliver of a timeline.
type slot struct {
	// First and Last are in milliseconds since the Unix epoch.
	First   int64       `json:"first"`
	Last    int64       `json:"last"`
	Count   int         `json:"count"`
	Symbols []string    `json:"symbols"`
	Latest  []view.Mark `json:"latest"`
}

// A markList is the latest events of a range, oldest first.
type markList struct {
	Total int         `json:"total"`
	Marks []view.Mark `json:"marks"`
}

func (s *server) timeline(r *http.Request) (timeline, error) {
	name := r.URL.Query().Get("name")
	span, err := s.rangeOf(r, time.Hour)
	if err != nil {
		return timeline{}, err
	}
	history, err := s.Backend.History(name, span)
	if err != nil {
		return timeline{}, err
	}
	daemon := s.Backend.Daemon()
	reply := timeline{Now: daemon.Time, Since: span.Since, Until: span.Until, Series: seriesOf(history)}
	if daemon.HistoryDays == 0 && daemon.Time.Sub(span.Since) > time.Hour+time.Minute {
		reply.Errors = append(reply.Errors, "This daemon keeps no history beyond the last hour. See history_days in its configuration.")
	}
	if history.Error != "" {
		reply.Errors = append(reply.Errors, "Some readings are missing: "+history.Error)
	}
	events, err := s.Backend.Events(r.Context(), api.Choice{Name: name}, span)
	if err != nil {
		reply.Errors = append(reply.Errors, "Some events are missing: "+err.Error())
	}
	if query := r.URL.Query(); !query.Has("since") && !query.Has("until") {
		reply.Since = firstRecorded(span, history.Points, events)
	}
	// A power of two stays the same while a young history grows.
	width := int64(1) << bits.Len64(uint64(reply.Until.Sub(reply.Since).Milliseconds()/slotsPerTimeline))
	reply.Changes, reply.Others = slotsOf(inLane(events, "changes"), width), slotsOf(inLane(events, "others"), width)
	return reply, nil
}

// firstRecorded is where to begin so that a young pool's history fills the charts.
func firstRecorded(span api.Range, points []api.Point, events []api.Event) time.Time {
	first := span.Until.Add(-time.Minute)
	if len(points) > 0 && points[0].Time.Before(first) {
		first = points[0].Time
	}
	if len(events) > 0 && events[0].Time.Before(first) {
		first = events[0].Time
	}
	if first.Before(span.Since) {
		return span.Since
	}
	return first
}

// inLane picks the changes of count, the other events, or of those just the overrides. With no lane, it picks all.
func inLane(events []api.Event, lane string) []api.Event {
	return slices.DeleteFunc(slices.Clone(events), func(event api.Event) bool {
		switch lane {
		case "changes":
			return event.Kind != api.EventScaled
		case "others":
			return event.Kind == api.EventScaled
		case "overrides":
			return event.Kind != api.EventOverride
		}
		return false
	})
}

// slotsOf counts slots from the epoch, so that an event stays in its slot as a live range slides.
func slotsOf(events []api.Event, widthMillis int64) []slot {
	slots := []slot{}
	for len(events) > 0 {
		next := slot{First: events[0].Time.UnixMilli()}
		for _, event := range events {
			if event.Time.UnixMilli()/widthMillis != next.First/widthMillis {
				break
			}
			next.Last = event.Time.UnixMilli()
			next.Count++
			if symbol := view.SymbolOf(event); !slices.Contains(next.Symbols, symbol) {
				next.Symbols = append(next.Symbols, symbol)
			}
		}
		next.Latest = latestMarks(events[:next.Count], marksPerSlot)
		slots, events = append(slots, next), events[next.Count:]
	}
	return slots
}

func latestMarks(events []api.Event, limit int) []view.Mark {
	marks := []view.Mark{}
	for _, event := range events[max(0, len(events)-limit):] {
		marks = append(marks, view.MarkOf(event))
	}
	return marks
}

func (s *server) marks(r *http.Request) (markList, error) {
	limit, err := limitOf(r, defaultMarks)
	if err != nil {
		return markList{}, err
	}
	span, err := s.rangeOf(r, time.Hour)
	if err != nil {
		return markList{}, err
	}
	events, err := s.Backend.Events(r.Context(), api.Choice{Name: r.URL.Query().Get("name")}, span)
	events = inLane(events, r.URL.Query().Get("lane"))
	return markList{len(events), latestMarks(events, limit)}, err
}
