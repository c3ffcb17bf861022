package web_test

import (
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
	"github.com/qscaled/qscaled/scaler"
)

func TestOverrideDialog(t *testing.T) {
	browser := startBrowser(t)
	pinned := func(workers int, until time.Time) *api.Pool {
		return quiet("mail", func(p *api.Pool) { p.Override = &scaler.Override{Pin: &workers, Until: until} })
	}

	t.Run("reopens with the length in force", func(t *testing.T) {
		for _, until := range []time.Time{{}, webtest.Now.Add(7 * time.Hour)} {
			site := serveSite(t, pinned(5, until))
			b := openTab(t, browser, site.url+"#/pools/mail", desktop)
			b.click("[data-action=pin]")
			b.screenshot("dialog-light")
			b.fill("[name=replicas]", "6")
			b.fill("[name=token]", token+"\r")
			b.sees("#toast", "Pinned mail at 6 workers")
			if got := site.Pools()[0].Override.Until; got.Sub(until).Abs() > time.Minute {
				t.Errorf("changing the count moved the end from %v to %v", until, got)
			}
		}
	})

	t.Run("sends the reason, and shows it with who gave it", func(t *testing.T) {
		b := openTab(t, browser, serveSite(t, webtest.Quiet("mail")).url+"#/pools/mail", desktop)
		b.click("[data-action=pause]")
		b.fill("[name=reason]", "migrating the database")
		b.fill("[name=token]", token+"\r")
		b.sees("#why .note.held", "paused for another 1h", "127.0.0.1", "migrating the database")
	})

	t.Run("does not credit an override to the author of another", func(t *testing.T) {
		site := serveSite(t, pinned(5, time.Time{}))
		site.Edit(func(state *webtest.State) {
			state.Events = []api.Event{{Time: webtest.Now, Pool: "mail", Kind: api.EventOverride, Override: &scaler.Override{}, Message: "paused by first"}}
		})
		b := openTab(t, browser, site.url+"#/pools/mail", desktop)
		b.until(`performance.getEntriesByType('resource').filter(r => r.name.includes('lane=overrides')).length === 2`)
		b.until(`document.querySelector('#why .note.held').textContent === 'pinned at 5 workers until resumed'`)
	})

	t.Run("closes on Back", func(t *testing.T) {
		b := openTab(t, browser, serveSite(t, webtest.Quiet("mail")).url, desktop)
		b.click("#rows a")
		b.click("[data-action=pin]")
		b.sees("#override-title", "Pin mail")
		b.back()
		b.sees("#verdict", "fine")
		b.until(`!document.getElementById('override').open`)
	})

	t.Run("does not take the reply to an earlier request", func(t *testing.T) {
		site := serveSite(t, webtest.Quiet("mail"))
		b := openTab(t, browser, site.url+"#/pools/mail", desktop)
		site.posts.Lock()
		b.click("[data-action=pause]")
		b.fill("[name=token]", token+"\r")
		b.click("#override-cancel")
		b.click("[data-action=pin]")
		site.posts.Unlock()
		b.sees("#toast", "mail")
		if toast := evaluate[string](b, `document.getElementById('toast').textContent`); toast != "Paused mail." {
			t.Errorf("the toast says %q", toast)
		}
		b.sees("#override-title", "Pin mail")
	})

	t.Run("shows a pin above a lowered max as the count in force", func(t *testing.T) {
		b := openTab(t, browser, serveSite(t, pinned(20, time.Time{})).url+"#/pools/mail", desktop)
		b.sees("#why", "pinned at 10 workers", "max is now below the pin")
		b.click("[data-action=pin]")
		b.until(`document.querySelector('[name=replicas]').value === '10'`)
	})
}
