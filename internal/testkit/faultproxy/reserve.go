package faultproxy

import (
	"net/netip"
	"syscall"
)

// reserve binds address without listening, so that connections are refused and
// no other test is given the port meanwhile. Failing to is harmless nearly always.
func reserve(address string) (release func() error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return func() error { return nil }
	}
	syscall.CloseOnExec(socket)
	at := netip.MustParseAddrPort(address)
	_ = syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	_ = syscall.Bind(socket, &syscall.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())})
	return func() error { return syscall.Close(socket) }
}
