package view

import (
	"fmt"
	"math"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler"
)

var forecastModes = map[scaler.ForecastMode]string{
	scaler.ForecastAuto:    "workers start ahead of any trusted pattern",
	scaler.ForecastObserve: `shown only, and never acted on: set forecast = "auto" to start workers ahead`,
	scaler.ForecastOff:     "load that repeats is not looked for",
}

// forecastLines begins with the mode. There is only that line unless a pattern has been found.
func forecastLines(pool *api.Pool) []Line {
	mode := pool.Settings.Forecast
	if mode == "" || pool.Decision == nil {
		return nil
	}
	lines := []Line{{Label: string(mode), Text: forecastModes[mode]}}
	switch first := &lines[0]; {
	case mode == scaler.ForecastOff:
		return lines
	case pool.Outlook == nil:
		first.Text += when(pool.Queue == nil || pool.Queue.Paused || pool.QueueError != "" || pool.Workers == nil,
			"; it expects nothing until the queue is running, and it and the workers can be read")
		return lines
	case len(pool.Outlook.Patterns) == 0:
		first.Text = "nothing has repeated yet"
		return lines
	case mode == scaler.ForecastObserve:
		first.Tone = Held
	}
	for _, pattern := range pool.Outlook.Patterns {
		lines = append(lines, Line{Label: when(!pattern.Trusted, "not ") + "trusted", Text: pattern.Summary})
		if pattern.Next != "" {
			lines = append(lines, Line{Label: "next", Text: pattern.Next})
		}
	}
	// With "auto", this is among the proposals.
	if f := pool.Decision.Forecast; f != nil && mode == scaler.ForecastObserve {
		line := Line{Label: "now", Text: "would ask for no worker"}
		if f.Workers > 0 {
			line.Text = "would ask for " + prose.Plural(f.Workers, "worker") + " (" + f.Reason + ")"
		}
		lines = append(lines, line)
	}
	return lines
}

func forecastReportLines(f *api.ForecastReport) []Line {
	if f == nil {
		return nil
	}
	trusted := "A pattern was trusted for " + prose.Seconds(f.TrustedSeconds)
	use := trusted + ", and the forecast set the count for " + prose.Seconds(f.SetCountSeconds) + "."
	if f.SetCountSeconds == 0 {
		use = trusted + ", and the forecast never set the count."
	}
	return []Line{
		{Label: "use", Text: use + when(f.Mode != scaler.ForecastAuto, fmt.Sprintf(" It is set to %q, so it is not acted on.", f.Mode))},
		{Label: "arrivals", Text: fmt.Sprintf("While it was trusted, %s messages were expected and %s came.", prose.Number(math.Round(f.Expected)), prose.Number(math.Round(f.Arrived)))},
	}
}
