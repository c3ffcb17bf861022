package nomad

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/qscaled/qscaled/internal/adapter/busyprobe"
	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/fair"
	"github.com/qscaled/qscaled/internal/setting"
)

func TestValidateNamesEveryKey(t *testing.T) {
	err := Config{
		Address: "nomad:4646", Namespace: "*", Token: "a", TokenFile: "b",
		TLS: connect.TLS{CertFile: "c"}, BusyProbe: busyprobe.Config{Path: "/busy"},
	}.Validate()
	problems, _ := errors.AsType[setting.Problems](err)
	var keys []string
	for _, problem := range problems {
		keys = append(keys, problem.Key)
	}
	wantSame(t, keys, "job", "address", "namespace", "token_file", "tls.key_file", "busy_probe.port")
}

func TestID(t *testing.T) {
	t.Setenv("NOMAD_ADDR", "")
	base := Config{Job: "j", Group: "g"}.ID()
	if same := (Config{Job: "j", Group: "g", Address: "HTTP://me:pw@LocalHost:4646/", Namespace: "default", Token: "t"}).ID(); same != base {
		t.Errorf("%s differs from %s", same, base)
	}
	for _, other := range []Config{
		{Job: "k", Group: "g"}, {Job: "j", Group: "h"}, {Job: "j", Group: "g", Namespace: "n"},
		{Job: "j", Group: "g", Region: "r"}, {Job: "j", Group: "g", Address: "unix:///api.sock"},
	} {
		if other.ID() == base {
			t.Errorf("%+v has the ID %s too", other, base)
		}
	}
}

func TestSteadyReadIsOneRequest(t *testing.T) {
	f := newFakeAgent(t)
	s := open(t, new(Connector), f.config())
	wantSame(t, f.takeRequests())
	s.read()
	wantSame(t, f.takeRequests(), statusPath, jobPath)
	s.read()
	s.maintain()
	wantSame(t, f.takeRequests(), statusPath)

	f.set(jobPath, deployingJobReply)
	f.setStatus(2, 3, 0)
	for _, status := range []string{"running", "successful"} {
		f.set(deploymentPath, `{"ID":"d","JobVersion":2,"JobCreateIndex":5,"Status":"`+status+`"}`)
		s.read()
	}
	wantSame(t, f.takeRequests(), statusPath, jobPath, deploymentPath, statusPath, deploymentPath)
	s.read()
	wantSame(t, f.takeRequests(), statusPath)
}

