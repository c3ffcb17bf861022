package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/setting/label"
	"github.com/qscaled/qscaled/internal/store/state"
)

var errDown = errors.New("connection refused")

// A bench is a dispatcher with one notifier, whose receiver is played by the test.
type bench struct {
	*Dispatcher
	labels     label.Set
	began      time.Time
	standingBy atomic.Bool

	mu       sync.Mutex
	failure  error
	hangs    bool
	firing   []state.Transition
	attempts []time.Duration
	taken    []string
	log      bytes.Buffer
}

func newBench(t *testing.T, config Config, failure error, firing ...state.Transition) *bench {
	b := &bench{began: time.Now(), failure: failure, firing: firing}
	b.Dispatcher = New(b, slog.New(slog.NewTextHandler(&b.log, nil)))
	b.open = func(receiver) poster { return b }
	b.Configure(t.Context(), []Config{config})
	t.Cleanup(func() { b.stop() })
	return b
}

func (b *bench) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	b.Close(ctx)
}

func firing(pool string, alert api.Alert) state.Transition {
	return state.Transition{Pool: pool, Alert: alert, Firing: true, Time: time.Now()}
}

func resolved(pool string, alert api.Alert) state.Transition {
	return state.Transition{Pool: pool, Alert: alert, Time: time.Now()}
}

func (b *bench) StandingBy() bool { return b.standingBy.Load() }

func (*bench) Delivered() {}

func (b *bench) Labels(string) (label.Set, bool) { return b.labels, b.labels != nil }

func (b *bench) Firing() []state.Transition {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.firing
}

func (b *bench) close() {}

func (b *bench) post(ctx context.Context, body []byte) error {
	if b.hangs {
		<-ctx.Done()
		return ctx.Err()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.attempts = append(b.attempts, time.Since(b.began)); b.failure == nil {
		b.taken = append(b.taken, string(body))
	}
	return b.failure
}

// pass lets virtual time go by, and then has the receiver answer with failure.
func (b *bench) pass(d time.Duration, failure error) {
	time.Sleep(d)
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failure = failure
}

func (b *bench) fire(pool string) {
	b.Alert(firing(pool, api.Alert{Name: api.AlertBlind, Since: time.Now(), Message: "no answer"}))
}

func (b *bench) pools(t *testing.T) (pools []string) {
	for _, body := range b.taken {
		var sent webhookAlert
		if err := json.Unmarshal([]byte(body), &sent); err != nil {
			t.Fatal(err)
		}
		pools = append(pools, sent.Pool)
	}
	return pools
}

func expect[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnOutageLosesNothingAndKeepsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, WebhookConfig{}, errDown)
		b.fire("a")
		b.pass(time.Second, errDown)
		b.fire("b")
		b.fire("c")
		b.pass(time.Minute, nil)
		b.pass(time.Minute, nil)
		expect(t, b.pools(t), "a", "b", "c")
		const ms = time.Millisecond
		expect(t, b.attempts[:8], 0, 500*ms, 1500*ms, 3500*ms, 7500*ms, 15500*ms, 31500*ms, 61500*ms)
		if log := b.log.String(); strings.Count(log, "cannot notify") != 1 || !strings.Contains(log, "answers again") {
			t.Errorf("log:\n%s", log)
		}
	})
}

func TestRetryAfterIsHonouredEvenForAnAlert(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, WebhookConfig{ScaleEvents: true}, &statusError{status: http.StatusTooManyRequests, retryAfter: 90 * time.Second})
		b.Scaled("scaled", api.Change{})
		b.pass(time.Second, nil)
		b.fire("alerting")
		b.pass(time.Hour, nil)
		expect(t, b.attempts, 0, 90*time.Second, 90*time.Second)
	})
}

func TestScaleEventsNeitherCrowdOutNorDelayAnAlert(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, WebhookConfig{ScaleEvents: true}, errDown)
		for i := range 3 * mostScaleEvents {
			b.Scaled(fmt.Sprint(i), api.Change{})
		}
		b.pass(2*time.Minute, nil)
		b.fire("alerting")
		b.pass(0, nil)
		got := b.pools(t)
		if len(got) != 1+mostScaleEvents {
			t.Fatalf("%d were sent", len(got))
		}
		expect(t, got[:3], "alerting", "2000", "2001")
		if !strings.Contains(b.log.String(), "alerts=0 scale_events=") {
			t.Errorf("the loss is not logged:\n%s", &b.log)
		}
	})
}

