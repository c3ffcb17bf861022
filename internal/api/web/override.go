package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/scaler"
)

const maxRequestBytes = 4 << 10

type overrideRequest struct {
	Replicas *int `json:"replicas"`
	// For is a pointer so that "", as an unset shell variable gives, is refused and does not mean "until resumed".
	For    *string `json:"for"`
	Reason string  `json:"reason"`
}

func (s *server) withToken(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := s.checkToken(r)
		if err == nil {
			next(w, r)
			return
		}
		if statusOf(err) == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", `Bearer realm="qscaled"`)
		}
		writeError(w, err)
	}
}

func (s *server) checkToken(r *http.Request) error {
	const where = "it is the daemon's token or token_file setting, or else the file named token in its state directory"
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given = strings.TrimSpace(given)
	if !strings.EqualFold(scheme, "Bearer") || given == "" {
		return refuse(http.StatusUnauthorized, "this needs the token, sent as Authorization: Bearer TOKEN; %s", where)
	}
	var token string
	var err error
	if s.Token != nil {
		token, err = s.Token()
	}
	if err != nil {
		return refuse(http.StatusServiceUnavailable, "the daemon cannot read its own token (%v): repair that file, or set token or token_file", err)
	}
	if token = strings.TrimSpace(token); token == "" {
		return refuse(http.StatusServiceUnavailable, "the daemon has no token, so it refuses pause, pin and resume: set token or token_file")
	}
	// Comparing digests keeps the token's length from showing in the time taken.
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	if subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
		return refuse(http.StatusUnauthorized, "the token is wrong; %s", where)
	}
	return nil
}

func (s *server) pause(r *http.Request) (api.OverrideReply, error) {
	request, err := readRequest(r, `{"for":"2h"}, or nothing`)
	if err != nil {
		return api.OverrideReply{}, err
	}
	if request.Replicas != nil {
		return api.OverrideReply{}, refuse(http.StatusBadRequest, "pause keeps the count as it is: use pin to set replicas")
	}
	return s.applyOverride(r, request)
}

func (s *server) pin(r *http.Request) (api.OverrideReply, error) {
	const example = `{"replicas":10,"for":"2h"}`
	request, err := readRequest(r, example)
	if err != nil {
		return api.OverrideReply{}, err
	}
	if request.Replicas == nil || *request.Replicas < 0 {
		return api.OverrideReply{}, refuse(http.StatusBadRequest, "pin needs replicas of 0 or more: send a body such as %s", example)
	}
	return s.applyOverride(r, request)
}

func (s *server) resume(r *http.Request) (api.OverrideReply, error) {
	request, err := readRequest(r, `{"reason":"the database is back"}, or nothing`)
	if err != nil {
		return api.OverrideReply{}, err
	}
	if request.Replicas != nil || request.For != nil {
		return api.OverrideReply{}, refuse(http.StatusBadRequest, `resume takes neither "replicas" nor "for": send only a "reason", or no body`)
	}
	return s.setOverride(r, nil, request.Reason)
}

func (s *server) applyOverride(r *http.Request, request overrideRequest) (api.OverrideReply, error) {
	override := &scaler.Override{Pin: request.Replicas}
	if request.For != nil {
		length, err := time.ParseDuration(*request.For)
		if err != nil || length <= 0 {
			return api.OverrideReply{}, refuse(http.StatusBadRequest,
				`"for" must be a duration above zero, such as "30m" or "2h": leave it out to hold until resumed`)
		}
		override.Until = s.Backend.Daemon().Time.Add(length)
	}
	return s.setOverride(r, override, request.Reason)
}

func (s *server) setOverride(r *http.Request, override *scaler.Override, reason string) (api.OverrideReply, error) {
	name := r.PathValue("name")
	warning, err := s.Backend.SetOverride(r.Context(), name, override, api.Author{By: sender(r), Reason: strings.TrimSpace(reason)})
	return api.OverrideReply{Pool: name, Override: override, Warning: warning}, err
}

// sender says who made a request: its address, after the user that it names. The token does not vouch for that name.
func sender(r *http.Request) string {
	const longestUser = 100
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	user, _ := url.QueryUnescape(r.Header.Get(api.UserHeader))
	if user == "" {
		return address
	}
	return fmt.Sprintf("%.*s (%s)", longestUser, user, address)
}

// readRequest reads an optional JSON body. A misspelt field is refused: ignoring it could make a two-hour pause permanent.
func readRequest(r *http.Request, example string) (overrideRequest, error) {
	var request overrideRequest
	if r.URL.RawQuery != "" {
		return request, refuse(http.StatusBadRequest, "this route takes no query: send a body such as %s", example)
	}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&request)
	if err == nil {
		if _, err = decoder.Token(); err == nil {
			err = errors.New("it holds more than one value")
		}
	}
	if errors.Is(err, io.EOF) {
		return request, nil
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return request, refuse(http.StatusRequestEntityTooLarge, "the body is over %d bytes: send one such as %s", maxRequestBytes, example)
	}
	cause := strings.TrimPrefix(err.Error(), "json: ")
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		cause = strings.TrimSpace(mistyped.Field + " cannot be a JSON " + mistyped.Value)
	}
	return request, refuse(http.StatusBadRequest, "cannot read the body (%s): send one such as %s", cause, example)
}
