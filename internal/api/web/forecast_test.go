package web_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
)

func TestAPoolsOutlook(t *testing.T) {
	handler := handlerFor(webtest.New(webtest.Timed("export", "auto")))
	expect(t, ask(handler, "GET /v1/pools/export", ""), http.StatusOK, `recent rises came"}]}`)
	expect(t, ask(handler, "GET /v1/pools/export?ahead=1m", ""), http.StatusOK, `"ahead":[{"time":"2026-01-05T09:00:00Z","arrivals_per_second":20,"workers":8}]`)
	for _, span := range []string{"", "24h", "-1h", "soon"} {
		expect(t, ask(handler, "GET /v1/pools/export?ahead="+span, ""), http.StatusBadRequest, "from 1m to 23h")
	}
}

func TestTheDashboardShowsTheForecast(t *testing.T) {
	young, untrusted := webtest.Timed("young", "auto"), webtest.Timed("untrusted", "auto")
	young.Outlook.Patterns, untrusted.Outlook.Patterns = nil, untrusted.Outlook.Patterns[1:]
	site := serveSite(t, webtest.Timed("export", "auto"), webtest.Timed("watched", "observe"), young, untrusted)
	past := api.History{StepSeconds: 60}
	for ago := 60; ago >= 0; ago-- {
		past.Points = append(past.Points, api.Point{
			Time: webtest.Now.Add(-time.Duration(ago) * time.Minute), ExpectedPerSecond: new(0.5), ArrivedPerSecond: new(0.75), ForecastWorkers: new(8.0),
		})
	}
	site.Edit(func(s *webtest.State) { s.Histories["export"] = past })
	browser := startBrowser(t)

	b := openTab(t, browser, site.url+"#/pools/export", desktop)
	b.sees("#forecast", "every 1h, which came 5 of the last 5 times", "The next 3h", "Workers that it will ask for")
	b.until(`document.querySelectorAll("#ahead canvas").length === 2`)
	b.sees("#panels", "Arrivals a second")
	b.hover("#panels .panel", 0.5)
	b.sees("#tip", "came0.75/s", "expected0.5/s", "forecast8")
	b.screenshot("forecast")

	evaluate[string](b, `location.hash = "#/pools/untrusted"`)
	b.sees("#identity", "untrusted")
	b.sees("#forecast", "not trusted")
	b.until(`!document.querySelector("#ahead").checkVisibility()`)

	evaluate[string](b, `location.hash = "#/pools/young"`)
	b.sees("#details", "nothing has repeated yet")
	b.sees("#panels", "Workers")
	b.until(`!document.querySelector("#forecast").checkVisibility() && !/Arrivals|forecast/.test(document.querySelector("#panels").textContent)`)

	b = openTab(t, browser, site.url+"#/pools/watched", phone)
	b.sees("#forecast", "never acted on", "would ask for 8 workers", "(not acted on)")
	b.until("document.documentElement.scrollWidth <= 360")
	b.screenshot("forecast-phone")
}
