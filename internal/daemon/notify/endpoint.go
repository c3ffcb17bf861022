package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

const (
	postTimeout       = 10 * time.Second
	longestRetryAfter = 10 * time.Minute
	mostReplyBytes    = 4 << 10
)

// An endpoint posts JSON. Any part of its URL may be the secret, so its errors hold none of it.
type endpoint struct {
	url, token *secret.Value
	tls        connect.TLS
	route      string
	client     *http.Client
}

func newEndpoint(a address, route string) *endpoint {
	return &endpoint{url: secret.New("url", a.url, a.urlFile), token: secret.New("token", a.token, a.tokenFile), tls: a.tls, route: route}
}

func (e *endpoint) post(ctx context.Context, body []byte) error {
	to, err := e.destination()
	if err != nil {
		return err
	}
	token, err := e.token.Get()
	if err != nil {
		return err
	}
	if err := e.connect(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
	if err != nil {
		return withoutURL(err, to, token)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "qscaled")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := e.client.Do(request)
	if err != nil {
		return withoutURL(err, to, token)
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(response.Body, mostReplyBytes))
	if response.StatusCode/100 == 2 {
		return nil
	}
	failure := &statusError{status: response.StatusCode, retryAfter: retryAfter(response.Header.Get("Retry-After"), time.Now())}
	// A reply may quote the request, so only a bare code like Slack's is passed on.
	if code := strings.TrimSpace(string(reply)); errorCode.MatchString(code) && !strings.Contains(to.String()+token, code) {
		failure.code = code
	}
	return failure
}

var errorCode = regexp.MustCompile(`^[a-z]{1,20}(_[a-z]{1,20}){1,5}$`)

func (e *endpoint) destination() (*url.URL, error) {
	raw, err := e.url.Get()
	if err != nil {
		return nil, err
	}
	to, err := connect.ParseURL(raw, "https", "http")
	if err != nil {
		return nil, fmt.Errorf("the URL %w", err)
	}
	if e.route != "" {
		to.Path, to.RawPath = strings.TrimSuffix(strings.TrimRight(to.Path, "/"), e.route)+e.route, ""
	}
	return to, nil
}

// connect is left until the first post, so that a missing CA file is retried like any other failure.
func (e *endpoint) connect() error {
	if e.client != nil {
		return nil
	}
	transport, err := connect.NewTransport(e.tls)
	if err != nil {
		return err
	}
	// Following a redirect would turn the POST into a GET, whose success would hide the loss.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	e.client = &http.Client{Transport: transport, CheckRedirect: stay}
	return nil
}

func (e *endpoint) close() {
	if e.client != nil {
		e.client.CloseIdleConnections()
	}
}

func withoutURL(err error, to *url.URL, token string) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("no answer in time: check that the receiver is up and can be reached")
	}
	path := strings.TrimSuffix(to.Path, "/")
	return secret.Scrub(fmt.Errorf("%w: check url and tls", err), token, to.Host, to.Hostname(), path, to.RawQuery)
}

// retryAfter reads the header in either of its forms: seconds, or a date.
func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, longestRetryAfter.Seconds()) * float64(time.Second))
	}
	if at, err := http.ParseTime(header); err == nil {
		return min(max(at.Sub(now), 0), longestRetryAfter)
	}
	return 0
}

// A statusError is a reply other than success.
type statusError struct {
	status     int
	code       string
	retryAfter time.Duration
}

// permanent reports whether the receiver refuses this very event. Any other refusal
// would meet every event, and ends when the receiver or its address is put right.
func (e *statusError) permanent() bool {
	switch e.status {
	case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return true
	}
	return false
}

func (e *statusError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", e.status, http.StatusText(e.status)))
	if e.code != "" {
		text += " (" + e.code + ")"
	}
	switch {
	case e.status/100 == 3:
		return text + ": set url to the address it redirects to"
	case e.status == http.StatusUnauthorized || e.status == http.StatusForbidden:
		return text + ": check the credentials in url or token"
	case e.status/100 == 4 && e.status != http.StatusRequestTimeout && e.status != http.StatusTooManyRequests:
		return text + ": check url and type"
	}
	return text
}
