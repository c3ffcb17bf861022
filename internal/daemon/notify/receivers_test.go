package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/setting/label"
	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestWebhookBodies(t *testing.T) {
	at := time.Date(2026, 1, 5, 10, 0, 0, 0, time.FixedZone("", 3600))
	alert := api.Alert{Name: api.AlertOldMessage, Message: "waited 1h"}
	for want, e := range map[string]event{
		`"alert":"old_message","status":"firing","message":"waited 1h"}`:                            {Transition: firing("", alert)},
		`"alert":"old_message","status":"resolved","message":"waited 1h"}`:                          {Transition: resolved("", alert)},
		`"alert":"old_message","status":"resolved","message":"[dry run] waited 1h","dry_run":true}`: {Transition: state.Transition{Alert: alert, DryRun: true}},
		`"event":"override","action":"pause","by":"root","reason":"upgrade","message":"paused"}`: {
			override: &api.Event{Action: "pause", Author: api.Author{By: "root", Reason: "upgrade"}, Message: "paused"},
		},
		`"event":"scaled","from":4,"to":30,"message":"scaled from 4 to 30 workers: wants 30"}`: {
			change: &api.Change{From: 4, To: 30, Reason: "wants 30"},
		},
		`"event":"scaled","from":4,"to":0,"outside":true,"message":"scaled from 4 to 0 workers by something other than qscaled"}`: {
			change: &api.Change{From: 4, Outside: true},
		},
	} {
		e.Time, e.Pool = at, "ingest"
		body, _ := encodeWebhook([]event{e})
		expect(t, []string{string(body)}, `{"time":"2026-01-05T09:00:00Z","pool":"ingest",`+want)
	}
}

func TestLabelsAreSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for want, config := range map[string]Config{
			`"pool":"ingest","labels":{"env":"prod","team":"mail"}`: WebhookConfig{ScaleEvents: true},
			"ingest (env=prod, team=mail)":                          SlackConfig{ScaleEvents: true},
		} {
			b, blind := newBench(t, config, nil), firing("ingest", api.Alert{Name: api.AlertBlind})
			b.labels = label.Set{"team": "mail", "env": "prod"}
			blind.Labels = b.labels
			b.Alert(blind)
			b.Scaled("ingest", api.Change{To: 1})
			b.Overridden(api.Event{Pool: "ingest"})
			b.pass(time.Second, nil)
			expect(t, []int{strings.Count(strings.Join(b.taken, ""), want)}, 3)
		}
	})
}

func TestSlackTextStaysText(t *testing.T) {
	body, _ := encodeSlack([]event{
		{Transition: state.Transition{Pool: "<!channel>", Firing: true, DryRun: true, Alert: api.Alert{Name: api.AlertBlind, Message: "a & b\n<https://x.example|here>"}}},
		{Transition: resolved("long", api.Alert{Name: api.AlertBlind, Message: strings.Repeat("é", 50_000)})},
	})
	var sent slackMessage
	if err := json.Unmarshal(body, &sent); err != nil {
		t.Fatal(err)
	}
	first, second, _ := strings.Cut(sent.Text, "\n")
	expect(t, []string{first}, "[dry run] 🔴 &lt;!channel&gt;: blind is firing: a &amp; b &lt;https://x.example|here&gt;")
	expect(t, []int{len([]rune(second))}, slackLineRunes+1)
}

func TestAlertmanager(t *testing.T) {
	server := testserver.StartAlertmanager(t)
	connect := func(t *testing.T, path string, firing ...state.Transition) *Dispatcher {
		d := New(&bench{firing: firing}, slog.New(slog.NewTextHandler(t.Output(), nil)))
		d.Configure(t.Context(), []Config{AlertmanagerConfig{URL: server.URL + path, Labels: []string{"test=" + t.Name()}}})
		t.Cleanup(func() { d.Close(context.Background()) })
		return d
	}
	await := func(t *testing.T, count int) (own []testserver.ActiveAlert) {
		testserver.Eventually(t, func() error {
			all, err := server.Active()
			own = nil
			for _, alert := range all {
				if alert.Labels["test"] == t.Name() {
					own = append(own, alert)
				}
			}
			if err == nil && len(own) != count {
				return fmt.Errorf("%d are firing, not %d", len(own), count)
			}
			return err
		})
		return own
	}
	alert := api.Alert{Name: api.AlertOldMessage, Since: time.Now().Add(-time.Hour).Truncate(time.Second), Message: "raise concurrency"}

	t.Run("fires and resolves", func(t *testing.T) {
		d := connect(t, "/")
		d.Alert(firing("ingest", alert))
		got := await(t, 1)[0]
		want := map[string]string{"alertname": "QscaledOldMessage", "alert": "old_message", "pool": "ingest", "service": "qscaled", "severity": "critical", "test": t.Name()}
		if !maps.Equal(got.Labels, want) || got.Annotations["description"] != alert.Message || !got.StartsAt.Equal(alert.Since) {
			t.Errorf("got %+v", got)
		}
		d.Alert(resolved("ingest", alert))
		await(t, 0)
	})
	t.Run("resolves after the clock is set back", func(t *testing.T) {
		d, future := connect(t, alertmanagerRoute), alert
		future.Since = time.Now().Add(time.Hour)
		d.Alert(firing("ingest", future))
		await(t, 1)
		d.Alert(resolved("ingest", future))
		await(t, 0)
	})
	t.Run("hears of what was firing before a restart", func(t *testing.T) {
		var all []state.Transition
		for i := range 450 {
			all = append(all, firing(fmt.Sprint("pool-", i), alert))
		}
		connect(t, "", all...)
		await(t, len(all))
	})
	t.Run("has one alert, under the pool's present labels", func(t *testing.T) {
		d, labelled := connect(t, ""), firing("ingest", alert)
		labelled.Labels = label.Set{"team": "mail", "test": "the notifier's own wins"}
		d.Alert(labelled)
		if got := await(t, 1)[0]; got.Labels["team"] != "mail" {
			t.Errorf("got %+v", got)
		}
		d.host.(*bench).labels = label.Set{"team": "search"}
		d.Reroute()
		testserver.Eventually(t, func() error {
			if got := await(t, 1)[0]; got.Labels["team"] != "search" {
				return fmt.Errorf("got %+v", got)
			}
			return nil
		})
		d.Alert(resolved("ingest", alert))
		await(t, 0)
	})
	t.Run("keeps a dry run apart", func(t *testing.T) {
		d, dry := connect(t, ""), firing("ingest", alert)
		dry.DryRun = true
		d.Alert(firing("ingest", alert))
		d.Alert(dry)
		await(t, 2)
		d.Alert(resolved("ingest", alert))
		if got := await(t, 1)[0]; got.Labels["dry_run"] != "true" || got.Labels["severity"] != "info" {
			t.Errorf("got %+v", got)
		}
	})
}
