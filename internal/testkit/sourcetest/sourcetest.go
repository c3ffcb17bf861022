// Package sourcetest is the contract that every source keeps, as tests to run against its real server.
//
// A source's test starts the server, has the job library fill a queue, and calls Run:
//
//	sourcetest.Run(t, sourcetest.Fixture{
//		Addr:     server.Addr,
//		Password: "reader-password",
//		Connect: func(addr, password string) sourcetest.Opener {
//			connector := new(Connector)
//			return func(queue string) (scaler.Source, error) {
//				return connector.Open(Config{URL: "redis://reader:" + password + "@" + addr, Queue: queue})
//			}
//		},
//		Empty:    sourcetest.Case{Queue: "idle"},
//		Loaded:   sourcetest.Case{Queue: "busy", Want: scaler.Queue{Ready: 3}},
//		Missing:  "typo",
//		Snapshot: dumpKeys,
//	})
package sourcetest

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/faultproxy"
	"github.com/qscaled/qscaled/scaler"
)

// patience is the deadline of a call that should end by itself.
const patience = 30 * time.Second

// A Fixture is a running server with queues that stay as they are while the suite runs.
type Fixture struct {
	// Addr is the server's host and port, without TLS. The suite puts a proxy before it.
	Addr string
	// Proxy replaces Addr for a server that must be told the address its clients use.
	Proxy *faultproxy.Proxy
	// EndlessStart opens a huge reply in a protocol other than HTTP: see Proxy.SetEndlessStart.
	EndlessStart string
	// SkipNeighbours leaves out the check beside pools that hang: it takes seconds, so one layout of a source
	// is enough, and a proxy cannot hang just some requests where all share one connection.
	SkipNeighbours bool

	// Connect returns an Opener backed by one new Connector.
	Connect func(addr, password string) Opener
	// Password belongs to an account with only the documented permissions.
	Password string
	// AcceptsAnyPassword is for an emulator that checks none.
	AcceptsAnyPassword bool

	// Empty exists and holds nothing. Loaded has a different count for each signal.
	Empty, Loaded Case
	// Missing is a queue that does not exist, which Read's error must name.
	Missing string
	// MissingError is what the error must say instead, where the name could hold a secret.
	MissingError string
	// MissingLooksEmpty is for a server that cannot tell the two apart. Advise must name Missing instead.
	MissingLooksEmpty bool

	// Snapshot describes everything about Loaded that consuming or tidying it would change.
	Snapshot func(t *testing.T) string
}

// An Opener opens a source for the named queue.
type Opener func(queue string) (scaler.Source, error)

// A Case is a queue and what a source must say of it.
type Case struct {
	Queue string
	// Want must match exactly, nil fields included, but for StatsLagSeconds.
	Want scaler.Queue
	// Oldest, if set, is when the oldest message began to wait. It replaces Want.OldestAgeSeconds.
	Oldest Span
}

// A Span holds a moment that is known only to lie between two others.
type Span struct{ From, To time.Time }

// At is the Span of a moment that is known exactly.
func At(moment time.Time) Span { return Span{moment, moment} }

// During runs write and returns the time it took up.
func During(write func()) Span {
	from := time.Now()
	write()
	return Span{from, time.Now()}
}

// Run checks the whole contract. It counts goroutines, so no parallel test may run beside it.
func Run(t *testing.T, f Fixture) {
	t.Helper()
	if f.Password == "" || f.Missing == "" || f.Snapshot == nil || f.Loaded.Want.Ready == 0 || f.Empty.Want.Ready != 0 {
		t.Fatal("a fixture needs Password, Missing, Snapshot, and messages ready in Loaded but not in Empty")
	}
	if f.Proxy == nil {
		f.Proxy = faultproxy.Start(t, f.Addr)
	}
	if f.EndlessStart != "" {
		f.Proxy.SetEndlessStart(f.EndlessStart)
	}
	for _, check := range []struct {
		name string
		run  func(*testing.T, Fixture)
	}{
		{"empty queue", readsEmptyQueue},
		{"exact counts", readsExactCounts},
		{"polling changes nothing", changesNothing},
		{"missing queue", namesMissingQueue},
		{"wrong password", hidesWrongPassword},
		{"shared connections", sharesConnections},
		{"server down at open", survivesDownAtOpen},
		{"hang ends at the deadline", endsAtDeadline},
		{"hanging neighbours", readsBesideHangingPools},
		{"bad replies", rejectsBadReplies},
		{"failing polls leak nothing", leaksNothing},
	} {
		t.Run(check.name, func(t *testing.T) {
			f.Proxy.Set(faultproxy.None)
			check.run(t, f)
		})
	}
	f.Proxy.Set(faultproxy.None)
}

// open opens a queue through a Connector of its own.
func (f Fixture) open(t *testing.T, queue string) scaler.Source {
	t.Helper()
	return testkit.Open(t, f.Connect(f.Proxy.Addr, f.Password), queue)
}

// mustFail reads once, and requires an error that keeps the password to itself.
func (f Fixture) mustFail(t *testing.T, source scaler.Source, timeout time.Duration) error {
	t.Helper()
	queue, err := readWithin(t, source, timeout)
	if err == nil {
		t.Fatalf("got %s, want an error", describe(queue))
	}
	if strings.Contains(err.Error(), f.Password) {
		t.Fatalf("the error holds the password: %v", err)
	}
	return err
}

func readWithin(t testing.TB, source scaler.Source, timeout time.Duration) (scaler.Queue, error) {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	return source.Read(ctx)
}
