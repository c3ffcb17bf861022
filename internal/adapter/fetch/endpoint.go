package fetch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/fair"
	"github.com/qscaled/qscaled/internal/adapter/rotation"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

const (
	maxReplyBytes = 1 << 20
	maxRedirects  = 5
	// A shorter path or value is a route, a tenant or a flag, and hiding it would garble messages.
	minSecretLength = 8
)

// Clients shares connections between endpoints. The zero value is ready.
type Clients struct {
	shared connect.Shared[connect.TLS, connect.Client]
}

func newClient(settings connect.TLS) (connect.Client, error) {
	client, err := connect.NewClient(settings, maxReplyBytes)
	if err == nil {
		client.CheckRedirect = stayOnServer
	}
	return client, err
}

// stayOnServer keeps credentials from following a redirect elsewhere.
func stayOnServer(next *http.Request, via []*http.Request) error {
	if first := via[0].URL; len(via) > maxRedirects || next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

// An Endpoint is one URL and its credentials. One goroutine at a time uses it.
type Endpoint struct {
	clients  *Clients
	held     rotation.Holder[connect.TLS, connect.Client]
	settings Settings

	url, token, password, headersFile *secret.Value
	// secrets are those sent with the last request.
	secrets []string
}

// Open returns an endpoint for settings that have passed Check. It does no I/O.
func (c *Clients) Open(s Settings) *Endpoint {
	return &Endpoint{
		clients: c, settings: s,
		url: secret.New("url", s.URL, s.URLFile), token: secret.New("token", s.Token, s.TokenFile),
		password: secret.New("password", s.Password, s.PasswordFile), headersFile: secret.New("headers", "", s.HeadersFile),
	}
}

// Close lets go of the connections.
func (e *Endpoint) Close() error { return e.held.Close() }

// Scrub hides the endpoint's credentials in err. Callers pass every error through it, Get's included.
func (e *Endpoint) Scrub(err error) error { return secret.Scrub(err, e.secrets...) }

// Get requests the URL, after adjust, if not nil, has changed it.
// Any status but 200 is an error, which still comes with the body.
func (e *Endpoint) Get(ctx context.Context, adjust func(*url.URL)) (body []byte, err error) {
	// The URL would not do as the key: pools may differ only in a header, and adjust may add the time.
	request, err := e.newRequest(fair.WithCall(ctx, fair.Call{Key: fmt.Sprintf("%p", e), Kind: fair.Read}))
	if err != nil {
		return nil, err
	}
	if adjust != nil {
		adjust(request.URL)
	}
	client, err := e.held.Get(&e.clients.shared, e.settings.TLS, newClient)
	if err != nil {
		return nil, err
	}
	host := request.URL.Host
	response, err := client.Fetch(request)
	switch {
	case response == nil:
		return nil, fmt.Errorf("no answer from %s (check url, tls, and that the server is up): %w", host, err)
	case response.StatusCode != http.StatusOK:
		return response.Body, fmt.Errorf("%s answered %d %s: %s", host, response.StatusCode, http.StatusText(response.StatusCode), nextStep(response))
	case errors.Is(err, connect.ErrReplyTooLarge):
		return nil, fmt.Errorf("%s: %w: the limit is 1 MiB, so ask for one queue's figures only", host, err)
	case err != nil:
		return nil, fmt.Errorf("read the reply from %s: %w", host, err)
	}
	return response.Body, nil
}

func nextStep(response *connect.Reply) string {
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return "check token, username and password, or headers"
	case status == http.StatusNotFound:
		return "check the path in url"
	case status == http.StatusTooManyRequests:
		return "raise the pool's interval or the server's rate limit"
	case status >= http.StatusInternalServerError:
		return "see the server's log"
	case response.Header.Get("Location") != "":
		return "redirects are followed only a few times and on the same server, so set url to the final address"
	default:
		return "check url"
	}
}

func (e *Endpoint) newRequest(ctx context.Context) (*http.Request, error) {
	raw, urlErr := e.url.Get()
	token, tokenErr := e.token.Get()
	password, passwordErr := e.password.Get()
	fileHeaders, headersErr := e.headersFile.Get()
	if err := errors.Join(urlErr, tokenErr, passwordErr, headersErr); err != nil {
		return nil, err
	}
	address, err := connect.ParseURL(raw, schemes...)
	if err != nil {
		return nil, fmt.Errorf("url_file %w", err)
	}
	header := http.Header{}
	for _, line := range slices.AppendSeq(slices.Clone(e.settings.Headers), strings.Lines(fileHeaders)) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		if err := addHeader(header, line); err != nil {
			return nil, fmt.Errorf("each header in headers_file %w", err)
		}
	}
	request := (&http.Request{Method: http.MethodGet, URL: address, Header: header, Host: header.Get("Host")}).WithContext(ctx)
	urlPassword, _ := address.User.Password()
	switch {
	case token != "":
		header.Set("Authorization", "Bearer "+token)
	case e.settings.Username != "":
		request.SetBasicAuth(e.settings.Username, password)
	case address.User != nil && header.Get("Authorization") == "":
		request.SetBasicAuth(address.User.Username(), urlPassword)
	}
	e.secrets = append(possibleSecrets(address, header), token, password, urlPassword)

	for name, value := range map[string]string{"Accept": "application/json", "Cache-Control": "no-cache", "User-Agent": "qscaled"} {
		if header.Get(name) == "" {
			header.Set(name, value)
		}
	}
	return request, nil
}

// possibleSecrets returns the parts of a request that could hold a key, and that a server might quote back.
func possibleSecrets(address *url.URL, header http.Header) []string {
	parts := []string{address.EscapedPath(), address.Path}
	for _, values := range address.Query() {
		parts = append(parts, values...)
	}
	for _, values := range header {
		parts = append(parts, strings.Fields(strings.Join(values, " "))...)
	}
	return slices.DeleteFunc(parts, func(part string) bool { return len(part) < minSecretLength })
}
