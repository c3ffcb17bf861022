package busyprobe

import (
	"context"
	"net"
	"strconv"
	"time"

	"github.com/qscaled/qscaled/internal/setting"
)

// These are not methods, because the targets export Config.

// PortNumber is the port, or 0 if it is not a number.
func PortNumber(c Config) uint16 {
	port, err := strconv.ParseUint(c.Port, 10, 16)
	if err != nil {
		return 0
	}
	return uint16(port)
}

// ValidateForContainers is Validate for a platform that has no port labels.
func ValidateForContainers(c Config) error {
	var problems setting.Problems
	problems.Nest("", c.Validate())
	if c.IsSet() && PortNumber(c) == 0 {
		problems.Add("port", "%q is not a port: give the number that the worker listens on inside its container", c.Port)
	}
	return problems.Err()
}

// Listens reports whether anything accepts a connection at host:port in the time that a probe has.
func Listens(ctx context.Context, address string) bool {
	conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// HalfTheTime leaves the other half of ctx's time for changing the count.
func HalfTheTime(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, time.Until(deadline)/2)
}
