package nats

import (
	"cmp"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// consumerInfo is the part of JetStream's CONSUMER.INFO reply that matters here.
type consumerInfo struct {
	Config struct {
		AckPolicy         string        `json:"ack_policy"`
		DeliverPolicy     string        `json:"deliver_policy"`
		DeliverSubject    string        `json:"deliver_subject"`
		DeliverGroup      string        `json:"deliver_group"`
		FilterSubject     string        `json:"filter_subject"`
		FilterSubjects    []string      `json:"filter_subjects"`
		MaxAckPending     int           `json:"max_ack_pending"`
		InactiveThreshold time.Duration `json:"inactive_threshold"`
	} `json:"config"`
	Delivered struct {
		// ConsumerSeq counts deliveries, repeats included.
		ConsumerSeq int64  `json:"consumer_seq"`
		StreamSeq   uint64 `json:"stream_seq"`
	} `json:"delivered"`
	NumPending *int64 `json:"num_pending"`
	// NumAckPending includes messages that timed out or wait out a NAK's delay: they never become pending again.
	NumAckPending int64 `json:"num_ack_pending"`
	Paused        bool  `json:"paused"`
	// ServerTime is zero before NATS 2.10.
	ServerTime time.Time `json:"ts"`
}

func (i consumerInfo) plausible() bool {
	return i.NumPending != nil && min(*i.NumPending, i.NumAckPending, i.Delivered.ConsumerSeq) >= 0
}

func (i consumerInfo) acknowledges() bool { return i.Config.AckPolicy != "none" }

// queue counts its totals in deliveries. The stream's sequence spans other
// subjects, and the ack floor stalls behind one slow message, so neither serves.
func (i consumerInfo) queue() scaler.Queue {
	queue := scaler.Queue{
		Ready:         *i.NumPending,
		EnqueuedTotal: new(i.Delivered.ConsumerSeq + *i.NumPending),
		Paused:        i.Paused,
	}
	if i.acknowledges() {
		queue.InFlight = new(i.NumAckPending)
		queue.CompletedTotal = new(max(0, i.Delivered.ConsumerSeq-i.NumAckPending))
		if i.Config.MaxAckPending > 0 {
			queue.MaxWorkers = new(i.Config.MaxAckPending)
		}
	}
	return queue
}

func (i consumerInfo) filters() []string {
	if len(i.Config.FilterSubjects) > 0 {
		return i.Config.FilterSubjects
	}
	return []string{cmp.Or(i.Config.FilterSubject, ">")}
}
