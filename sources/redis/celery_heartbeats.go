package redis

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

const (
	// heartbeatPeriod is Celery's default. A worker announces its own.
	heartbeatPeriod = 2 * time.Second
	// hearingTime is how long it takes to hear every worker at that period.
	hearingTime = heartbeatPeriod + 500*time.Millisecond
	// A worker that misses this many heartbeats is silent: killed, or too busy to send them.
	missedHeartbeats = 5
	// forgetAfter is how long a worker that is silent or offline, or any other doubt, is remembered.
	forgetAfter      = time.Minute
	maxCeleryWorkers = 10_000
	maxNodeNameBytes = 300

	// The subscription is renewed after this much quiet, which shows whether the connection is alive,
	// and after this many messages, since the limit on replies counts from the last request.
	renewAfterQuiet    = 10 * time.Second
	renewAfterMessages = 100
	reconnectDelay     = time.Second
)

// Two workers on one host have the same name unless they are told otherwise.
type workerID struct {
	name string
	pid  int
}

// A celeryWorker is what one worker's heartbeats have said.
type celeryWorker struct {
	// active and processed are from the last heartbeat: the tasks running, and those ever started.
	active, processed int64
	// started and finished count from when the worker was first heard, and go on across a restart.
	started, finished int64
	mostActive        int64
	period            time.Duration
	offline, hadSlot  bool
	heard             time.Time
	// freeAt is when it last had a free slot, and so held no task that it had not started.
	freeAt time.Time
	// clashed is when its count last fell with no restart announced, as when two workers share an id.
	clashed time.Time
}

func (w celeryWorker) silentFrom() time.Time { return w.heard.Add(missedHeartbeats * w.period) }

type workerEvent struct {
	Type, Hostname    string
	PID               int
	Freq              float64
	Active, Processed *int64
}

// after returns the worker as it is once the event has been heard.
func (w celeryWorker) after(event workerEvent, now time.Time) celeryWorker {
	active, processed := *event.Active, *event.Processed
	switch {
	case processed < w.processed:
		if w.mostActive = 0; event.Type == "worker-heartbeat" && !w.offline {
			w.clashed = now
		}
	case !w.heard.IsZero() && now.Sub(w.clashed) > forgetAfter:
		w.started += processed - w.processed
		w.finished += max(0, (processed-active)-(w.processed-w.active))
	}
	// One heartbeat could fall between the end of a task and the start of the next, so it takes two.
	hasSlot := active == 0 || active < w.mostActive
	if hasSlot && w.hadSlot {
		w.freeAt = w.heard
	} else if processed == 0 && event.Type == "worker-online" {
		w.freeAt = now
	}
	w.active, w.processed, w.mostActive = active, processed, max(w.mostActive, active)
	w.period = max(heartbeatPeriod, time.Duration(min(event.Freq, time.Hour.Seconds())*float64(time.Second)))
	w.heard, w.hadSlot, w.offline = now, hasSlot, event.Type == "worker-offline"
	return w
}

// heartbeats is one subscription to the events that Celery's workers publish. Pools on one database share it.
type heartbeats struct {
	mu      sync.Mutex
	workers map[workerID]celeryWorker
	// since is when the present subscription began, and is zero while there is none.
	since      time.Time
	refused    bool
	overflowed time.Time
}

func heartbeatChannels(prefix string, database int) string {
	return fmt.Sprintf("%s/%d.celeryev/worker.*", escapeGlob(prefix), database)
}

var escapeGlob = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace

// listen keeps a subscription until ctx ends.
func (h *heartbeats) listen(ctx context.Context, c *client, channels string) {
	for ctx.Err() == nil {
		refused := isRefused(h.subscribe(ctx, c, channels))
		h.mu.Lock()
		h.since, h.refused = time.Time{}, refused
		h.mu.Unlock()
		delay := reconnectDelay
		if refused {
			delay = peekRest
		}
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
	}
}

func (h *heartbeats) subscribe(ctx context.Context, c *client, channels string) error {
	subscription := c.PSubscribe(ctx)
	// Closing is the only way to interrupt a read.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = subscription.Close() })
	for {
		// Subscribing again serves as a PING, and needs no further permission.
		if err := subscription.PSubscribe(ctx, channels); err != nil {
			return err
		}
		for received := range renewAfterMessages {
			reply, err := subscription.ReceiveTimeout(ctx, renewAfterQuiet)
			if received > 0 && errors.Is(err, os.ErrDeadlineExceeded) {
				break
			} else if err != nil {
				return err
			}
			h.receive(reply, time.Now())
		}
	}
}

func (h *heartbeats) receive(reply any, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	message, ok := reply.(*goredis.Message)
	if !ok {
		if h.since.IsZero() {
			h.since, h.refused = now, false
		}
		maps.DeleteFunc(h.workers, func(_ workerID, w celeryWorker) bool { return now.Sub(w.silentFrom()) > forgetAfter })
		return
	}
	var (
		envelope struct{ Body []byte }
		event    workerEvent
	)
	if json.Unmarshal([]byte(message.Payload), &envelope) != nil || json.Unmarshal(envelope.Body, &event) != nil ||
		event.Active == nil || event.Processed == nil || min(*event.Active, *event.Processed) < 0 || len(event.Hostname) > maxNodeNameBytes {
		return
	}
	id := workerID{event.Hostname, event.PID}
	if worker, known := h.workers[id]; known || len(h.workers) < maxCeleryWorkers {
		h.workers[id] = worker.after(event, now)
	} else {
		h.overflowed = now
	}
}

// A hearing is what the heartbeats say of some workers at one moment.
type hearing struct {
	workers map[workerID]celeryWorker
	// complete says that every worker has had time to be heard.
	complete, refused bool
}

// hear returns the workers whose names match the pattern, or all of them if it is empty.
func (h *heartbeats) hear(pattern string, now time.Time) hearing {
	h.mu.Lock()
	defer h.mu.Unlock()
	heard := hearing{
		workers: map[workerID]celeryWorker{}, refused: h.refused,
		complete: !h.since.IsZero() && now.Sub(h.since) >= hearingTime && now.Sub(h.overflowed) > forgetAfter,
	}
	for id, worker := range h.workers {
		if matches, _ := path.Match(pattern, id.name); matches || pattern == "" {
			heard.workers[id] = worker
		}
	}
	return heard
}
