package rabbitmq

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"syscall"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

const maxReplyBytes = 1 << 20

var errNotFound = errors.New("not found")

func newClient(settings connect.TLS) (connect.Client, error) {
	return connect.NewClient(settings, maxReplyBytes)
}

// An api is one vhost of a broker, as one user sees it.
type api struct {
	client             connect.Client
	base               *url.URL // without credentials
	username, password string
	vhost              string
}

// get decodes one queue, or the list of them if queue is empty, and returns the broker's time.
func (a api) get(ctx context.Context, queue string, query url.Values, reply any) (time.Time, error) {
	address := a.base.String() + "/api/queues/" + url.PathEscape(a.vhost)
	if queue != "" {
		address += "/" + url.PathEscape(queue)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address+"?"+query.Encode(), nil)
	if err != nil {
		return time.Time{}, err
	}
	if a.username != "" {
		request.SetBasicAuth(a.username, a.password)
	}
	response, err := a.client.Fetch(request)
	if response != nil && response.StatusCode != http.StatusOK {
		return time.Time{}, a.refusal(response.StatusCode)
	}
	if err != nil {
		return time.Time{}, err
	}
	if err := json.Unmarshal(response.Body, reply); err != nil {
		return time.Time{}, fmt.Errorf("the reply is not the management API's: check url: %w", err)
	}
	return brokerTime(response.Header.Get("Date"), time.Now()), nil
}

// brokerTime prefers this machine's clock unless the broker's plainly disagrees:
// the header is in whole seconds, and the broker refreshes it only once a second.
func brokerTime(dateHeader string, local time.Time) time.Time {
	const agreement = 5 * time.Second
	if date, err := http.ParseTime(dateHeader); err == nil && local.Sub(date).Abs() > agreement {
		return date
	}
	return local
}

func (a api) refusal(status int) error {
	switch {
	// Under a prefix that it does not have, the broker can answer 400.
	case status == http.StatusNotFound, status == http.StatusBadRequest && a.base.Path != "":
		return errNotFound
	case status == http.StatusUnauthorized && a.username == "":
		return errors.New("HTTP 401: set username and password")
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fmt.Errorf("HTTP %d: check username and password, and that the user has the management or monitoring tag and permissions in vhost %q", status, a.vhost)
	case status >= 300 && status < 400:
		return fmt.Errorf("HTTP %d: redirects are not followed, so set url to where the management API is", status)
	}
	return fmt.Errorf("HTTP %d %s: see the broker's log", status, http.StatusText(status))
}

// explain names the broker, adds what to do next, and hides the password.
func (a api) explain(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		err = fmt.Errorf("%w; check tls.ca_file and tls.server_name", err)
	case errors.Is(err, syscall.ECONNREFUSED):
		err = fmt.Errorf("%w; check url, and that the broker is running with the rabbitmq_management plugin", err)
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("%w; no answer in time: check the broker and the network", err)
	case errors.Is(err, connect.ErrReplyTooLarge):
		err = fmt.Errorf("%w; check that url is the management API's", err)
	case a.base.Port() == "5672" || a.base.Port() == "5671":
		err = fmt.Errorf("%w; that port is usually AMQP's, and the management API's is 1%s", err, a.base.Port())
	}
	basic := base64.StdEncoding.EncodeToString([]byte(a.username + ":" + a.password))
	return secret.Scrub(fmt.Errorf("rabbitmq at %s: %w", a.base.Host, err), basic, a.password)
}
