package sourcetest

import (
	"fmt"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

// maxConnections is the most that one Connector may hold to one server.
const maxConnections = 16

func readsEmptyQueue(t *testing.T, f Fixture) {
	Expect(t, f.open(t, f.Empty.Queue), f.Empty)
}

func readsExactCounts(t *testing.T, f Fixture) {
	Expect(t, f.open(t, f.Loaded.Queue), f.Loaded)
}

func changesNothing(t *testing.T, f Fixture) {
	before := f.Snapshot(t)
	if before == "" {
		t.Fatal("the snapshot is empty, so it would show no change")
	}
	source := f.open(t, f.Loaded.Queue)
	for range 5 {
		Expect(t, source, f.Loaded)
	}
	if advisor, ok := source.(scaler.Advisor); ok {
		advisor.Advise(t.Context())
	}
	if diff := cmp.Diff(before, f.Snapshot(t)); diff != "" {
		t.Errorf("polling changed the queue (-before +after):\n%s", diff)
	}
}

func namesMissingQueue(t *testing.T, f Fixture) {
	source := f.open(t, f.Missing)
	if f.MissingLooksEmpty {
		ExpectAdvice(t, source, f.Missing)
		return
	}
	want := f.Missing
	if f.MissingError != "" {
		want = f.MissingError
	}
	requirePhrases(t, "error", f.mustFail(t, source, patience).Error(), []string{want})
}

func hidesWrongPassword(t *testing.T, f Fixture) {
	if f.AcceptsAnyPassword {
		return
	}
	f.Password = "not-the-pa55word"
	_ = f.mustFail(t, f.open(t, f.Loaded.Queue), patience)
}

func sharesConnections(t *testing.T, f Fixture) {
	opener := f.Connect(f.Proxy.Addr, f.Password)
	pools := make([]scaler.Source, maxConnections+4)
	for i := range pools {
		pools[i] = testkit.Open(t, opener, f.Loaded.Queue)
		Expect(t, pools[i], f.Loaded)
	}
	var together sync.WaitGroup
	for _, source := range pools {
		together.Go(func() {
			if err := f.Loaded.check(t, source); err != nil {
				t.Errorf("reading beside other pools: %v", err)
			}
		})
	}
	together.Wait()
	f.expectConnections(t, maxConnections)

	last := pools[0]
	for _, source := range pools[1:] {
		mustClose(t, source)
	}
	if err := f.Loaded.check(t, last); err != nil {
		t.Errorf("after the other pools closed: %v", err)
	}
	mustClose(t, last)
	f.expectConnections(t, 0)
}

func (f Fixture) expectConnections(t *testing.T, most int) {
	t.Helper()
	testserver.Eventually(t, func() error {
		if open := f.Proxy.Open(); open > most {
			return fmt.Errorf("%d connections are open, want at most %d", open, most)
		}
		return nil
	})
}

func mustClose(t *testing.T, source scaler.Source) {
	t.Helper()
	if err := source.Close(); err != nil {
		t.Errorf("close: %v", err)
	}
}
