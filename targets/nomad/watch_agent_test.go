package nomad

import (
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/qscaled/qscaled/internal/testkit/faultproxy"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

// follow reads only when the watch does not confirm the last reading, until one that is done has been confirmed.
// So it fails if the watch never confirms anything, and also if it misses the change.
func (s *subject) follow(workers *scaler.Workers, done func(scaler.Workers) bool) {
	s.t.Helper()
	s.watch.recheckAt = time.Now().Add(recheckEvery)
	testserver.Eventually(s.t, func() (err error) {
		if at, _ := s.Confirm(); at.IsZero() {
			*workers, err = s.Read(s.t.Context())
			return errors.Join(err, fmt.Errorf("%+v is not confirmed", *workers))
		}
		if !done(*workers) {
			return fmt.Errorf("the watch confirms %+v", *workers)
		}
		return nil
	})
}

func counts(desired, ready int) func(scaler.Workers) bool {
	return func(w scaler.Workers) bool { return w.Desired == desired && w.Ready == ready }
}

// shippedToken has the shipped policy in some new namespaces.
func (c cluster) shippedToken(t *testing.T, namespaces ...string) string {
	t.Helper()
	shipped, err := os.ReadFile("../../deploy/nomad/policy.hcl")
	if err != nil {
		t.Fatal(err)
	}
	var rules strings.Builder
	for _, name := range namespaces {
		if _, err := c.API.Namespaces().Register(&api.Namespace{Name: name}, nil); err != nil {
			t.Fatal(err)
		}
		rules.WriteString(strings.ReplaceAll(string(shipped), `namespace "default"`, fmt.Sprintf("namespace %q", name)))
	}
	return c.NewToken(t, rules.String())
}

func testWatchSeesFailures(t *testing.T, c cluster) { c.watchCrashes(t, "failing", 0) }
func testWatchSeesRestarts(t *testing.T, c cluster) { c.watchCrashes(t, "restarting", 1) }

func (c cluster) watchCrashes(t *testing.T, namespace string, restarts int) {
	token, in := c.shippedToken(t, namespace), &api.WriteOptions{Namespace: namespace}
	// A worker crashes once this file exists. It then fails for good, or waits to be restarted.
	poison := testserver.Dir(t) + "/poison"
	job := c.SleepingJob("j", 1)
	job.Namespace = &in.Namespace
	group := job.TaskGroups[0]
	group.Tasks[0].SetConfig("command", "sh").SetConfig("args", []string{"-c",
		fmt.Sprintf("while kill -0 %d && [ ! -e %s ]; do sleep 0.5; done; exit 1", c.PID(), poison)})
	group.RestartPolicy = &api.RestartPolicy{Attempts: &restarts, Delay: new(10 * time.Minute), Mode: new("fail")}
	group.ReschedulePolicy = &api.ReschedulePolicy{Attempts: new(0), Unlimited: new(false)}
	c.Register(t, job)

	var w scaler.Workers
	s := open(t, new(Connector), Config{Job: "j", Address: c.URL, Namespace: in.Namespace, Token: token})
	s.follow(&w, counts(1, 1))
	if _, _, err := c.API.Jobs().Scale("j", testserver.NomadGroup, new(2), "by hand", false, nil, in); err != nil {
		t.Fatal(err)
	}
	s.follow(&w, counts(2, 2))
	testserver.WriteFile(t, "", poison, "")
	s.follow(&w, counts(2, 0))
	if _, _, err := c.API.Jobs().Deregister("j", false, in); err != nil {
		t.Fatal(err)
	}
	s.follow(&w, func(w scaler.Workers) bool { return strings.Contains(w.HoldDown, "is stopped") })
}

func testWatchSeesRollouts(t *testing.T, c cluster) {
	job := c.SleepingJob("j", 1)
	job.Namespace = new("rolling")
	job.TaskGroups[0].Update = &api.UpdateStrategy{MaxParallel: new(1), MinHealthyTime: new(100 * time.Millisecond)}
	cfg := Config{Job: "j", Address: c.URL, Namespace: "rolling", Token: c.shippedToken(t, "rolling")}
	c.Register(t, job)
	var w scaler.Workers
	s := open(t, new(Connector), cfg)
	s.follow(&w, counts(1, 1))

	// No node can take the canary, so the deployment lasts, and the running allocation is left as it is.
	job.Datacenters, job.TaskGroups[0].Update.Canary = []string{"nowhere"}, new(1)
	c.Register(t, job)
	testserver.Eventually(t, func() error {
		if at, _ := s.Confirm(); at.IsZero() {
			s.read()
		}
		if s.rollout.inProgress == "" {
			return errors.New("the deployment has not been seen")
		}
		return nil
	})
	if at, _ := s.Confirm(); !at.IsZero() {
		t.Error("a reading was confirmed during a deployment")
	}
}

func testWatchSpansNamespaces(t *testing.T, c cluster) {
	token, connector, proxy := c.shippedToken(t, "east", "west"), new(Connector), faultproxy.Start(t, c.Addr)
	var (
		subjects [2]*subject
		readings [2]scaler.Workers
		job      *api.Job
	)
	for i, namespace := range []string{"east", "west"} {
		job = c.UnplacedJob("j", 1)
		job.Namespace = &namespace
		c.Register(t, job)
		subjects[i] = open(t, connector, Config{Job: "j", Address: "http://" + proxy.Addr, Namespace: namespace, Token: token})
	}
	for i, s := range subjects {
		s.follow(&readings[i], counts(1, 0))
	}
	if subjects[0].watch.watch != subjects[1].watch.watch {
		t.Error("each namespace has a watch of its own")
	}

	proxy.Set(faultproxy.Hanging)
	hung := time.Now()
	job.TaskGroups[0].Count = new(3)
	c.Register(t, job)
	time.Sleep(listEvery + time.Second)
	if at, changed := subjects[1].Confirm(); !changed && at.After(hung.Add(time.Second)) {
		t.Errorf("the old count was confirmed %s after the agent hung", at.Sub(hung))
	}
	proxy.Set(faultproxy.Refused)
	proxy.Set(faultproxy.None)
	subjects[1].follow(&readings[1], counts(3, 0))
}

// logLines is a log that a test can wait on.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func testWatchWithoutListJobs(t *testing.T, c cluster) {
	c.Register(t, c.UnplacedJob("unlisted", 2))
	logged := make(logLines, 10)
	s := open(t, &Connector{Logger: slog.New(slog.NewTextHandler(logged, nil))}, c.config("unlisted"))
	s.Confirm()
	wantText(t, <-logged, "403")
	s.scaleEventually(3)
	if w := s.read(); w.Desired != 3 {
		t.Errorf("read %+v", w)
	}
	if at, changed := s.Confirm(); !at.IsZero() || changed {
		t.Errorf("with no watch, Confirm gave %v and %t", at, changed)
	}
}

// A development agent that restarts has lost its state, and its indexes begin again.
func TestWatchOutlivesItsCluster(t *testing.T) {
	t.Parallel()
	var upstream atomic.Pointer[url.URL]
	front := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(upstream.Load()) }, ErrorLog: log.New(io.Discard, "", 0),
	})
	t.Cleanup(front.Close)
	start := func(counts ...int) *testserver.Nomad {
		agent := testserver.StartNomad(t, testserver.NomadOptions{})
		for _, count := range counts {
			agent.Register(t, agent.UnplacedJob("j", count))
		}
		upstream.Store(&url.URL{Scheme: "http", Host: agent.Addr})
		return agent
	}
	var w scaler.Workers
	old := start(1, 2, 3, 4, 5, 6)
	s := open(t, new(Connector), Config{Job: "j", Address: front.URL})
	s.follow(&w, counts(6, 0))
	replacement := start(2)
	old.Kill()
	s.follow(&w, counts(2, 0))
	replacement.Register(t, replacement.UnplacedJob("j", 9))
	s.follow(&w, counts(9, 0))
}
