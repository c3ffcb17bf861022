package rabbitmq

import (
	"context"
	"net/url"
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
	Prefetch int                            `json:"prefetch_count"`
	Channel  lenient[struct{ Name string }] `json:"channel_details"`
}

func (c consumer) isCelery() bool { return celeryTag.MatchString(c.Tag) }

// mayAckEarly reports that the consumer's running jobs may be missing from the unacknowledged messages.
// Celery acknowledges a task as it starts, unless acks_late is set, which the broker cannot show.
func (c consumer) mayAckEarly() bool { return !c.Acks || c.isCelery() }

// adviseOnPrefetch looks at one consumer with no limit of its own, since a pool's workers are alike.
func (a api) adviseOnPrefetch(ctx context.Context, queue queueInfo) []string {
	i := slices.IndexFunc(queue.Consumers.value, func(c consumer) bool { return c.Acks && c.Prefetch == 0 })
	if i < 0 {
		return nil
	}
	const effect = "so it can take the whole backlog and leave nothing to scale on: set basic.qos to the number of messages it works on at once."
	suspect := queue.Consumers.value[i]
	var channel struct {
		Prefetch *int `json:"global_prefetch_count"`
	}
	// Only the monitoring tag shows another user's channel.
	_, err := a.getRoute(ctx, "channels/"+url.PathEscape(suspect.Channel.value.Name), url.Values{"columns": {"global_prefetch_count"}}, &channel)
	switch visible := err == nil && channel.Prefetch != nil; {
	case visible && *channel.Prefetch == 0:
		return []string{"A consumer has no prefetch limit, " + effect}
	// Celery limits its channel by default, and a consumer with no limit at all would have left nothing waiting.
	case visible, suspect.isCelery(), queue.hasCounts() && *queue.Ready > 0:
		return nil
	}
	return []string{"A consumer has no prefetch limit, unless its channel has one (which only a user with the monitoring tag can see), " + effect}
}
