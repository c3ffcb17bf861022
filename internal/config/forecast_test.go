package config_test

import (
	"testing"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/scaler"
)

func TestForecastMode(t *testing.T) {
	for keys, want := range map[string]scaler.ForecastMode{
		`target_age = "1m"`:                                   "auto",
		`backlog_per_worker = 30`:                             "off",
		"backlog_per_worker = 30\nforecast = \" Observe\"":    "observe",
		"target_age = \"1m\"\n[defaults]\nforecast = \"off\"": "off",
	} {
		c, err := config.Load(config.Options{Text: []byte("[pools.p]\nmin = 0\nmax = 1\n" + keys), PolicyOnly: true})
		if err != nil {
			t.Fatal(err)
		}
		if got := c.Pools[0].ForecastMode(); got != want {
			t.Errorf("%s: got %q, want %q", keys, got, want)
		}
	}
}
