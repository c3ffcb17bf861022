package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	goredis "github.com/redis/go-redis/v9"

	"github.com/qscaled/qscaled/internal/connect"
	"github.com/qscaled/qscaled/internal/secret"
)

func isMissing(err error) bool { return errors.Is(err, goredis.Nil) }

// explain names the server, adds what to do next, and hides the passwords.
func (e endpoint) explain(err error) error {
	if next := e.nextStep(err); next != "" {
		err = fmt.Errorf("%w; %s", err, next)
	}
	return secret.Scrub(fmt.Errorf("redis at %s: %w", e.address, err), e.password, e.sentinelPassword)
}

func (e endpoint) nextStep(err error) string {
	_, moved := goredis.IsMovedError(err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case goredis.IsAuthError(err) && e.sentinelMaster != "":
		return "check username and password, and sentinel_username and sentinel_password"
	case goredis.IsAuthError(err):
		return "check username and password"
	case goredis.IsPermissionError(err):
		return "give the user the ACL that docs/redis.md lists for this layout"
	case goredis.HasErrorPrefix(err, "WRONGTYPE"):
		return "check layout and queue"
	case moved && !e.cluster:
		return "this is a cluster node: set cluster = true"
	case isMissing(err) && e.sentinelMaster != "":
		return fmt.Sprintf("the sentinels know no master named %q: check sentinel_master", e.sentinelMaster)
	case goredis.HasErrorPrefix(err, "unknown command") && e.sentinelMaster == "":
		return "if this is a sentinel, set sentinel_master"
	case untrusted:
		return "check tls.ca_file and tls.server_name"
	case errors.Is(err, connect.ErrReplyTooLarge):
		return "check that url names a Redis server"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "check url, and that the server is running"
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return "no answer in time: check the server and the network"
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		if e.useTLS {
			return "the server hung up: check that it speaks TLS, and whether it wants tls.cert_file"
		}
		return "the server hung up: if it expects TLS, use rediss://"
	}
	return ""
}
