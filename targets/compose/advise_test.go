package compose

import (
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/adapter/preflight"
)

func TestPreflightForeseesOnlyASecondContainerBeingRefused(t *testing.T) {
	for _, c := range []struct {
		container string
		replicas  int
		refused   bool
	}{{"only-one", 10, true}, {"only-one", 1, false}, {"only-one", 0, false}, {"shop-worker-1", 10, false}} {
		f := newFake(t, 1)
		f.containers[0].name = c.container
		pool := open(t, f.config())
		read(t, pool)
		got := preflight.Target(pool).Preflight(t.Context(), c.replicas)
		if strings.Contains(got.Obstacle, "remove container_name") != c.refused || f.seen("POST") > 0 {
			t.Errorf("%+v: got %+v after %d writes", c, got, f.seen("POST"))
		}
	}
}
