package client

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/api/view"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

const giveAddress = "say where the daemon is with --addr or --config"

// A Refusal is the daemon's own answer to a request that it did not carry out.
type Refusal struct {
	Status  int
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// StatusOf returns the HTTP status of a Refusal, or 0 for any other error.
func StatusOf(err error) int {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Status
	}
	return 0
}

func safeError(format string, args ...any) error {
	return errors.New(view.Clean(secret.ScrubText(fmt.Sprintf(format, args...))))
}

func (c *Client) unreachable(err error) error {
	if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	netErr, isNetErr := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return safeError("nothing is listening at %s: start `qscaled run`, or %s", c.base.Host, giveAddress)
	case isNetErr && netErr.Timeout():
		return safeError("%s did not answer in time: check the daemon's log, and any firewall on the way", c.base)
	case badCertificate:
		return safeError("%s is not trusted (%v): for a private CA, set SSL_CERT_FILE to its certificate", c.base, err)
	case errors.Is(err, http.ErrSchemeMismatch):
		return safeError("%s speaks plain HTTP: leave https:// out of the address", c.base.Host)
	case errors.Is(err, connect.ErrReplyTooLarge):
		return c.notQscaled("a reply that is too large")
	default:
		return safeError("cannot reach the daemon at %s (%v): check that it is running, or %s", c.base, err, giveAddress)
	}
}

func (c *Client) refused(response *http.Response, body []byte) error {
	var reply struct {
		Error string `json:"error"`
	}
	switch status := response.StatusCode; {
	case json.Unmarshal(body, &reply) == nil && strings.HasPrefix(reply.Error, "no such route"):
		return safeError("qscaled has no such route under %s: check the path in the address, and that the daemon is the same version", c.base)
	case reply.Error != "":
		return &Refusal{status, view.Clean(reply.Error)}
	case status/100 == 3:
		return safeError("%s redirects to %s and qscaled does not follow: give the final address with --addr", c.base, response.Header.Get("Location"))
	case status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout:
		return safeError("a proxy at %s answered with HTTP %d: check that the daemon behind it is running", c.base, status)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return safeError("a proxy at %s answered with HTTP %d: give --addr an address that needs no login", c.base, status)
	default:
		return c.notQscaled(fmt.Sprintf("HTTP %d", status))
	}
}

func (c *Client) notQscaled(answer string) error {
	return safeError("%s answered with %s, so it does not seem to be qscaled: %s", c.base, answer, giveAddress)
}
