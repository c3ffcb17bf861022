package web_test

import (
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
	"github.com/qscaled/qscaled/scaler"
)

const monthOfChanges = 30 * 24 * 6

// serveMonth gives ingest 30 days with a change every ten minutes, and a bad night three days ago.
func serveMonth(t *testing.T) *site {
	const step = 30 * time.Minute
	night := webtest.Now.Add(-78 * time.Hour)
	history := api.History{StepSeconds: step.Seconds()}
	for at := webtest.Now.AddDate(0, 0, -30); at.Before(webtest.Now); at = at.Add(step) {
		load := 1.2 + math.Sin(float64(at.Unix())/86400*2*math.Pi)
		point := api.Point{Time: at, OldestAgeSeconds: new(90 * load), Ready: new(400 * load), WorkersReady: new(math.Round(10 * load)), Rule: scaler.RuleAge}
		if at.Equal(night) {
			point.OldestAgeSeconds, point.OldestAgeEstimated, point.Gap, point.Limit = new(900.0), true, true, scaler.LimitMax
		}
		history.Points = append(history.Points, point)
	}
	events := []api.Event{
		{Time: webtest.Now.AddDate(0, 0, -6), Kind: api.EventStart, Message: "qscaled v1.2.3 started"},
		{Time: webtest.Now.AddDate(0, 0, -5), Kind: api.EventReload, Status: "refused", Message: "max is below min"},
		{Time: night, Pool: "ingest", Kind: api.EventAlert, Alert: api.AlertOldMessage, Status: "firing", Message: "old_message firing: the oldest message has waited 15m",
			Diagnosis: webtest.Incident().Decision.Diagnosis, Readings: &api.Readings{Ready: new(int64(5000)), WorkersReady: new(30)}},
		{Time: night.Add(time.Minute), Pool: "ingest", Kind: api.EventOverride, Action: "pin", Message: "pinned at 30 workers", Author: api.Author{By: "on-call", Reason: "the database is slow"}},
		{Time: night.Add(time.Hour), Pool: "ingest", Kind: api.EventAlert, Alert: api.AlertOldMessage, Status: "resolved", Message: "the oldest message has waited 1m"},
		{Time: webtest.Now.AddDate(0, 0, -1), Pool: "ingest", Kind: api.EventOverride, Action: "resume", Message: "resumed"},
		{Time: night, Pool: "mail", Kind: api.EventOverride, Action: "pause", Message: "another pool's"},
	}
	for i := range monthOfChanges {
		at := webtest.Now.Add(-time.Duration(i)*10*time.Minute - 1234567*time.Microsecond)
		events = append(events, api.Event{Time: at, Pool: "ingest", Kind: api.EventScaled, From: new(5), To: new(4 + 2*(i%2)), Message: fmt.Sprintf("change %d", i)})
	}
	slices.SortStableFunc(events, func(a, b api.Event) int { return a.Time.Compare(b.Time) })
	s := serveSite(t, webtest.Incident())
	s.Edit(func(state *webtest.State) { state.Histories["ingest"], state.Events = history, events })
	return s
}

func (b tab) drag(selector string, from, to float64) {
	b.t.Helper()
	start := b.hover(selector, from)
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, start[0], start[1], chromedp.ButtonLeft, chromedp.ClickCount(1)))
	end := b.hover(selector, to)
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, end[0], end[1], chromedp.ButtonLeft, chromedp.ClickCount(1)))
}

