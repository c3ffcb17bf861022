package api_test

import (
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
)

func TestParseRange(t *testing.T) {
	now := time.Date(2026, 1, 5, 9, 0, 0, 0, time.FixedZone("CET", 3600))
	for _, c := range []struct{ since, until, want string }{
		{"", "", "01-04 08:00 to 01-05 08:00"},
		{"1.5d", "90m", "01-03 20:00 to 01-05 06:30"},
		{"23:00", "3:00", "01-04 22:00 to 01-05 02:00"},
		{"", "2026-01-02 03:00", "01-01 02:00 to 01-02 02:00"},
		{"2026-01-02", "2026-01-03T03:00:00-05:00", "01-01 23:00 to 01-03 08:00"},
		{"7", "", `since: "7" is not a time`},
		{"-1h", "", "is not a time"},
		{"1e9d", "", "is not a time"},
		{"", "25:00", `until: "25:00" is not a time`},
		{"1h", "2h", "must be before until"},
	} {
		span, err := api.ParseRange(c.since, c.until, 24*time.Hour, now)
		got := span.Since.UTC().Format("01-02 15:04") + " to " + span.Until.UTC().Format("01-02 15:04")
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q to %q: %s", c.since, c.until, got)
		}
	}
}
