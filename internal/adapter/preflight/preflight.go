// Package preflight lets a target tell `qscaled check`, with no write, whether a change could be made.
package preflight

import "context"

// A Target can foresee some of the ways in which Scale would fail.
type Target interface {
	// Preflight is called after a Read, and changes nothing.
	Preflight(ctx context.Context, replicas int) Result
}

// A Result is what reads alone can show. The zero value is that they show nothing.
type Result struct {
	// Obstacle says what keeps the count from being reached until a person acts, and what to do about it.
	Obstacle string
	// Permitted is set where the credentials are known to allow scaling.
	Permitted bool
}
