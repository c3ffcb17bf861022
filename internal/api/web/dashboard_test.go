package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
	"github.com/qscaled/qscaled/scaler"
)

var (
	desktop = chromedp.EmulateViewport(1280, 900)
	phone   = chromedp.EmulateViewport(360, 740, chromedp.EmulateScale(2), chromedp.EmulateMobile, chromedp.EmulateTouch, chromedp.EmulatePortrait)
)

// A site is the daemon behind a proxy that adds a path prefix, and can lose it.
type site struct {
	*webtest.Backend
	url  string
	down atomic.Bool
	// posts, while locked, keeps changes waiting.
	posts sync.RWMutex
}

func serveSite(t *testing.T, pools ...*api.Pool) *site {
	s := &site{Backend: webtest.New(pools...)}
	daemon := http.StripPrefix("/ops/qscaled", handlerFor(s.Backend))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.down.Load() {
			http.Error(w, "<h1>Bad gateway</h1>", http.StatusBadGateway)
			return
		}
		if r.Method == http.MethodPost {
			s.posts.RLock()
			defer s.posts.RUnlock()
		}
		daemon.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL + "/ops/qscaled/"
	return s
}

func mixedPools() []*api.Pool {
	blind, paused, dry := webtest.Quiet("mail"), webtest.Quiet("reports"), webtest.Quiet("thumbnails")
	blind.Queue, blind.TrendPerSecond, blind.QueueError = nil, nil, "connection refused"
	blind.Decision.Reason, blind.Decision.Blind = "keeping 2 because the queue cannot be read", "the queue cannot be read"
	paused.Override = &scaler.Override{Until: webtest.Now.Add(time.Hour)}
	dry.Settings.DryRun = true
	return []*api.Pool{webtest.Quiet("billing"), webtest.Incident(), blind, paused, dry}
}

// inkAt counts the strongly coloured pixels of a chart at a moment of webtest.IncidentHistory.
func inkAt(b tab, chart int, minutesAgo float64) int {
	return evaluate[int](b, fmt.Sprintf(`{
		const plot = document.querySelectorAll('.uplot')[%d], canvas = plot.querySelector('canvas'), area = plot.querySelector('.u-over');
		const x = (area.offsetLeft + area.offsetWidth * (1 - %v / 50)) * canvas.width / canvas.clientWidth;
		const pixels = canvas.getContext('2d').getImageData(x, 0, 1, canvas.height).data;
		let ink = 0;
		for (let i = 0; i < pixels.length; i += 4) {
			const rgb = pixels.slice(i, i + 3);
			if (pixels[i + 3] > 200 && Math.max(...rgb) - Math.min(...rgb) > 80) ink++;
		}
		ink }`, chart, minutesAgo))
}

