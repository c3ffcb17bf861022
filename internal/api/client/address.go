package client

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

// parseAddress accepts a daemon's listen address, or the URL of a proxy in front of one.
func parseAddress(address string) (*url.URL, error) {
	address = strings.TrimSpace(address)
	if !strings.Contains(address, "://") {
		hostPort, prefix, _ := strings.Cut(address, "/")
		host, port, err := net.SplitHostPort(hostPort)
		if err != nil || port == "" {
			return nil, errors.New("needs a host and a port")
		}
		address = "http://" + net.JoinHostPort(dialable(host), port) + "/" + prefix
	}
	base, err := connect.ParseURL(address, "http", "https")
	if err != nil {
		return nil, err
	}
	// The address may have been copied from a browser that was showing a pool.
	base.Fragment, base.RawQuery, base.ForceQuery = "", "", false
	base.Path, base.RawPath = strings.TrimRight(base.Path, "/"), strings.TrimRight(base.RawPath, "/")
	return base, nil
}

// dialable replaces a wildcard address with loopback. Go listens on IPv4 for both 0.0.0.0 and [::].
func dialable(host string) string {
	if ip, err := netip.ParseAddr(host); host == "" || (err == nil && ip.IsUnspecified()) {
		return "127.0.0.1"
	}
	return host
}
