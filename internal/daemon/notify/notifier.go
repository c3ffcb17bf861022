package notify

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// mostAlerts is room for each of 10,000 pools to go blind and recover.
	mostAlerts          = 20_000
	mostScaleEvents     = 1_000
	scaleEventPatience  = 10 * time.Minute
	firstRetry          = 500 * time.Millisecond
	slowestRetry        = 30 * time.Second
	repeatFiringEvery   = 30 * time.Second
	repeatWarningsEvery = 5 * time.Minute
)

// A receiver describes one kind of service and where to find it.
type receiver struct {
	kind    string
	address address
	// route is added to the URL's path unless it ends so already.
	route       string
	scaleEvents bool
	// forgets says that firing alerts must be repeated.
	forgets bool
	// keyedByLabels says that the pool's labels are part of what tells one alert from another.
	keyedByLabels bool
	// batch is the most events that one request carries.
	batch  int
	encode func([]event) ([]byte, error)
}

type poster interface {
	post(ctx context.Context, body []byte) error
	close()
}

// A notifier delivers to one receiver, one request at a time. Alerts and scale events
// each keep their order, and alerts go first.
type notifier struct {
	receiver
	id      string
	routing Routed
	poster  poster
	host    Host
	log     *slog.Logger
	abandon context.CancelFunc
	stopped chan struct{}

	// own holds the alerts about this copy, which even a standby sends.
	own, alerts, changes queue
	closing              atomic.Bool
	wake                 chan struct{}

	// The rest belongs to run.
	repeatAt time.Time
	backoff  time.Duration
	warnedAt time.Time
}

func newNotifier(id string, config Routed, p poster, host Host, log *slog.Logger) *notifier {
	return &notifier{
		receiver: config.receiver(), id: id, routing: config, poster: p, host: host, log: log,
		own:     queue{capacity: mostAlerts},
		alerts:  queue{capacity: mostAlerts},
		changes: queue{capacity: mostScaleEvents, patience: scaleEventPatience},
		wake:    make(chan struct{}, 1),
		stopped: make(chan struct{}),
	}
}

func (n *notifier) start() {
	ctx, cancel := context.WithCancel(context.Background())
	n.abandon = cancel
	go n.run(ctx)
}

func (n *notifier) add(e event) {
	switch {
	case e.change != nil || e.override != nil:
		n.changes.add(e)
	case e.Pool == AllPools:
		n.own.add(e)
	default:
		n.alerts.add(e)
	}
	n.nudge()
}

func (n *notifier) alertsWaiting() int { return n.own.length() + n.alerts.length() }

func (n *notifier) waiting() int { return n.alertsWaiting() + n.changes.length() }

func (n *notifier) nudge() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

func (n *notifier) run(ctx context.Context) {
	defer close(n.stopped)
	defer n.poster.close()
	for ctx.Err() == nil {
		// Read first, so that whatever was added before Close is seen below.
		closing := n.closing.Load()
		sent, err := n.sendNext(ctx)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			n.warn(err)
			n.pause(ctx, err)
		case sent:
			n.recovered()
		case closing:
			return
		default:
			n.reportLost()
			n.idle(ctx)
		}
	}
}

// sendNext sends the most pressing thing there is. An error means that it is still to be sent.
func (n *notifier) sendNext(ctx context.Context) (sent bool, err error) {
	for _, q := range []*queue{&n.own, &n.alerts, &n.changes} {
		if q == &n.alerts && n.host.StandingBy() {
			continue
		}
		if events, last := q.peek(n.batch); len(events) > 0 {
			if err := n.send(ctx, events); err != nil {
				return false, err
			}
			if q.removeThrough(last); q != &n.changes {
				n.host.Delivered()
			}
			return true, nil
		}
	}
	return n.repeatFiring(ctx)
}

// send gives up on what the receiver has refused for good, so that it does not hold up the rest.
func (n *notifier) send(ctx context.Context, events []event) error {
	body, err := n.encode(events)
	if err == nil {
		err = n.poster.post(ctx, body)
		if reply, ok := errors.AsType[*statusError](err); !ok || !reply.permanent() {
			return err
		}
	}
	n.log.Error("notification refused, and dropped", "pool", events[0].Pool, "count", len(events), "error", err)
	return nil
}

// repeatFiring runs only while no transition is waiting, so it cannot overtake one.
func (n *notifier) repeatFiring(ctx context.Context) (sent bool, err error) {
	now := time.Now()
	if !n.forgets || now.Before(n.repeatAt) || n.closing.Load() {
		return false, nil
	}
	var events []event
	for _, t := range n.host.Firing() {
		if n.routing.hears(t) {
			events = append(events, event{Transition: t})
		}
	}
	for batch := range slices.Chunk(events, n.batch) {
		if err := n.send(ctx, batch); err != nil {
			return false, err
		}
	}
	n.repeatAt = now.Add(repeatFiringEvery)
	return len(events) > 0, nil
}

func (n *notifier) idle(ctx context.Context) {
	var repeat <-chan time.Time
	if n.forgets {
		repeat = time.After(time.Until(n.repeatAt))
	}
	select {
	case <-ctx.Done():
	case <-n.wake:
	case <-repeat:
	}
}

// pause waits before a retry. A first alert, or Close, ends the back-off early, but
// nothing shortens the wait that the receiver asked for.
func (n *notifier) pause(ctx context.Context, cause error) {
	n.backoff = min(max(2*n.backoff, firstRetry), slowestRetry)
	retry, wake := time.After(n.backoff), n.wake
	if reply, ok := errors.AsType[*statusError](cause); ok && reply.retryAfter > 0 {
		retry, wake = time.After(max(n.backoff, reply.retryAfter)), nil
	}
	hadAlerts, wasClosing := n.alertsWaiting() > 0, n.closing.Load()
	for {
		select {
		case <-ctx.Done():
			return
		case <-retry:
			return
		case <-wake:
			if (!hadAlerts && n.alertsWaiting() > 0) || (!wasClosing && n.closing.Load()) {
				return
			}
		}
	}
}

func (n *notifier) warn(err error) {
	if !n.warnedAt.IsZero() && time.Since(n.warnedAt) < repeatWarningsEvery {
		return
	}
	n.warnedAt = time.Now()
	n.log.Warn("cannot notify, and will try again", "waiting", n.waiting(), "error", err)
	n.reportLost()
}

func (n *notifier) recovered() {
	if !n.warnedAt.IsZero() {
		n.log.Info("the receiver answers again")
	}
	n.backoff, n.warnedAt = 0, time.Time{}
}

func (n *notifier) reportLost() {
	if alerts, changes := n.own.takeLost()+n.alerts.takeLost(), n.changes.takeLost(); alerts+changes > 0 {
		n.log.Error("dropped notifications that the receiver did not take in time", "alerts", alerts, "scale_events", changes)
	}
}