func TestTimeline(t *testing.T) {
	browser := startBrowser(t)
	const changeMarks, otherMarks = `.rail[aria-label^=Changes] .marker`, `.rail[aria-label^=Alerts] .marker`

	t.Run("marks every change of a month, and opens a cluster", func(t *testing.T) {
		b := openTab(t, browser, serveMonth(t).url+"#/pools/ingest", desktop)
		b.click(`#ranges [value="2592000"]`)
		b.sees("#all-events", "4,326 events")
		b.until(`location.hash === '#/pools/ingest?since=30d'`)
		if marked := evaluate[int](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].reduce((sum, m) => sum + Number(m.textContent || 1), 0)`, changeMarks)); marked != monthOfChanges {
			t.Errorf("%d changes are marked, of %d", marked, monthOfChanges)
		}
		b.screenshot("month-light")

		size := evaluate[string](b, fmt.Sprintf(`document.querySelector(%q).textContent`, changeMarks))
		b.click(changeMarks)
		b.sees("#events-title", size+" changes")
		b.click("#events-more")
		b.sees("#events-list > :last-child", fmt.Sprintf("change %d", monthOfChanges-1))
		b.until(`document.querySelectorAll('#events .change').length === ` + size)
		b.click("#events-zoom")
		b.until(`location.hash.includes('until=') && !document.getElementById('events').open`)
	})

	t.Run("shows alerts, overrides, reloads and starts to a keyboard", func(t *testing.T) {
		b := openTab(t, browser, serveMonth(t).url+"#/pools/ingest?since=7d", desktop)
		b.sees("#all-events", "1,014 events")
		b.do(chromedp.Focus(chromedp.CSS("#later")))
		b.press(kb.Tab)
		b.sees("#tip", "Resumed")
		b.press(kb.Home)
		b.sees("#tip", "Started", "v1.2.3")
		b.press(kb.ArrowRight)
		b.sees("#tip", "Reload refused", "max is below min")
		b.press(kb.ArrowRight)
		b.sees("#tip", "Pinned", "By on-call")
		b.screenshot("week-light")
		b.press(kb.Enter)
		b.sees("#events", "3 events", ":00the oldest message has waited 15m", "Alert: old message", "Diagnosis: all 64 slots", "5,000 waiting", "Reason: the database is slow", "Resolved: old message")
		b.prefer("dark")
		b.screenshot("events-dark")
		b.press(kb.Escape)
		b.until(`document.activeElement.matches('.marker.alert')`)
	})

	t.Run("zooms to a drag, and keeps the range in the address", func(t *testing.T) {
		b := openTab(t, browser, serveMonth(t).url+"#/pools/ingest?since=24h", desktop)
		if _, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Kolkata"}); err != nil {
			t.Fatal(err)
		}
		b.do(chromedp.Reload())
		b.sees("#range-text", "Jan 4 14:30 to now")
		b.drag(".u-over", 0.75, 0.5)
		b.until(`location.hash.includes('until=')`)
		_, query, _ := strings.Cut(evaluate[string](b, "location.hash"), "?")
		values, _ := url.ParseQuery(query)
		for name, ago := range map[string]time.Duration{"since": 12 * time.Hour, "until": 6 * time.Hour} {
			if got, _ := time.Parse(time.RFC3339, values.Get(name)); got.Sub(webtest.Now.Add(-ago)).Abs() > 5*time.Minute {
				t.Errorf("%s is %v", name, got)
			}
		}
		b.do(chromedp.Reload())
		b.sees("#range-text", "02:", " to 08:")
		b.click("#earlier")
		b.sees("#range-text", "Jan 4 23:", " to Jan 5 05:")
		b.back()
		b.sees("#range-text", " to 08:")
		b.back()
		b.until(`document.querySelector('#ranges [aria-pressed=true]')?.textContent === '24h'`)
		b.sees("#range-text", "to now")
		b.click("#zoom-out")
		b.until(`location.hash.endsWith('?since=2d')`)
	})

	t.Run("says what was estimated, partly unknown or unreadable", func(t *testing.T) {
		site := serveMonth(t)
		b := openTab(t, browser, site.url+"#/pools/ingest?since=2026-01-02T00:00:00Z&until=2026-01-02T06:00:00Z", desktop)
		b.sees(".panel h3", "partly unknown")
		b.hover(".u-over", 0.5)
		b.sees("#tip", "~15m", "age rule, limit: max", "for part of this step")
		b.screenshot("night-light")

		evaluate[string](b, `location.hash = '#/pools/ingest?since=yesterday'`)
		b.sees("#history-errors", `"yesterday" is not a time`)
		b.sees("#live", "Live")
		site.Edit(func(state *webtest.State) {
			state.Histories = map[string]api.History{"ingest": {Error: "the store is damaged"}}
		})
		b.click(`#ranges [value="21600"]`)
		b.sees("#history-errors", "Some readings are missing: the store is damaged")
		b.sees("#details", "Not known: the store is damaged")
		site.Edit(func(state *webtest.State) { state.Daemon.HistoryDays = 0 })
		b.sees("#history-errors", "no history beyond the last hour")
	})

	t.Run("tells apart the changes of a young pool", func(t *testing.T) {
		site := serveSite(t, webtest.Quiet("mail"))
		site.Edit(func(state *webtest.State) {
			for i := range 5 {
				at := webtest.Now.Add(time.Duration(i-5) * 4 * time.Second)
				state.Events = append(state.Events, api.Event{Time: at, Pool: "mail", Kind: api.EventScaled, From: new(i), To: new(i + 1)})
			}
		})
		openTab(t, browser, site.url+"#/pools/mail", desktop).until(`document.querySelectorAll('.marker.up').length === 5`)
	})

	t.Run("fits a phone", func(t *testing.T) {
		b := openTab(t, browser, serveMonth(t).url+"#/pools/ingest?since=7d", phone)
		b.sees("#all-events", "1,014 events")
		b.screenshot("week-phone")
		b.do(chromedp.Tap(chromedp.CSS(otherMarks + ".alert")))
		b.sees("#events", "the database is slow")
		b.until(`document.documentElement.scrollWidth <= 360 && document.getElementById('events').getBoundingClientRect().right <= 360`)
	})
}