func TestDashboard(t *testing.T) {
	browser := startBrowser(t)

	t.Run("lists pools worst first and opens one", func(t *testing.T) {
		b := openTab(t, browser, serveSite(t, mixedPools()...).url, desktop)
		b.sees("#verdict", "2 of 5 pools need attention")
		b.until(`[...document.querySelectorAll('#rows a')].map(a => a.text).join() === 'ingest,mail,reports,billing,thumbnails'`)
		b.sees("#rows tr", "old message", "at max", "1h2m", "target 5m", "50,000", "all 64 slots are full")
		b.sees("#rows tr:nth-child(2)", "blind", "cannot be read: connection refused")
		b.sees("#rows tr:last-child", "dry run")
		b.screenshot("overview-light")

		b.click("#rows a")
		b.sees("#figures > :first-child", "Oldest message", "1h2m", "12× the 5m target")
		b.sees("#why", "Scale up from 4 to 30 workers", "the oldest message has waited 1h2m", "all 64 slots are full")
		b.sees("#steps", "backlog (wins)", "1,667 → 104", "(until ", "104 → 30")
		b.sees("#details", "read 9s ago", "service time", "12 → 4 (outside)")
		b.screenshot("pool-light")
		b.click("#back")
		b.sees("#verdict", "2 of 5")
	})

	t.Run("shows a pool's warnings", func(t *testing.T) {
		pool := webtest.Quiet("mail")
		pool.Warnings = []string{"nomad mail: workers are killed within 5s of a scale-down: set kill_timeout above the longest job"}
		b := openTab(t, browser, serveSite(t, pool).url+"#/pools/mail", desktop)
		b.sees("#why .note.warning", "Warning: nomad mail", "scale-down: set kill_timeout")
	})

	t.Run("stays small at a thousand pools", func(t *testing.T) {
		b := openTab(t, browser, serveSite(t, append(webtest.Many(999), webtest.Incident())...).url, desktop)
		b.sees("#rows tr", "ingest")
		b.sees("#rest", "the worst 100 of 1,000")
		b.click("#more")
		b.until(`document.querySelectorAll('#rows tr').length === 300`)
		b.fill("#search", "POOL-0998")
		b.sees("#rows tr", "pool-0998")
		b.click(`#tones [value=alerting]`)
		b.sees("#no-rows", "No pool matches")
	})

	t.Run("draws gaps as gaps and gives reasons on hover", func(t *testing.T) {
		pool := webtest.Incident()
		pool.Settings.AlertAgeSeconds = 0 // its red line would count as ink
		b := openTab(t, browser, serveSite(t, pool).url+"#/pools/ingest", desktop)
		b.until(`document.querySelectorAll('.uplot').length === 4`)
		const age, workers = 0, 2
		for _, c := range []struct {
			what       string
			chart      int
			minutesAgo float64
			drawn      bool
		}{
			{"age while all was well", age, 28, true},
			{"age while the queue was unreadable", age, 37.5, false},
			{"workers while the queue was unreadable", workers, 37.5, true},
			{"age while no daemon ran", age, 17.5, false},
			{"workers while no daemon ran", workers, 17.5, false},
		} {
			if drawn := inkAt(b, c.chart, c.minutesAgo) > 0; drawn != c.drawn {
				t.Errorf("%s: drawn = %v", c.what, drawn)
			}
		}

		b.hover(".u-over", 0.25)
		b.sees("#tip", "oldestunknown", "ready12")
		b.hover(".marker.up", 0.5)
		b.sees("#tip", "Up, 4 → 12", "360 waiting is 90 per worker")
		b.click(`#ranges [value="900"]`)
		b.until(`document.querySelectorAll('.marker').length === 1`)
	})

	t.Run("follows the colour scheme and fits a phone", func(t *testing.T) {
		b := openTab(t, browser, serveSite(t, mixedPools()...).url, phone)
		const fits, brightness = `document.documentElement.scrollWidth <= 360`, `Number(getComputedStyle(document.body).backgroundColor.match(/\d+/))`
		b.sees("#rows", "ingest")
		b.until(fits + " && " + brightness + " > 200")
		b.prefer("dark")
		b.until(brightness + " < 50")
		b.screenshot("overview-phone")

		b.do(chromedp.Tap(chromedp.CSS("#rows a")), chromedp.Tap(chromedp.CSS(".marker.outside")))
		b.sees("#events", "Changed from outside, 12 → 4", "something else set the count")
		b.do(chromedp.Tap(chromedp.CSS("#events-close")), chromedp.Tap(chromedp.CSS(".u-over")))
		b.sees("#tip", "oldest")
		b.until(fits + ` && (r => r.left >= 0 && r.right <= 360)(document.getElementById('tip').getBoundingClientRect())`)
		b.screenshot("pool-phone")
	})

	t.Run("asks for the token to pin and resume", func(t *testing.T) {
		site := serveSite(t, webtest.Incident())
		b := openTab(t, browser, site.url+"#/pools/ingest", desktop)
		b.prefer("dark")
		b.click("[data-action=pin]")
		b.fill("[name=replicas]", "31")
		b.fill("[name=token]", "wrong\r")
		b.sees("#override-error", "the token is wrong")
		b.screenshot("dialog-dark")
		b.fill("[name=token]", token+"\r")
		b.sees("#override-error", "max is 30")
		if override := site.Pools()[0].Override; override != nil {
			t.Fatalf("a refused pin took effect: %+v", override)
		}
		b.fill("[name=replicas]", "12\r")
		b.sees("#why", "pinned at 12 workers for another 1h")
		b.screenshot("pool-dark")
		b.until(`localStorage.length + sessionStorage.length + document.cookie.length + location.search.length === 0`)

		b.click("[data-action=resume]")
		b.click("#override-submit")
		b.sees("#toast", "Resumed ingest")
		b.click("[data-action=pause]")
		b.do(chromedp.SendKeys(chromedp.CSS("[name=for]"), "U"))
		b.click("#override-submit")
		b.sees("#why", "paused until resumed")

		site.Edit(func(state *webtest.State) { state.Daemon.StateError = "the disk is full" })
		b.click("[data-action=resume]")
		b.click("#override-submit")
		b.sees("#override-error", "Resumed ingest. Warning: the disk is full")
	})

	t.Run("is live, and says when it is not", func(t *testing.T) {
		site := serveSite(t, webtest.Incident())
		b := openTab(t, browser, site.url+"#/pools/ingest", desktop)
		b.sees("#live", "Live")
		site.down.Store(true)
		b.sees("#lost", "Lost the daemon", "HTTP 502", "These figures are from")
		b.screenshot("lost")

		site.Edit(func(state *webtest.State) {
			state.Daemon.Role, state.Daemon.LeaseHolder = api.RoleStandby, "host-b"
			state.Daemon.ReloadError, state.Daemon.StateError = "pools.ingest.max: is below min", "no space left on device"
			state.Pools[0] = &api.Pool{Observation: scaler.Observation{Pool: "ingest"}, Settings: state.Pools[0].Settings}
			state.Pools[0].Settings.DryRun, state.Histories = true, nil
		})
		site.down.Store(false)
		b.sees("#notices", "Standing by", "host-b", "is below min", "no space left", "Dry run")
		b.sees("#why", "No decision yet")
		b.until(`document.getElementById('lost').hidden && document.querySelector('[data-action=pin]').disabled`)
		b.screenshot("standby")

		site.Edit(func(state *webtest.State) { state.Pools = nil })
		b.sees("#missing", "no such pool: ingest")
	})

	t.Run("keeps names and errors as text", func(t *testing.T) {
		const markup = `<img src=x onerror=alert(1)>/a?b#c%zz"'&amp;`
		site := serveSite(t, webtest.Everywhere(markup))
		site.Edit(func(state *webtest.State) {
			state.Daemon.Version, state.Daemon.ReloadError = markup, markup
			state.Histories[markup] = api.History{Changes: []api.Change{{Time: webtest.Now.Add(-time.Second), To: 1, Reason: markup}}}
			state.Events = []api.Event{{Time: webtest.Now.Add(-time.Second), Kind: api.EventOverride, Message: "paused", Author: api.Author{By: markup, Reason: markup}}}
		})
		b := openTab(t, browser, site.url, phone)
		const noMarkup = `document.images.length === 1 && document.documentElement.scrollWidth <= 360`
		b.sees("#rows a", markup)
		b.until(noMarkup)
		b.click("#rows a")
		b.click(".marker")
		for _, part := range []string{"#notices", "#identity h1", "#why", "#steps", "#details", "#events"} {
			b.sees(part, markup)
		}
		b.click("#events-close")
		b.sees("#tip", markup)
		b.until(noMarkup)
		b.click("[data-action=resume]")
		b.fill("[name=token]", token+"\r")
		b.sees("#toast", "Resumed "+markup)
	})
}
