package compose

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"

	"github.com/qscaled/qscaled/internal/testkit"
)

func TestListReadsTheContainerThatWouldBeCopied(t *testing.T) {
	engine := newFake(t, 0)
	add := func(number int, state container.ContainerState, service string, labels map[string]string) *fakeContainer {
		c := engine.add(number, state)
		c.config.Labels[labelProject], c.config.Labels[labelService] = "shop", service
		maps.Copy(c.config.Labels, labels)
		return c
	}
	add(1, container.StateRunning, "worker", map[string]string{"qscaled.queue": "old"})
	add(2, container.StateExited, "worker", map[string]string{"qscaled.queue": "new", labelConfigHash: "second"}).created = time.Now()
	add(3, container.StateRunning, "worker", map[string]string{"qscaled.queue": "run", labelConfigHash: "third", labelOneOff: "True"}).created = time.Now().Add(time.Minute)
	add(4, container.StateRunning, "in-a-file", map[string]string{labelClone: "1", labelTag: "app"})

	found, err := testkit.Open(t, new(Connector).Discover, Config{Host: engine.host}).List(t.Context())
	place := testkit.Open(t, new(Connector).Discover, Config{Host: engine.host, Project: "shop"}).String()
	if got, want := fmt.Sprint(found, err), "[{shop.worker "+place+" map[project:shop service:worker] map[queue:new]  false}] <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
