package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/qscaled/qscaled/internal/setting"
)

// queueDetails is the parts of a queue that polls leave out.
type queueDetails struct {
	queueInfo
	AutoDelete bool                               `json:"auto_delete"`
	Exclusive  bool                               `json:"exclusive"`
	Policy     lenient[struct{ Expires float64 }] `json:"effective_policy_definition"`
}

func (s *source) Advise(ctx context.Context) []string {
	// A broker that cannot be asked has been reported by Read.
	broker, err := s.connect()
	if err != nil {
		return nil
	}
	var details queueDetails
	columns := queueColumns + ",auto_delete,exclusive,effective_policy_definition,consumer_details.prefetch_count"
	_, err = broker.get(ctx, s.config.Queue, url.Values{"columns": {columns}}, &details)
	if errors.Is(err, errNotFound) {
		return broker.suggestQueue(ctx, s.config.Queue)
	}
	if err != nil || details.check() != nil {
		return nil
	}
	advice := details.advice()
	if s.config.InFlightPartial == nil && slices.ContainsFunc(details.Consumers.value, consumer.isCelery) {
		advice = append(advice, "The workers look like Celery's, which acknowledge a task as it starts, so running tasks are not seen: "+
			"set task_acks_late in Celery and in_flight_partial = false here, or accept it with in_flight_partial = true.")
	}
	return advice
}

func (a api) suggestQueue(ctx context.Context, missing string) []string {
	queues, _ := a.list(ctx, url.Values{"columns": {"name"}, "disable_stats": {"true"}})
	names := make([]string, len(queues))
	for i, queue := range queues {
		names[i] = queue.Name
	}
	if near := setting.Nearest(missing, names); near != "" {
		return []string{fmt.Sprintf("Vhost %q has no queue %q, but it has %q.", a.vhost, missing, near)}
	}
	return nil
}

func (d queueDetails) advice() []string {
	var advice []string
	warnIf := func(applies bool, warning string) {
		if applies {
			advice = append(advice, warning)
		}
	}
	warnIf(d.AutoDelete || d.Exclusive || d.Arguments.value.Expires > 0 || d.Policy.value.Expires > 0,
		"The broker deletes this queue once it has no consumers (it is auto-delete, exclusive or expires), and polling does not keep it alive: keep min at 1 or more.")
	warnIf(d.Arguments.value.SingleActive,
		"The queue has a single active consumer, so only one worker receives messages and the pool is capped at 1.")
	warnIf(slices.ContainsFunc(d.Consumers.value, func(c consumer) bool { return !c.Acks }),
		"A consumer uses automatic acknowledgement, so the messages it holds count as neither ready nor in flight, and are lost if it is stopped: acknowledge after the work is done.")
	warnIf(d.mayHaveNoLimit(),
		"A consumer has no prefetch limit of its own. Unless its channel has one, it can take the whole backlog and leave nothing to scale on: set basic.qos to the number of messages it works on at once.")

	_, dated := d.oldestSent()
	switch {
	case d.Type == "quorum" && !dated:
		advice = append(advice, "A quorum queue does not report its oldest message, so the age is estimated from the counts.")
	case d.Arguments.value.MaxPriority > 0:
		advice = append(advice, "A priority queue does not report its oldest message, so the age is estimated from the counts.")
	case d.hasCounts() && *d.Ready > 0 && !dated:
		advice = append(advice, "The first message has no timestamp, so the age is estimated from the counts: have publishers set the timestamp property.")
	}
	return advice
}
