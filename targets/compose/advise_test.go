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

func TestARebuildThatRemovesTheImage(t *testing.T) {
	f := newFake(t, 1)
	pool := open(t, f.config())
	f.images["app"] = "sha256:2"
	settle(t, pool, 2)
	// The only container left was made from the image's ID.
	f.locked(func() {
		f.containers = f.containers[1:]
		delete(f.images, "sha256:1")
	})
	settle(t, pool, 3)
	wantSet(t, []string{f.containers[0].image, f.containers[1].image, f.containers[2].image}, "sha256:1", "sha256:2", "sha256:2")
	wantText(t, strings.Join(pool.Advise(t.Context()), "\n"), "has been removed, so new containers run whatever app is now")

	f.locked(func() { clear(f.images) })
	wantText(t, pool.Preflight(t.Context(), 4).Obstacle, "its image app has been removed")
}
