package scaler

import (
	"context"
	"errors"
)

// A Source reads a queue without changing it. One goroutine at a time uses it.
type Source interface {
	// Read returns by the time ctx ends. Its errors hold no secrets.
	Read(ctx context.Context) (Queue, error)
	Close() error
}

// A Target reads and sets a pool's worker count. One goroutine at a time uses it.
type Target interface {
	// Read changes nothing. CPU that cannot be read is left unknown and is no error.
	Read(ctx context.Context) (Workers, error)
	// Scale asks for a count, straight after a Read, and does not wait for
	// workers to start or stop. It begins no write after ctx has ended.
	Scale(ctx context.Context, replicas int, reason string) error
	// Close leaves the workers as they are.
	Close() error
}

// ErrBlocked is wrapped by Target.Scale when the platform cannot make the
// change now, and the next poll should try again.
var ErrBlocked = errors.New("blocked")

// A Maintainer is a Target with upkeep to do while its count stays the same.
type Maintainer interface {
	// Maintain is called on every poll that may write and wants no change, so it
	// does no I/O unless something is due. It describes what it did, if anything.
	// It wraps ErrBlocked while workers are missing that the platform will not start.
	Maintain(ctx context.Context) (done string, err error)
}

// An Advisor is a Source or Target that can spot likely mistakes in how it is set up.
type Advisor interface {
	// Advise is called after a Read, changes nothing, and returns one sentence per warning.
	Advise(ctx context.Context) []string
}
