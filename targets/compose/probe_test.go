package compose

import (
	"net"
	"net/netip"
	"testing"
	"time"
)

func TestProbeAddress(t *testing.T) {
	local, remote := endpoint{network: "unix"}, endpoint{network: "tcp", address: "engine.example:2376"}
	direct := []netip.AddrPort{netip.MustParseAddrPort("172.18.0.2:80"), netip.MustParseAddrPort("172.19.0.2:80")}
	published := netip.MustParseAddrPort("0.0.0.0:32768")
	onSecond := []net.Addr{&net.IPNet{IP: net.IPv4(172, 19, 0, 9), Mask: net.CIDRMask(16, 32)}}
	for name, c := range map[string]struct {
		routes     routes
		engine     endpoint
		interfaces []net.Addr
		want       string
	}{
		"the network that both are on":   {routes{direct, published}, local, onSecond, "172.19.0.2:80"},
		"an Engine behind a proxy":       {routes{direct: direct}, remote, onSecond, "172.19.0.2:80"},
		"an Engine in a virtual machine": {routes{direct, published}, local, nil, "127.0.0.1:32768"},
		"a remote Engine":                {routes{direct, published}, remote, onSecond, "engine.example:32768"},
		"a routed network":               {routes{direct: direct}, remote, nil, "172.18.0.2:80"},
		"the host's network":             {routes{}, local, onSecond, ""},
	} {
		if got := c.routes.choose(c.engine, c.interfaces); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestDeadlineRunsOnlyWhileAScaleDownIsWanted(t *testing.T) {
	for name, interruption := range map[string]func(*testing.T, *target, func(time.Duration)){
		"a poll that wants no change": func(t *testing.T, pool *target, _ func(time.Duration)) { settle(t, pool, 2) },
		"a scale-up":                  func(t *testing.T, pool *target, _ func(time.Duration)) { scale(t, pool, 3) },
		"a time on standby": func(t *testing.T, pool *target, advance func(time.Duration)) {
			advance(time.Hour)
			read(t, pool)
		},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := newFake(t, 2).config()
			cfg.BusyProbe.Port, cfg.BusyProbe.Deadline = "8080", time.Minute
			pool := open(t, cfg)
			advance := stopClock(pool)
			read(t, pool)
			wantBlocked(t, pool.Scale(t.Context(), 1, ""), "up to 1m")
			advance(50 * time.Second)
			wantBlocked(t, pool.Scale(t.Context(), 1, ""), "up to 10s")
			interruption(t, pool, advance)
			wantBlocked(t, pool.Scale(t.Context(), 1, ""), "up to 1m")
			advance(time.Minute)
			scale(t, pool, 1)
			wantCounts(t, pool, 1, 1)
		})
	}
}

func TestDeadlinePassesWithALongInterval(t *testing.T) {
	cfg := newFake(t, 2).config()
	cfg.BusyProbe.Port = "8080"
	pool := open(t, cfg)
	advance := stopClock(pool)
	read(t, pool)
	for _, left := range []string{"up to 10m", "up to 4m", ""} {
		advance(6 * time.Minute)
		if read(t, pool); left != "" {
			wantBlocked(t, pool.Scale(t.Context(), 1, ""), left)
		}
	}
	scale(t, pool, 1)
	wantCounts(t, pool, 1, 1)
}
