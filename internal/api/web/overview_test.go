package web_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
	"github.com/qscaled/qscaled/scaler"
)

const listed = `[...document.querySelectorAll('#rows a')].map(a => a.text).join()`

func quiet(name string, edit func(*api.Pool)) *api.Pool {
	pool := webtest.Quiet(name)
	edit(pool)
	return pool
}

// reshuffle makes the last half of the pools late, with reasons of two lines, and gives every pool this many waiting.
func (s *site) reshuffle(waiting int64) {
	s.Edit(func(state *webtest.State) {
		for i, old := range state.Pools {
			state.Pools[i] = quiet(old.Pool, func(p *api.Pool) {
				p.Queue.Ready, p.Decision.Reason = waiting, strings.Repeat("a long reason ", 30)
				if i >= len(state.Pools)/2 {
					p.Queue.OldestAgeSeconds = new(1000.0)
				}
			})
		}
	})
}

func TestOverview(t *testing.T) {
	browser := startBrowser(t)

	t.Run("keeps focus on a row that is no longer among the worst", func(t *testing.T) {
		site := serveSite(t, webtest.Many(300)...)
		b := openTab(t, browser, site.url, desktop)
		b.sees("#rows tr", "pool-0000")
		b.do(chromedp.Focus(chromedp.CSS("#rows tr:nth-child(3) a")))
		site.reshuffle(777)
		b.sees("#rows tr:nth-child(3)", "777")
		if focused := evaluate[string](b, "document.activeElement.text ?? 'nothing'"); focused != "pool-0002" {
			t.Fatalf("focus is on %s", focused)
		}
		b.sees("#order", "order held", "100 more in trouble")
		b.screenshot("overview-held")
		b.press(kb.ArrowDown, kb.Enter)
		b.sees("#identity h1", "pool-0003")
	})

	t.Run("is not fine while discovery is not", func(t *testing.T) {
		site := serveSite(t, webtest.Quiet("mail"))
		site.Edit(func(s *webtest.State) {
			s.Daemon.Discovery = []api.Discovery{{Place: "ecs cluster prod", Listed: true, Error: "denied", Refused: []api.Refusal{{Pool: "prod.search", Reason: "url: cannot be declared"}}}}
		})
		b := openTab(t, browser, site.url, desktop)
		b.sees("#verdict", "Discovery needs attention")
		b.sees("#notices", "Cannot list ecs cluster prod", "prod.search is not used: url: cannot be declared")
	})

	t.Run("filters by label", func(t *testing.T) {
		site := serveSite(t, teamPools()...)
		b := openTab(t, browser, site.url+"#/pools/send", desktop)
		b.sees("#identity", "env=prod", "team=mail")
		b.screenshot("pool-labels")
		b.click("#identity .label[href$=mail]")
		b.sees("#verdict", "team=mail: All 2 pools are fine")
		b.sees("#label", "env=prod (3)", "team=search (1)")
		if got := evaluate[string](b, listed); got != "digest,send" {
			t.Errorf("the list has %s", got)
		}
		b.screenshot("overview-labels")
		b.do(chromedp.Focus(chromedp.CSS("#label")))
		b.press(kb.ArrowDown)
		b.sees("#rows tr", "index", "team=search")
		b.do(phone)
		b.screenshot("overview-labels-phone")
	})

	t.Run("opens the pool that was pointed at, and sorts again when left", func(t *testing.T) {
		site := serveSite(t, webtest.Many(300)...)
		b := openTab(t, browser, site.url, desktop)
		b.sees("#rows tr", "pool-0000")
		at := b.hover("#rows tr:nth-child(8)", 0.5)
		site.reshuffle(777)
		b.sees("#rows tr:nth-child(8)", "777")
		b.do(chromedp.MouseClickXY(at[0], at[1]))
		b.sees("#identity h1", "pool-")
		if opened := evaluate[string](b, "location.hash"); opened != "#/pools/pool-0007" {
			t.Fatalf("opened %s", opened)
		}
		b.click("#back")
		b.sees("#rows tr", "pool-0150")
	})

	t.Run("shows nothing unknown as fine", func(t *testing.T) {
		pools := []*api.Pool{
			quiet("lagging", func(p *api.Pool) { p.Queue.StatsLagSeconds = 7200 }),
			quiet("partial", func(p *api.Pool) { p.QueueError = "one of two refused" }),
			quiet("unreadable", func(p *api.Pool) { p.Queue, p.QueueError = nil, "refused" }),
			quiet("late", func(p *api.Pool) { p.Queue.OldestAgeSeconds = new(5000.0) }),
		}
		site := serveSite(t, pools...)
		b := openTab(t, browser, site.url, desktop)
		b.sees("#verdict", "4 of 4")
		b.until(listed + ` === 'lagging,partial,unreadable,late' && !document.querySelector('#rows .fine')`)
		b.sees("#rows tr", "stale", "figures are from 2h ago")
		b.click("#rows tr:nth-child(2) a")
		b.sees("#figures > :first-child", "3s+", "a source is missing")
		b.until(`!document.querySelector('#figures .fine')`)
	})

	t.Run("does not vouch for time that nobody watched", func(t *testing.T) {
		site := serveSite(t, webtest.Quiet("mail"))
		site.Edit(func(state *webtest.State) {
			state.Histories["mail"] = api.History{StepSeconds: 10, Points: []api.Point{{Time: webtest.Now.Add(-20 * time.Second)}, {Time: webtest.Now}}}
		})
		b := openTab(t, browser, site.url+"#/pools/mail", desktop)
		b.sees("#details", "None in the last 20s", "not being watched")
	})

	t.Run("lists any state, and every override as held", func(t *testing.T) {
		pools := mixedPools()
		pools[1].Override = &scaler.Override{Pin: new(4)}
		b := openTab(t, browser, serveSite(t, pools...).url, desktop)
		b.click("#tones [value=held]")
		b.until(listed + ` === 'ingest,reports'`)
		b.sees("#tones [value=held]", "Held2")
		for state, want := range map[string]string{"at max": "ingest", "blind": "mail", "dry run": "thumbnails"} {
			evaluate[bool](b, fmt.Sprintf(`(menu => (menu.value = %q, menu.dispatchEvent(new Event('change'))))(document.getElementById('state'))`, state))
			b.until(fmt.Sprintf("%s === %q", listed, want))
		}
	})

	t.Run("keeps the search, filter and scroll through Back and a reload", func(t *testing.T) {
		b := openTab(t, browser, serveSite(t, append(webtest.Many(999), webtest.Incident())...).url, desktop)
		b.click("#tones [value=fine]")
		b.fill("#search", "pool-0")
		b.sees("#rest", "100 of 999")
		b.click("#more")
		b.sees("#rest", "300 of 999")
		b.click("#rows tr:nth-child(250) a")
		b.sees("#identity h1", "pool-0249")
		const asLeft = `document.getElementById('search').value === 'pool-0' && document.querySelector('#tones [value=fine]')?.ariaPressed === 'true' &&
			(r => r?.top > 0 && r.bottom <= innerHeight)(document.querySelector('#rows tr:nth-child(250)')?.getBoundingClientRect())`
		b.back()
		b.until(asLeft)
		b.do(chromedp.Reload())
		b.until(asLeft)
	})

	t.Run("keeps the last figures of every page while offline", func(t *testing.T) {
		site := serveSite(t, mixedPools()...)
		b := openTab(t, browser, site.url, desktop)
		b.click("#rows a")
		b.sees("#why", "Scale up")
		site.down.Store(true)
		b.sees("#lost", "Lost the daemon")
		b.click("#back")
		b.sees("#rows", "ingest", "50,000")
		b.click(`#rows [data-key=billing] a`)
		b.sees("#figures", "3s", "2/2")
		b.sees("#lost", "These figures are from")
		b.screenshot("lost-unvisited")
		b.back()
		b.fill("#search", "ing")
		b.until(listed + ` === 'ingest,billing'`)
		b.click("#rows a")
		b.sees("#why", "Scale up")
	})

	t.Run("keeps large numbers on one line", func(t *testing.T) {
		pool := webtest.Incident()
		pool.Queue.Ready, pool.Workers.Ready, pool.Workers.Desired, pool.Decision.Replicas = 123_456_789_012, 12_345, 23_456, new(34_567)
		pool.TrendPerSecond = new(1_234_567.0)
		const whole = `[...document.querySelectorAll(%q)].every(e => {
			const text = document.createRange();
			text.selectNodeContents(e);
			return text.getClientRects().length === 1 && text.getBoundingClientRect().right <= e.parentNode.getBoundingClientRect().right;
		}) && document.documentElement.scrollWidth <= document.documentElement.clientWidth`
		for name, viewport := range map[string]chromedp.Action[chromedp.Void]{"desktop": desktop, "phone": phone} {
			b := openTab(t, browser, serveSite(t, pool, webtest.Quiet("mail")).url, viewport)
			b.sees("#rows", "123,456,789,012")
			b.until(fmt.Sprintf(whole, "#rows .number"))
			b.screenshot("large-overview-" + name)
			b.click("#rows a")
			b.sees("#figures", "123,456,789,012")
			b.until(fmt.Sprintf(whole, ".figure b"))
			b.screenshot("large-pool-" + name)
		}
	})

	t.Run("says when a reload needs a restart", func(t *testing.T) {
		site := serveSite(t, webtest.Quiet("mail"))
		site.Edit(func(state *webtest.State) { state.Daemon.RestartNeeded = []string{"listen", "lease"} })
		openTab(t, browser, site.url, desktop).sees("#notices", "Restart needed", "listen, lease")
	})
}
