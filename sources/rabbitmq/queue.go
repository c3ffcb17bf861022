package rabbitmq

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// queueColumns trims a reply to what queueInfo holds. Left whole, it takes some 400 bytes for each consumer.
const queueColumns = "name,type,state,messages_ready,messages_unacknowledged,messages_delayed,head_message_timestamp,arguments," +
	"message_stats.publish,message_stats.ack,message_stats.deliver_no_ack,message_stats.get_no_ack," +
	"consumer_details.consumer_tag,consumer_details.ack_required"

// queueInfo is a queue as the management API gives it. A successful reply may lack any figure.
type queueInfo struct {
	Name      string              `json:"name"`
	Type      string              `json:"type"`
	State     string              `json:"state"`
	Ready     *int64              `json:"messages_ready"`
	Unacked   *int64              `json:"messages_unacknowledged"`
	Delayed   *int64              `json:"messages_delayed"`
	Consumers lenient[[]consumer] `json:"consumer_details"`
	Head      lenient[float64]    `json:"head_message_timestamp"`
	Stats     lenient[counters]   `json:"message_stats"`
	Arguments lenient[struct {
		MaxPriority  float64 `json:"x-max-priority"`
		SingleActive bool    `json:"x-single-active-consumer"`
		Expires      float64 `json:"x-expires"`
	}] `json:"arguments"`
}

// counters leaves out each one that has not moved since the broker started.
type counters struct {
	Published    int64 `json:"publish"`
	Acked        int64 `json:"ack"`
	AutoAcked    int64 `json:"deliver_no_ack"`
	GotAutoAcked int64 `json:"get_no_ack"`
}

// lenient is a value that stays zero when the broker writes "" or [] for "none", as some versions do.
type lenient[T any] struct{ value T }

func (l *lenient[T]) UnmarshalJSON(data []byte) error {
	_ = json.Unmarshal(data, &l.value)
	return nil
}

// check refuses a queue whose counts do not measure waiting messages.
func (q queueInfo) check() error {
	if q.Type == "stream" {
		return fmt.Errorf("queue %q is a stream, whose length does not fall as it is read: use a classic or quorum queue, or read consumer lag with a prometheus source", q.Name)
	}
	switch q.State {
	case "down", "crashed", "stopped", "minority":
		return fmt.Errorf("queue %q is in state %q, so its counts are unknown: check the nodes that hold it", q.Name, q.State)
	}
	return nil
}

func (q queueInfo) hasCounts() bool {
	return q.Ready != nil && *q.Ready >= 0 && (q.Unacked == nil || *q.Unacked >= 0)
}

// polledWithoutAcks reports workers that have no consumer, but mostly take messages with basic.get and no acknowledgement.
func (q queueInfo) polledWithoutAcks() bool {
	return len(q.Consumers.value) == 0 && q.Stats.value.GotAutoAcked > q.Stats.value.Acked
}

func (q queueInfo) reading(now time.Time) scaler.Queue {
	queue := scaler.Queue{Ready: *q.Ready, InFlight: q.Unacked}
	if q.Delayed != nil && *q.Delayed >= 0 {
		queue.Delayed = q.Delayed
	}
	if stats := q.Stats.value; stats != (counters{}) {
		queue.EnqueuedTotal = &stats.Published
		queue.CompletedTotal = new(stats.Acked + stats.AutoAcked + stats.GotAutoAcked)
	}
	if q.Arguments.value.SingleActive {
		queue.MaxWorkers = new(1)
	}
	if queue.Ready == 0 {
		queue.OldestAgeSeconds = new(0.0)
	} else if sent, known := q.oldestSent(); known {
		queue.OldestAgeSeconds = new(max(0, float64(now.UnixMilli())/1000-sent))
		// The head may be a message that a worker already holds.
		queue.OldestAgeEstimated = q.Unacked == nil || *q.Unacked > 0
	}
	return queue
}

// oldestSent is the publisher's timestamp on the oldest message, in Unix seconds.
func (q queueInfo) oldestSent() (seconds float64, known bool) {
	// The head of a priority queue is its most urgent message, not its oldest.
	if q.Arguments.value.MaxPriority > 0 {
		return 0, false
	}
	// The property is meant to be seconds, but publishers also put finer units in it.
	for seconds = q.Head.value; seconds > 1e11; {
		seconds /= 1000
	}
	const year2001 = 1e9
	return seconds, seconds >= year2001
}
