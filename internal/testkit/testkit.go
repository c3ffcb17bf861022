// Package testkit holds what the tests of any package may need. Its folders hold the larger helpers.
package testkit

import (
	"io"
	"testing"
)

// Open opens something that is closed when the test ends: Open(t, new(Connector).Open, cfg).
func Open[Config any, Opened io.Closer](t testing.TB, open func(Config) (Opened, error), cfg Config) Opened {
	t.Helper()
	opened, err := open(cfg)
	if err != nil {
		t.Fatalf("open: %v", err)
	}
	t.Cleanup(func() { _ = opened.Close() })
	return opened
}
