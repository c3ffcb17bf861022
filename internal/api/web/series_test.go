package web

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
)

func TestSeries(t *testing.T) {
	for name, c := range map[string]struct {
		seconds []int64
		want    string
	}{
		"a late point is joined":   {[]int64{0, 10, 35}, "[[0,10,35],[0,1,2]]"},
		"a long silence is a gap":  {[]int64{0, 10, 36}, "[[0,10,20,36],[0,1,null,2]]"},
		"the clock is set back":    {[]int64{0, 10, 20, 30, 15}, "[[0,10,15],[0,1,4]]"},
		"two points at one moment": {[]int64{10, 10}, "[[10],[1]]"},
	} {
		history := api.History{StepSeconds: 10}
		for i, second := range c.seconds {
			history.Points = append(history.Points, api.Point{Time: time.Unix(second, 0), Ready: new(float64(i))})
		}
		columns := seriesOf(history)
		if got, _ := json.Marshal([]any{columns.Time, columns.Waiting}); string(got) != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
