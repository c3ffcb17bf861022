package view

import (
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
)

func TestExplainingTheForecast(t *testing.T) {
	const patterns = `
  trusted      a batch of about 1,200 every 1h, which came 5 of the last 5 times
  next         about 1,200 expected at 09:00 UTC, as in 5 of the last 5 hours: 8 workers by 08:59
  not trusted  the load by time of day and weekday: 1 of about 4 recent rises came`
	for want, edit := range map[string]func(*api.Pool){
		"auto         workers start ahead of any trusted pattern" + patterns: func(*api.Pool) {},
		`observe      shown only, and never acted on: set forecast = "auto" to start workers ahead` + patterns + `
  now          would ask for 8 workers (about 1,200 expected at 09:00 UTC, as in 5 of the last 5 hours: 8 workers by 08:59)`: func(p *api.Pool) { p.Settings.Forecast = "observe" },
		"auto  nothing has repeated yet":           func(p *api.Pool) { p.Outlook.Patterns = nil },
		"off  load that repeats is not looked for": func(p *api.Pool) { p.Settings.Forecast, p.Outlook = "off", nil },
		"auto  workers start ahead of any trusted pattern; it expects nothing until the queue is running, and it and the workers can be read": func(p *api.Pool) {
			p.Queue, p.Outlook = nil, nil
		},
	} {
		pool := webtest.Timed("export", "auto")
		edit(pool)
		if _, got, _ := strings.Cut(Terminal{}.Explain(pool, nil, webtest.Now), "\nForecast\n  "); got != want+"\n" {
			t.Errorf("got\n  %swant\n  %s", got, want)
		}
	}
}

func TestReportingTheForecast(t *testing.T) {
	for want, forecast := range map[string]api.ForecastReport{
		"trusted for 5h, and the forecast set the count for 10m.\n":                  {Mode: "auto", SetCountSeconds: 600},
		`never set the count. It is set to "observe", so it is not acted on.` + "\n": {Mode: "observe"},
	} {
		forecast.TrustedSeconds, forecast.Expected, forecast.Arrived = 5*3600, 6000, 6123.4
		got := Terminal{}.Report(ReportOf([]api.Report{{Pool: "export", Forecast: &forecast}}), webtest.Now)
		if !strings.Contains(got, want) || !strings.Contains(got, "6,000 messages were expected and 6,123 came") {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}
