// Package guard keeps an adapter that panics or ignores its context from taking its caller with it.
package guard

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/stack"
)

// Grace is how long a call has to return once its context has ended.
const Grace = time.Second

// A Guard lets one call at a time use an adapter.
type Guard struct {
	// noun names the adapter in errors, such as "the source".
	noun string
	// inUse is full until the call returns, even if nobody is waiting for it any more.
	inUse chan struct{}
	since atomic.Pointer[time.Time]
}

// New returns a Guard for one adapter.
func New(noun string) *Guard { return &Guard{noun: noun, inUse: make(chan struct{}, 1)} }

// Call runs do, and gives up on it if it outlasts ctx by Grace. Until it does return, further calls fail at once.
// Since do may outlive Call, it must hand over its results only by returning them.
func Call[T any](ctx context.Context, g *Guard, do func(context.Context) (T, error)) (T, error) {
	var none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	select {
	case g.inUse <- struct{}{}:
	default:
		return none, g.stuck()
	}
	var (
		value T
		err   error
	)
	returned := make(chan struct{})
	g.since.Store(new(time.Now()))
	go func() {
		stack.Grow()
		err = g.run(func() (err error) {
			value, err = do(ctx)
			return err
		})
		close(returned)
	}()
	select {
	case <-returned:
		return value, err
	case <-ctx.Done():
	}
	select {
	case <-returned:
		return value, err
	case <-time.After(Grace):
		return none, g.stuck()
	}
}

// Close closes the adapter once no call is using it, but waits for that no longer than Grace.
func (g *Guard) Close(adapter io.Closer) error {
	closed := make(chan error, 1)
	go func() {
		g.inUse <- struct{}{}
		closed <- g.run(adapter.Close)
	}()
	select {
	case err := <-closed:
		return err
	case <-time.After(Grace):
		return fmt.Errorf("%s did not close in time", g.noun)
	}
}

// BusyFor is how long the call that is under way has taken, or zero if there is none.
func (g *Guard) BusyFor() time.Duration {
	if since := g.since.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

// run frees the adapter when do ends. A client library's panic over one bad reply must not end every pool.
func (g *Guard) run(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s failed unexpectedly: %v", g.noun, cause)
		}
		g.since.Store(nil)
		<-g.inUse
	}()
	return do()
}

func (g *Guard) stuck() error {
	return fmt.Errorf("%s is stuck in a call that has outlasted its deadline: check the files that it reads, then restart qscaled", g.noun)
}
