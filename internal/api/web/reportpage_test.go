package web_test

import (
	"testing"

	"github.com/qscaled/qscaled/internal/testkit/webtest"
)

func TestReportPage(t *testing.T) {
	browser := startBrowser(t)

	t.Run("leads from all pools to an episode's chart", func(t *testing.T) {
		b := openTab(t, browser, serveSite(t, mixedPools()...).url, desktop)
		b.click("#report-link")
		b.sees("#report-table tbody tr", "ingest", "98%", "1,008")
		b.sees("#report-table tfoot", "Total", "5,040")
		b.screenshot("report-light")
		b.click("#periods [value='24h']")
		b.sees("#report-table tfoot", "720")
		b.click("#report-table tbody a")
		b.until(`location.hash === '#/report?pool=ingest&since=24h'`)
		b.sees("#report-totals", "Worker-hours144", "Cost7.20")
		b.sees("#report-findings", "38,410 waiting", "Raise max from 30 to 44")
		b.prefer("dark")
		b.screenshot("report-dark")
		b.click("#report-findings dt a")
		b.until(`location.hash === '#/pools/ingest?since=2026-01-05T07:50:00Z&until=2026-01-05T08:30:00Z'`)
		b.click("#pool-report")
		b.sees("#report-totals", "Worker-hours4")
	})

	t.Run("shows every column on a phone, and the worst of many pools", func(t *testing.T) {
		b := openTab(t, browser, serveSite(t, append(webtest.Many(149), webtest.Incident())...).url+"#/report", phone)
		b.sees("#report-rest", "100 of 150")
		b.click("#report-more")
		b.until(`document.querySelectorAll('#report-table tbody tr').length === 150`)
		b.click("#report-table tbody a")
		b.sees("#report-title", "Report on ingest")
		b.sees("#report-table [data-label=Cost]", "50.40")
		b.until(`[...document.querySelectorAll('#report-table td')].every(td => td.getBoundingClientRect().right <= 360)`)
		b.screenshot("report-phone")
	})

	t.Run("says why there is none, and comes back with the daemon", func(t *testing.T) {
		site := serveSite(t, webtest.Incident())
		b := openTab(t, browser, site.url+"#/report?pool=nope", desktop)
		b.sees("#report-error", "no such pool")
		site.down.Store(true)
		evaluate[string](b, `location.hash = '#/report'`)
		b.sees("#missing", "Nothing to show yet")
		site.down.Store(false)
		b.sees("#report-table", "ingest")
	})
}
