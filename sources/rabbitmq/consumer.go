package rabbitmq

import (
	"regexp"
	"slices"
)

// celeryTag is the consumer tag that Celery's messaging library makes when it is given no prefix.
var celeryTag = regexp.MustCompile(`^None\d+$`)

// A consumer is one subscription to the queue. Polls ask only for its Tag and Acks.
type consumer struct {
	Tag  string `json:"consumer_tag"`
	Acks bool   `json:"ack_required"`
	// Prefetch is the consumer's own limit. It is 0 if there is none, or if the limit is on its channel.
	Prefetch int `json:"prefetch_count"`
}

func (c consumer) isCelery() bool { return celeryTag.MatchString(c.Tag) }

// mayAckEarly reports that the consumer's running jobs may be missing from the unacknowledged messages.
// Celery acknowledges a task as it starts, unless acks_late is set, which the broker cannot show.
func (c consumer) mayAckEarly() bool { return !c.Acks || c.isCelery() }

// mayHaveNoLimit has to infer a limit on a consumer's channel: RabbitMQ 3 shows that only to the monitoring tag, and 4 not at all.
// Celery sets one by default, and a consumer with no limit at all would have left nothing waiting.
func (q queueInfo) mayHaveNoLimit() bool {
	if q.hasCounts() && *q.Ready > 0 {
		return false
	}
	return slices.ContainsFunc(q.Consumers.value, func(c consumer) bool { return c.Acks && c.Prefetch == 0 && !c.isCelery() })
}
