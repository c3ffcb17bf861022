package redis

import (
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/qscaled/qscaled/scaler"
)

// A script plays heartbeats and polls to a layout, on a clock of its own.
type script struct {
	beats  heartbeats
	layout *celery
	now    time.Time
}

func newScript() *script {
	return &script{beats: heartbeats{workers: map[workerID]celeryWorker{}, since: past}, layout: newCelery(Config{}), now: past.Add(time.Minute)}
}

func (s *script) publish(kind, name string, active, processed int) {
	body := fmt.Appendf(nil, `{"type":"worker-%s","hostname":%q,"pid":1,"freq":2.0,"active":%d,"processed":%d}`, kind, name, active, processed)
	s.beats.receive(&goredis.Message{Payload: `{"body":"` + base64.StdEncoding.EncodeToString(body) + `"}`}, s.now)
}

// poll lets a second pass either side of a poll that finds these tasks in the list and the hash.
func (s *script) poll(ready int64, tags ...string) scaler.Queue {
	s.now = s.now.Add(time.Second)
	held := unacked{sample: sample{total: int64(len(tags)), jobs: int64(len(tags))}, due: map[string]heldTask{}}
	for _, tag := range tags {
		task, known := s.layout.held.due[tag]
		if !known {
			task = heldTask{seen: s.now, since: s.now}
		}
		held.due[tag] = task
	}
	s.layout.held, s.layout.heard = held, s.beats.hear("", s.now)
	queue := scaler.Queue{Ready: ready}
	s.layout.addHeldAndRunning(&queue, new(oldest), s.now)
	s.now = s.now.Add(time.Second)
	return queue
}

func TestTotalsDoNotJump(t *testing.T) {
	s := newScript()
	for i, step := range []struct {
		kind, name        string
		active, processed int
		want              int64
	}{
		{"heartbeat", "old", 2, 5000, 0},
		{"heartbeat", "old", 1, 5002, 3},
		{"heartbeat", "other", 0, 900, 3},
		{"offline", "old", 1, 5002, 3},
		{"online", "old", 0, 0, 3},
		{"heartbeat", "old", 1, 3, 5},
		// Now two workers have this name and process id.
		{"heartbeat", "other", 0, 7, 5},
		{"heartbeat", "other", 0, 900, 5},
	} {
		s.publish(step.kind, step.name, step.active, step.processed)
		if queue := s.poll(0); *queue.CompletedTotal != step.want || queue.InFlightPartial != (i >= 6) {
			t.Errorf("step %d: got a total of %d, partial %t, want %d", i, *queue.CompletedTotal, queue.InFlightPartial, step.want)
		}
	}
}

func TestATaskThatHasJustStartedIsInFlight(t *testing.T) {
	s := newScript()
	s.publish("online", "a", 0, 0)
	s.poll(1)
	if queue := s.poll(0); *queue.InFlight != 1 {
		t.Errorf("before the next heartbeat, got %d in flight", *queue.InFlight)
	}
	for range 2 {
		s.publish("heartbeat", "a", 0, 1)
		s.poll(0)
	}
	if queue := s.poll(0); *queue.InFlight != 0 {
		t.Errorf("once it was heard to have ended, got %d in flight", *queue.InFlight)
	}
}

func TestOneHeldAndOneRunning(t *testing.T) {
	s := newScript()
	s.publish("heartbeat", "a", 1, 1)
	if queue := s.poll(0, "task"); *queue.InFlight != 1 || queue.Prefetched != nil || !queue.InFlightPartial {
		t.Errorf("they could be one task, but got %+v", queue)
	}

	s = newScript()
	for range 2 {
		s.publish("heartbeat", "a", 1, 1)
		s.poll(0)
	}
	if queue := s.poll(0, "task"); *queue.InFlight != 2 || queue.Prefetched == nil || *queue.Prefetched != 1 {
		t.Errorf("the one ran before the other was held, but got %+v", queue)
	}
}

func TestShortTasksShowEarlyAcknowledgement(t *testing.T) {
	s := newScript()
	for i := range earlyStreak {
		if s.layout.acks.mode != acksUnknown {
			t.Fatalf("decided after %d heartbeats", i)
		}
		s.publish("heartbeat", "a", 3, 100*(i+1))
		s.poll(0)
	}
	if s.layout.acks.mode != acksEarly {
		t.Error("still undecided")
	}
}

func TestABusyWorkerGetsPastADeadOnesTasks(t *testing.T) {
	s := newScript()
	var queue scaler.Queue
	for i := range 20 {
		s.publish("heartbeat", "a", 1, i+1)
		queue = s.poll(0, "dead-1", "dead-2", fmt.Sprint(i), fmt.Sprint(i+1), fmt.Sprint(i+2))
	}
	if *queue.InFlight != 4 || *queue.Prefetched != 3 {
		t.Errorf("got %d in flight and %d prefetched, want 4 and 3", *queue.InFlight, *queue.Prefetched)
	}
}

func TestAnotherQueuesBusyWorkerIsLetGo(t *testing.T) {
	s := newScript()
	s.layout.shared = true
	s.poll(1)
	var queue scaler.Queue
	for i := range 6 {
		s.publish("heartbeat", "other", 2, i+2)
		queue = s.poll(0)
	}
	if *queue.InFlight != 0 || !queue.InFlightPartial {
		t.Errorf("got %d in flight, partial %t, want 0 and true", *queue.InFlight, queue.InFlightPartial)
	}
}

func TestWorkersAreBounded(t *testing.T) {
	s := newScript()
	for i := range maxCeleryWorkers + 5 {
		s.publish("heartbeat", fmt.Sprint(i), 1, 1)
	}
	if queue := s.poll(0); *queue.InFlight != maxCeleryWorkers || !queue.InFlightPartial {
		t.Errorf("got %d in flight, partial %t", *queue.InFlight, queue.InFlightPartial)
	}
	if s.beats.receive(&goredis.Subscription{}, s.now.Add(2*forgetAfter)); len(s.beats.workers) > 0 {
		t.Errorf("%d silent workers are remembered", len(s.beats.workers))
	}
}
