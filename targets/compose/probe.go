package compose

import (
	"context"
	"net"
	"net/netip"
	"slices"

	"github.com/docker/docker/api/types/container"

	"github.com/qscaled/qscaled/internal/adapter/busyprobe"
)

// routes holds the addresses at which a worker's busy probe may be reached.
type routes struct {
	direct []netip.AddrPort
	// published is on the Engine's machine, and invalid if the port is not published.
	published netip.AddrPort
}

func routesTo(c container.Summary, port uint16) routes {
	var r routes
	if c.NetworkSettings != nil {
		for _, attached := range c.NetworkSettings.Networks {
			if attached == nil {
				continue
			}
			for _, text := range []string{attached.IPAddress, attached.GlobalIPv6Address} {
				if ip, err := netip.ParseAddr(text); err == nil {
					r.direct = append(r.direct, netip.AddrPortFrom(ip, port))
				}
			}
		}
	}
	slices.SortFunc(r.direct, netip.AddrPort.Compare)
	for _, p := range c.Ports {
		ip, err := netip.ParseAddr(p.IP)
		if err == nil && p.PrivatePort == port && p.PublicPort != 0 && p.Type == "tcp" && (ip.Is4() || !r.published.IsValid()) {
			r.published = netip.AddrPortFrom(ip, p.PublicPort)
		}
	}
	return r
}

// choose returns the address to probe from a machine with these interfaces, or "" if there is none.
func (r routes) choose(engine endpoint, interfaces []net.Addr) string {
	// A remote container's own address may belong to a different container here.
	if remote := engine.network == "tcp"; !remote || !r.published.IsValid() {
		for _, address := range r.direct {
			for _, local := range interfaces {
				if subnet, ok := local.(*net.IPNet); ok && subnet.Contains(address.Addr().AsSlice()) {
					return address.String()
				}
			}
		}
	}
	switch {
	case r.published.IsValid() && r.published.Addr().IsUnspecified():
		host := "127.0.0.1"
		if engine.network == "tcp" {
			host, _, _ = net.SplitHostPort(engine.address)
		}
		_, port, _ := net.SplitHostPort(r.published.String())
		return net.JoinHostPort(host, port)
	case r.published.IsValid():
		return r.published.String()
	case len(r.direct) > 0:
		return r.direct[0].String()
	}
	return ""
}

func (t *target) probeAddresses(workers []replica) []string {
	interfaces, _ := net.InterfaceAddrs()
	addresses := make([]string, len(workers))
	for i, worker := range workers {
		addresses[i] = worker.routes.choose(t.engine.endpoint, interfaces)
	}
	return addresses
}

// splitByProbe keeps the workers' order, and leaves half of the time for stopping them.
func (t *target) splitByProbe(ctx context.Context, workers []replica) (idle, busy []replica) {
	ctx, cancel := busyprobe.HalfTheTime(ctx)
	defer cancel()
	for i, saysIdle := range t.cfg.BusyProbe.Idle(ctx, t.probeAddresses(workers)) {
		// Between two crashes there is no process to interrupt.
		if saysIdle || workers[i].state == container.StateRestarting {
			idle = append(idle, workers[i])
		} else {
			busy = append(busy, workers[i])
		}
	}
	return idle, busy
}
