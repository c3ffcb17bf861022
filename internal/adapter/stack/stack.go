// Package stack saves short-lived goroutines the cost of growing their stacks.
package stack

// frameBytes makes a stack of 16 KiB, which is enough for most polls and calls to a server.
const frameBytes = 10 << 10

// Grow enlarges the calling goroutine's stack while there is little on it to move.
// Left alone, a stack doubles several times, and each time every frame on it is decoded and moved.
func Grow() { withLargeFrame(-1) }

//go:noinline
func withLargeFrame(i int) byte {
	if i < 0 {
		return 0
	}
	var frame [frameBytes]byte
	frame[i] = 1
	return frame[len(frame)-1-i]
}
