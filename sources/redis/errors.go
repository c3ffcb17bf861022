package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	goredis "github.com/redis/go-redis/v9"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

func isMissing(err error) bool { return errors.Is(err, goredis.Nil) }

// isRefused reports whether the server lacks a command, or keeps it from this user.
func isRefused(err error) bool {
	return goredis.IsPermissionError(err) || goredis.HasErrorPrefix(err, "unknown command")
}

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
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	timedOut := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
	switch {
	case goredis.IsAuthError(err) && e.sentinelMaster != "":
		return "check username and password, and sentinel_username and sentinel_password"
	case goredis.IsAuthError(err):
		return "check username and password"
	case goredis.IsPermissionError(err):
		return "give the user the ACL that docs/sources/redis.md lists for this layout"
	case goredis.HasErrorPrefix(err, "DB index is out of range"), goredis.HasErrorPrefix(err, "SELECT is not allowed"):
		return fmt.Sprintf("the server has no database %d: correct the database number in url, which is usually /0", e.database)
	case moved && !e.cluster:
		return "this is a cluster node: set cluster = true"
	case isMissing(err) && e.sentinelMaster != "":
		return fmt.Sprintf("the sentinels know no master named %q: check sentinel_master", e.sentinelMaster)
	case goredis.HasErrorPrefix(err, "unknown command") && e.sentinelMaster == "":
		return "if this is a sentinel, set sentinel_master"
	case untrusted:
		return "check tls.ca_file and tls.server_name"
	case notTLS:
		return "the server does not speak TLS: use redis:// in url, or the server's TLS port"
	case errors.Is(err, connect.ErrReplyTooLarge), isNotRedis(err):
		return "check that url names a Redis server, whose port is usually 6379"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "check url, and that the server is running"
	case timedOut && e.useTLS:
		// A plain server takes the handshake for the start of a command, and waits for the rest.
		return "no answer in time: if the server does not speak TLS, use redis:// in url; otherwise check the server and the network"
	case timedOut:
		return "no answer in time: check the server and the network"
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		if e.useTLS {
			return "the server hung up: if it does not speak TLS, use redis:// in url; otherwise check whether it wants tls.cert_file"
		}
		return "the server hung up: if it expects TLS, use rediss://"
	}
	return ""
}

// isNotRedis goes by the text, since go-redis has no type for a reply in another protocol.
func isNotRedis(err error) bool {
	return strings.Contains(err.Error(), "redis: can't parse") || strings.Contains(err.Error(), "redis: invalid reply")
}

// wrongTypeAdvice says what the queue's key holds instead of what the layout expects.
func (s *source) wrongTypeAdvice(ctx context.Context, c *client) string {
	key, wantsStream := s.layout.knownKeys()[0], s.config.Layout == "stream"
	switch kind, err := c.Type(ctx, key).Result(); {
	case err != nil && !wantsStream:
		return `check layout and queue: a stream needs layout = "stream" and group`
	case kind == "stream" && !wantsStream:
		return fmt.Sprintf(`%q is a stream: set layout = "stream", and group to its consumer group`, key)
	case kind == "list" && wantsStream:
		return fmt.Sprintf(`%q is a list: set layout = "list", and remove group`, key)
	case kind == "string", kind == "hash", kind == "set", kind == "zset":
		return fmt.Sprintf("%q is a %s: check layout and queue", key, kind)
	case s.config.ProcessingList != "":
		return "check layout, queue and processing_list"
	}
	return "check layout and queue"
}
