package fair

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
)

type callKey struct{}

// WithCall describes the HTTP requests made under ctx. If its Key is empty, each request's URL is the key.
// Without it, a GET or HEAD is a Read and anything else is a Write.
func WithCall(ctx context.Context, call Call) context.Context {
	return context.WithValue(ctx, callKey{}, call)
}

// Hosts is a Gate for each HTTP server. The zero value is ready.
type Hosts struct{ gates sync.Map }

// Transport passes each request through its server's Gate. It reads the whole
// reply before it returns, since a body can hang too, so next must limit its size.
func (h *Hosts) Transport(next http.RoundTripper) http.RoundTripper { return transport{h, next} }

// Reserve sets one of a server's connections aside, for requests that are meant to wait and so bypass Transport.
// It fails if too few would be left for slow calls.
func (h *Hosts) Reserve(host string) (release func(), ok bool) { return h.gate(host).reserve() }

func (h *Hosts) gate(host string) *Gate {
	gate, ok := h.gates.Load(host)
	if !ok {
		gate, _ = h.gates.LoadOrStore(host, new(Gate))
	}
	return gate.(*Gate)
}

type transport struct {
	hosts *Hosts
	next  http.RoundTripper
}

// errNoAnswer keeps a gateway's timeout, or a refusal for overload, from counting as the server's answer.
var errNoAnswer = errors.New("the server could not answer")

func (t transport) RoundTrip(request *http.Request) (response *http.Response, err error) {
	var body []byte
	if request.Body != nil {
		body, err = io.ReadAll(request.Body)
		if err = errors.Join(err, request.Body.Close()); err != nil {
			return nil, err
		}
	}
	err = t.hosts.gate(request.URL.Host).Do(request.Context(), describe(request), func(ctx context.Context) (err error) {
		attempt := request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			GetConn: func(string) { Connecting(ctx) },
			GotConn: func(httptrace.GotConnInfo) { Connected(ctx) },
		}))
		if len(body) > 0 {
			attempt.Body = io.NopCloser(bytes.NewReader(body))
		}
		response, err = t.send(attempt) //nolint:bodyclose // send has read and closed it
		return err
	})
	if err != nil && !errors.Is(err, errNoAnswer) {
		return nil, err
	}
	return response, nil
}

func (t transport) send(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	reply, err := io.ReadAll(response.Body)
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(reply))
	switch {
	case err != nil && request.Context().Err() != nil:
		return nil, err
	case err != nil:
		// The caller still learns the status, and meets the error where it would have.
		response.Body = brokenBody{err}
		return response, errNoAnswer
	case response.StatusCode == http.StatusTooManyRequests, response.StatusCode >= http.StatusInternalServerError:
		return response, errNoAnswer
	}
	return response, nil
}

func describe(request *http.Request) Call {
	call, described := request.Context().Value(callKey{}).(Call)
	if !described && (request.Method == http.MethodGet || request.Method == http.MethodHead) {
		call.Kind = Read
	}
	if call.Key == "" {
		call.Key = request.Method + request.URL.Path + "?" + request.URL.RawQuery
	}
	return call
}

// CloseIdleConnections lets http.Client.CloseIdleConnections reach the next transport.
func (t transport) CloseIdleConnections() { (&http.Client{Transport: t.next}).CloseIdleConnections() }

type brokenBody struct{ err error }

func (b brokenBody) Read([]byte) (int, error) { return 0, b.err }
func (b brokenBody) Close() error             { return nil }
