package prose_test

import (
	"math"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
)

func TestWording(t *testing.T) {
	for _, c := range [][2]string{
		{prose.Count(999), "999"},
		{prose.Count(-50_000), "-50,000"},
		{prose.Count(int64(math.MaxInt64)), "9,223,372,036,854,775,807"},
		{prose.Number(0), "0"},
		{prose.Number(0.012345), "0.0123"},
		{prose.Number(99.96), "100"},
		{prose.Number(12_500.4), "12,500"},
		{prose.Plural(1, "worker"), "1 worker"},
		{prose.Plural(1667, "worker"), "1,667 workers"},
		{prose.Seconds(-1), "0s"},
		{prose.Seconds(0.25), "250ms"},
		{prose.Seconds(1.54), "1.5s"},
		{prose.Seconds(59.6), "1m"},
		{prose.Seconds(3720), "1h2m"},
		{prose.Duration(76 * time.Hour), "3d4h"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