func TestWhatCannotBeDeliveredIsGivenUp(t *testing.T) {
	for name, c := range map[string]struct {
		failure error
		lasts   time.Duration
	}{
		"refused": {&statusError{status: http.StatusBadRequest}, time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, WebhookConfig{}, c.failure)
			b.fire("lost")
			b.pass(c.lasts, nil)
			b.fire("next")
			b.Scaled("unwanted", api.Change{})
			b.pass(time.Minute, nil)
			expect(t, b.pools(t), "next")
			if !strings.Contains(b.log.String(), "dropped") {
				t.Errorf("%s: log:\n%s", name, &b.log)
			}
		})
	}
}

func TestAHungReceiverHoldsUpNeitherCallersNorClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, WebhookConfig{}, nil)
		b.hangs = true
		for range 2 * mostAlerts {
			b.fire("a")
		}
		b.stop()
		b.fire("after closing")
		expect(t, []time.Duration{time.Since(b.began)}, 5*time.Second)
		if !strings.Contains(b.log.String(), fmt.Sprint("count=", mostAlerts)) {
			t.Errorf("log:\n%s", &b.log)
		}
	})
}

func TestCloseSendsWhatWaitsWithoutSittingOutTheBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, WebhookConfig{}, errDown)
		b.fire("a")
		b.fire("b")
		b.pass(35*time.Second, nil)
		b.Close(t.Context())
		expect(t, b.pools(t), "a", "b")
	})
}

func TestFiringAlertsAreRepeatedUntilTheyResolve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		alert := api.Alert{Name: api.AlertAtMax, Since: time.Now().Add(-time.Hour)}
		b := newBench(t, AlertmanagerConfig{}, nil, firing("ingest", alert))
		b.pass(89*time.Second, nil)
		b.mu.Lock()
		b.firing = nil
		b.mu.Unlock()
		b.Alert(resolved("ingest", alert))
		b.pass(time.Hour, nil)

		var ends []time.Duration
		for _, body := range b.taken {
			var sent []alertmanagerAlert
			if err := json.Unmarshal([]byte(body), &sent); err != nil {
				t.Fatal(err)
			}
			ends = append(ends, sent[0].EndsAt.Sub(b.began))
		}
		expect(t, ends, 300*time.Second, 330*time.Second, 360*time.Second, 89*time.Second)
	})
}

func TestSlackGetsABacklogInFewMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, SlackConfig{}, errDown, firing("not repeated", api.Alert{}))
		for range 50 {
			b.fire("a")
		}
		b.pass(time.Second, nil)
		b.pass(time.Hour, nil)
		var lines []int
		for _, body := range b.taken {
			lines = append(lines, strings.Count(body, "is firing"))
		}
		expect(t, lines, 20, 20, 10)
	})
}

func TestAlertsWaitForAsLongAsItTakesAndFollowACorrectedAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, WebhookConfig{URL: "http://127.0.0.1/wrong"}, &statusError{status: http.StatusNotFound})
		b.fire("a")
		b.Alert(resolved("b", api.Alert{}))
		b.pass(3*time.Hour, errDown)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		b.Configure(ctx, []Config{WebhookConfig{URL: "http://127.0.0.1/right"}})
		b.pass(0, nil)
		b.pass(time.Minute, nil)
		expect(t, b.pools(t), "a", "b")
	})
}

func TestAStandbySendsOnlyItsOwnAlerts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, WebhookConfig{}, nil)
		b.standingBy.Store(true)
		b.fire("since delivered by another copy")
		b.fire(AllPools)
		b.pass(time.Minute, nil)
		b.Restore(state.Outbox{b.notifiers[0].id: {resolved("inherited", api.Alert{})}})
		b.standingBy.Store(false)
		b.Wake()
		b.pass(0, nil)
		expect(t, b.pools(t), AllPools, "inherited")
	})
}
