package nomad

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

// A subject is a target under test, whose clock can be moved on.
type subject struct {
	*target
	t       testing.TB
	skipped atomic.Int64
}

func open(t testing.TB, connector *Connector, cfg Config) *subject {
	t.Helper()
	s := &subject{target: testkit.Open(t, connector.Open, cfg).(*target), t: t}
	s.now = func() time.Time { return time.Now().Add(time.Duration(s.skipped.Load())) }
	return s
}

func (s *subject) skip(d time.Duration) { s.skipped.Add(int64(d)) }

func (s *subject) read() scaler.Workers {
	s.t.Helper()
	workers, err := s.Read(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	return workers
}

func (s *subject) await(done func(scaler.Workers) bool) (workers scaler.Workers) {
	s.t.Helper()
	testserver.Eventually(s.t, func() error {
		if workers = s.read(); !done(workers) {
			return fmt.Errorf("read %+v, with rollout %+v", workers, s.rollout)
		}
		return nil
	})
	return workers
}

// scale reads first, as the daemon does.
func (s *subject) scale(replicas int) error {
	s.t.Helper()
	s.read()
	return s.Scale(s.t.Context(), replicas, "a test")
}

func (s *subject) scaleEventually(replicas int) {
	s.t.Helper()
	testserver.Eventually(s.t, func() error {
		err := s.scale(replicas)
		if err != nil && !errors.Is(err, scaler.ErrBlocked) {
			s.t.Fatal(err)
		}
		return err
	})
}

func (s *subject) maintain() string {
	s.t.Helper()
	done, err := s.Maintain(s.t.Context())
	if s.rollout.lackedRoom {
		wantBlocked(s.t, err, "Nomad had room for only")
	} else if err != nil {
		s.t.Fatal(err)
	}
	return done
}

func wantText(t testing.TB, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want it to contain %q", got, want)
	}
}

func wantBlocked(t testing.TB, err error, want string) {
	t.Helper()
	if !errors.Is(err, scaler.ErrBlocked) {
		t.Fatalf("got %v, want it to be blocked", err)
	}
	wantText(t, err.Error(), want)
}