func TestPoolsShareConnections(t *testing.T) {
	f, connector := newFakeAgent(t), new(Connector)
	var reading sync.WaitGroup
	for i := range 100 {
		cfg := f.config()
		cfg.Namespace, cfg.Token = fmt.Sprint("n", i), fmt.Sprint("token", i)
		s := open(t, connector, cfg)
		reading.Go(func() {
			if _, err := s.Read(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	reading.Wait()
	// This counts all that were ever opened, and a busy machine has some taken back and opened again.
	if n := f.connections.Load(); n > 3*fair.MaxConns {
		t.Errorf("100 pools opened %d connections", n)
	}
}

func TestGarbageIsNeverACount(t *testing.T) {
	f := newFakeAgent(t)
	for _, reply := range []string{
		``, `null`, `{}`, `[]`, `<html>`, `{"TaskGroups":{"g":{}}}`, `{"TaskGroups":{"g":null}}`,
		`{"TaskGroups":{"g":{"Desired":-1,"Placed":0,"Running":0}}}`, `{"TaskGroups":{"g":{"Desired":3,`,
	} {
		f.set(statusPath, reply)
		if w, err := open(t, new(Connector), f.config()).Read(t.Context()); err == nil {
			t.Errorf("%q was read as %+v", reply, w)
		}
	}
}

func TestScaleWritesNothingNeedless(t *testing.T) {
	f := newFakeAgent(t)
	s := open(t, new(Connector), f.config())
	if s.Scale(t.Context(), 5, "") == nil {
		t.Error("scaled before any read")
	}
	if err := s.scale(3); err != nil {
		t.Error(err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Scale(ended, 5, ""); !errors.Is(err, context.Canceled) {
		t.Errorf("after the context ended: %v", err)
	}
	wantSame(t, f.takeCounts())
}

func TestUnreadableDeploymentHoldsButLetsThePoolGrow(t *testing.T) {
	f := newFakeAgent(t)
	f.set(jobPath, deployingJobReply)
	s := open(t, new(Connector), f.config())
	wantText(t, s.read().HoldDown, "cannot tell")
	if err := s.scale(9); err != nil {
		t.Error(err)
	}
	f.set(deploymentPath, `null`)
	if hold := s.read().HoldDown; hold != "" {
		t.Errorf("still holds: %s", hold)
	}
}

func TestWhichFailuresHold(t *testing.T) {
	version := func(n int, stable bool, spec string) string {
		return fmt.Sprintf(`{"Version":%d,"Stable":%t,"Meta":{"spec":%q},"TaskGroups":[{"Name":"g","Count":%d}]}`, n, stable, spec, n+1)
	}
	failed := func(placed, unhealthy int) string {
		return fmt.Sprintf(`{"ID":"d","JobVersion":2,"JobCreateIndex":5,"Status":"failed",
			"TaskGroups":{"g":{"DesiredTotal":3,"PlacedAllocs":%d,"UnhealthyAllocs":%d}}}`, placed, unhealthy)
	}
	const oldWorker = `{"JobVersion":0,"DesiredStatus":"run","ClientStatus":"running"}`
	for name, c := range map[string]struct {
		specs                  string // of versions 0 to 2; only the first was stable
		deployment, allocation string
		holds, places          bool
	}{
		"scale-up without room":             {specs: "aaa", deployment: failed(1, 0), places: true},
		"the same, one left on its version": {specs: "aaa", deployment: failed(1, 0), allocation: oldWorker, places: true},
		"the same, on a spec new at zero":   {specs: "abb", deployment: failed(1, 0), places: true},
		"scale-up onto a bad node":          {specs: "aaa", deployment: failed(3, 1)},
		"new spec":                          {specs: "aab", deployment: failed(1, 0), holds: true},
		"scale-up of a broken spec":         {specs: "abb", deployment: failed(3, 3), holds: true},
		"failure garbage collected":         {specs: "aab", deployment: `null`, allocation: oldWorker, holds: true},
		"deployment yet to begin":           {specs: "aaa", deployment: `null`, allocation: oldWorker},
		"failure of a purged namesake":      {specs: "aab", deployment: `{"ID":"d","JobVersion":2,"JobCreateIndex":1,"Status":"failed"}`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFakeAgent(t)
			f.set(jobPath, deployingJobReply)
			f.set(deploymentPath, c.deployment)
			f.set(allocationsPath, "["+c.allocation+"]")
			f.set(versionsPath, fmt.Sprintf(`{"Versions":[%s,%s,%s]}`,
				version(2, false, c.specs[2:]), version(1, false, c.specs[1:2]), version(0, true, c.specs[:1])))
			s := open(t, new(Connector), f.config())
			if hold := s.read().HoldDown; (hold != "") != c.holds {
				t.Errorf("hold is %q", hold)
			}
			s.maintain()
			s.maintain()
			if counts := f.takeCounts(); c.places {
				wantSame(t, counts, 3)
			} else {
				wantSame(t, counts)
			}
		})
	}
}

func TestMaintainNeverWritesAStaleCount(t *testing.T) {
	f := newFakeAgent(t)
	f.set(jobPath, deployingJobReply)
	f.set(deploymentPath, `{"ID":"d","JobVersion":2,"JobCreateIndex":5,"Status":"failed","TaskGroups":{"g":{"DesiredTotal":3}}}`)
	f.set(versionsPath, `{"Versions":[{"Version":2}]}`)
	s := open(t, new(Connector), f.config())
	if s.read(); !s.placementDue() {
		t.Fatal("nothing is due")
	}
	f.setStatus(2, 0, 0)
	s.maintain()
	wantSame(t, f.takeCounts())
}
