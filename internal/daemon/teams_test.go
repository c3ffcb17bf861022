package daemon_test

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/notify"
	"github.com/qscaled/qscaled/internal/setting/label"
	"github.com/qscaled/qscaled/scaler"
)

func team(name string) label.Selector { return label.Selector{"team": name} }

// teams gives ingest and other each a team.
func teams(ingest, other string) string {
	return fmt.Sprintf("%slabels.team = %q\n%slabels.team = %q\n", ingestPool, ingest, otherPool, other)
}

func TestNotifiersChooseByLabelAndAlert(t *testing.T) {
	in := &inbox{heard: map[string][]string{}}
	server := httptest.NewServer(in)
	defer server.Close()
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		hook := func(name string, match label.Selector, alerts ...string) config.Notifier {
			return config.Notifier{Match: match, Alerts: alerts, Adapter: config.Adapter{Settings: &notify.WebhookConfig{URL: server.URL + "/" + name, ScaleEvents: true}}}
		}
		w.notifiers = []config.Notifier{hook("all", nil), hook("a", team("a")), hook("b", team("b")), hook("pager", team("a"), "at_max", "config")}
		broken := teamFile(t, t.TempDir(), "c", "oops")
		p := w.start(fmt.Sprintf("include = [%q]\n", broken) + teams("a", "b"))
		reload := func(text string) {
			if err := w.reload(p, text); err != nil {
				t.Fatal(err)
			}
			pass(time.Minute)
		}
		blind := func(err error) {
			ingest.set(func(c *conditions) { c.queueErr = err })
			pass(2 * time.Minute)
		}
		reload(teams("a", "b"))
		p.override(&scaler.Override{})
		blind(os.ErrClosed)
		in.took(t, "all", "* config firing", "* config resolved", "ingest blind firing", "ingest override")
		in.took(t, "a", "ingest blind firing", "ingest override")
		in.took(t, "b")
		in.took(t, "pager", "* config firing", "* config resolved", "ingest override")

		// The alert goes with its pool, on a reload and across a restart.
		reload(teams("b", "b"))
		in.took(t, "a", "ingest blind resolved")
		in.took(t, "b", "ingest blind firing")
		p.stop()
		p = w.startIn(p.dir, teams("a", "b"))
		pass(time.Minute)
		in.took(t, "a", "ingest blind firing")
		in.took(t, "b", "ingest blind resolved")

		// A team that is renamed in its pools and its notifier at once hears nothing new.
		w.notifiers[1] = hook("a", team("z"))
		reload(teams("z", "b"))
		in.took(t, "a")

		w.notifiers[1], w.notifiers[2] = hook("a", team("z"), "at_max"), hook("b", nil)
		reload(teams("z", "b"))
		in.took(t, "a", "ingest blind resolved")
		in.took(t, "b", "ingest blind firing")

		blind(nil)
		in.took(t, "all", "ingest blind resolved")
		in.took(t, "a")
		in.took(t, "b", "ingest blind resolved")
		in.took(t, "pager")
	})
}

func TestChangingLabelsDisturbsNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		p := w.start(teams("a", "b"))
		pass(time.Minute)
		if err := w.reload(p, teams("c", "b")); err != nil {
			t.Fatal(err)
		}
		if got := p.ingest().Labels["team"]; got != "c" || ingest.called("source Close") > 0 {
			t.Errorf("the team is %s, and the source was closed %d times", got, ingest.called("source Close"))
		}
		p.logged(1, "unchanged=2")
		events, _ := p.Events(t.Context(), api.Choice{}, api.Last(time.Hour, time.Now()))
		if last := events[len(events)-1].Message; !strings.HasSuffix(last, "; relabelled ingest") {
			t.Errorf("the reload is recorded as %q", last)
		}
	})
}

func TestManyPoolsArePausedInOneWrite(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		w.lease = &memoryLease{}
		p := w.start(teams("a", "b"))
		pass(time.Minute + 100*time.Millisecond)
		paused := func() (names []string) {
			for _, pool := range p.Pools() {
				if pool.Override != nil {
					names = append(names, pool.Pool)
				}
			}
			return names
		}
		pauseAll := api.OverrideRequest{Override: &scaler.Override{}, Author: api.Author{By: "b-on-call"}}

		p.link.set(true, false)
		if _, err := p.SetOverrides(t.Context(), pauseAll); err == nil || paused() != nil {
			t.Fatalf("with no lease to store it in: %v, and %v are paused", err, paused())
		}
		p.link.set(false, false)
		pass(time.Minute)
		before := w.lease.writes()
		if _, err := p.SetOverrides(t.Context(), pauseAll); err != nil || len(paused()) != 2 || w.lease.writes() != before+1 {
			t.Fatalf("%v: %v are paused after %d writes", err, paused(), w.lease.writes()-before)
		}

		resume := api.OverrideRequest{Author: pauseAll.Author, Scope: team("b")}
		if reply, err := p.SetOverrides(t.Context(), resume); err != nil || !slices.Equal(reply.Refused, []string{"ingest"}) || !slices.Equal(paused(), reply.Refused) {
			t.Errorf("%v, %+v, and %v are paused", err, reply, paused())
		}
		resume.Pools.Name = "ingest"
		if _, err := p.SetOverrides(t.Context(), resume); !errors.Is(err, api.ErrForbidden) || len(paused()) != 1 {
			t.Errorf("%v, and %v are paused", err, paused())
		}

		chosen, span := api.Choice{Selector: team("b")}, api.Last(time.Hour, time.Now())
		events, err := p.Events(t.Context(), chosen, span)
		var got []string
		for _, e := range events {
			got = append(got, strings.TrimSpace(e.Pool+" "+string(e.Kind)+" "+e.By))
		}
		if want := []string{"start", "start", "other override b-on-call", "other override b-on-call"}; err != nil || !slices.Equal(got, want) {
			t.Errorf("%v: the events are %q", err, got)
		}
		if reports, err := p.Reports(t.Context(), chosen, span); err != nil || len(reports) != 1 || reports[0].Pool != "other" {
			t.Errorf("%v: the reports are %+v", err, reports)
		}
	})
}

func (m *memoryLease) writes() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.version
}
