package ecs

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
)

const (
	firstPause = 250 * time.Millisecond
	// longestPause is short, so that scaling resumes within seconds of the throttling's end.
	longestPause = 3 * time.Second

	// spareCheck is the longest wait between two looks for a spare turn. It is random, so that no caller always comes first.
	spareCheck = 200 * time.Millisecond
	// maxUnanswered bounds the memory of calls that are never made again.
	maxUnanswered = 20_000
)

var errRateLimited = errors.New("more ECS calls are due than the account's request rate allows; if it lasts, raise the pools' target_interval")

var errStillHanging = errors.New("ECS did not answer the last such call, and calls that it does answer are using the account's request rate; check region, endpoint and the network")

// A pacer spaces out the calls that draw on one of AWS's request buckets,
// and pauses them all when AWS throttles one. It is safe for concurrent use.
type pacer struct {
	limiter *rate.Limiter
	// A batcher's calls that may hang pass through these.
	retries, probes, patient semaphore

	mu          sync.Mutex
	pause       time.Duration
	pausedUntil time.Time
	// throttle is the last call's error, if that was throttled.
	throttle error
	// unanswered holds the keys whose last call got no answer in time.
	unanswered map[string]outcome
}

func newPacer(perSecond rate.Limit, burst int) *pacer {
	return &pacer{
		limiter: rate.NewLimiter(perSecond, burst), unanswered: map[string]outcome{},
		retries: make(semaphore, maxRetries), probes: make(semaphore, maxWaitingProbes), patient: make(semaphore, maxPatientProbes),
	}
}

// do makes the call when its turn comes, and again for as long as it is throttled and ctx lasts.
func (p *pacer) do(ctx context.Context, call func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for p.awaitTurn(ctx) {
		if err := call(); !p.record(err) {
			return err
		}
	}
	return p.whyWaiting()
}

// paced is awsconn.Call under p.do. A call that hung last time takes only a spare turn.
func paced[API, In, Out, Option any](
	ctx context.Context, p *pacer, client *awsconn.Client[API], action string,
	method func(API, context.Context, In, ...Option) (Out, error), input In,
) (output Out, err error) {
	key := awsconn.Describe(action, input).Key
	if p.last(key) != answered && !p.awaitSpare(ctx) {
		return output, errStillHanging
	}
	err = p.do(ctx, func() error {
		output, err = awsconn.Call(ctx, client, action, method, input)
		result := answered
		if errors.Is(err, context.DeadlineExceeded) {
			result = hungAlone
		}
		p.note(key, result)
		return err
	})
	return output, err
}

func (p *pacer) last(key string) outcome {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.unanswered[key]
}

func (p *pacer) note(key string, result outcome) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if delete(p.unanswered, key); result != answered {
		if len(p.unanswered) >= maxUnanswered {
			clear(p.unanswered)
		}
		p.unanswered[key] = result
	}
}

// awaitSpare waits until the bucket is over half full, so that the caller takes no turn that another needs.
func (p *pacer) awaitSpare(ctx context.Context) bool {
	for p.limiter.Tokens() <= float64(p.limiter.Burst())/2 || p.pauseLeft() > 0 {
		select {
		case <-time.After(rand.N(spareCheck)):
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (p *pacer) awaitTurn(ctx context.Context) bool {
	for {
		if pause := p.pauseLeft(); pause > 0 {
			select {
			case <-time.After(pause):
				continue
			case <-ctx.Done():
				return false
			}
		}
		if p.limiter.Wait(ctx) != nil {
			return false
		}
		// Another call may have been throttled meanwhile.
		if p.pauseLeft() <= 0 {
			return true
		}
	}
}

func (p *pacer) pauseLeft() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Until(p.pausedUntil)
}

func (p *pacer) record(err error) (throttled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !awsconn.Throttled(err) {
		p.pause, p.throttle = p.pause/2, nil
		return false
	}
	p.throttle = err
	// Calls that were in flight together lengthen the pause once.
	if now := time.Now(); !now.Before(p.pausedUntil) {
		p.pause = min(max(2*p.pause, firstPause), longestPause)
		p.pausedUntil = now.Add(p.pause/2 + rand.N(p.pause/2))
	}
	return true
}

// whyWaiting is the error of a caller whose time ran out before its turn.
func (p *pacer) whyWaiting() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.throttle != nil {
		return p.throttle
	}
	return errRateLimited
}
