//go:build race

package daemon_test

import (
	"runtime"
	"testing"
)

// In virtual time all timers share one context of the race detector, which crashes if two threads run timers at once.
// On one processor they cannot, and races are still found, since the detector goes by synchronization and not by overlap.
func TestMain(m *testing.M) {
	runtime.GOMAXPROCS(1)
	m.Run()
}
