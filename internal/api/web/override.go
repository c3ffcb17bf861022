package web

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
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
	// Select and All choose the pools on a route that names none.
	Select *string `json:"select"`
	All    bool    `json:"all"`
}

// An action is a pause, a pin or a resume.
type action struct {
	// example is a body for one pool.
	example string
	// override checks a request, and returns what it asks for.
	override func(request overrideRequest, now time.Time) (*scaler.Override, error)
}

const pinExample = `{"replicas":10,"for":"2h"}`

var (
	pause  = action{`{"for":"2h"}, or nothing`, pauseOf}
	pin    = action{pinExample, pinOf}
	resume = action{`{"reason":"the database is back"}, or nothing`, resumeOf}
)

func pauseOf(request overrideRequest, now time.Time) (*scaler.Override, error) {
	if request.Replicas != nil {
		return nil, refuse(http.StatusBadRequest, "pause keeps the count as it is: use pin to set replicas")
	}
	return request.override(now)
}

func pinOf(request overrideRequest, now time.Time) (*scaler.Override, error) {
	if request.Replicas == nil || *request.Replicas < 0 {
		return nil, refuse(http.StatusBadRequest, "pin needs replicas of 0 or more: send a body such as %s", pinExample)
	}
	return request.override(now)
}

func resumeOf(request overrideRequest, _ time.Time) (none *scaler.Override, err error) {
	if request.Replicas != nil || request.For != nil {
		err = refuse(http.StatusBadRequest, `resume takes neither "replicas" nor "for": send only a "reason", or no body`)
	}
	return none, err
}

func (request overrideRequest) override(now time.Time) (*scaler.Override, error) {
	override := &scaler.Override{Pin: request.Replicas}
	if request.For != nil {
		length, err := time.ParseDuration(*request.For)
		if err != nil || length <= 0 {
			return nil, refuse(http.StatusBadRequest, `"for" must be a duration above zero, such as "30m" or "2h": leave it out to hold until resumed`)
		}
		override.Until = now.Add(length)
	}
	return override, nil
}

func (s *server) changeOne(a action) func(*http.Request, NamedToken) (api.OverrideReply, error) {
	return func(r *http.Request, token NamedToken) (api.OverrideReply, error) {
		request, err := readRequest(r, a.example)
		if err != nil {
			return api.OverrideReply{}, err
		}
		if request.Select != nil || request.All {
			return api.OverrideReply{}, refuse(http.StatusBadRequest, `this route changes one pool: send "select" or "all" to /v1/pause or /v1/resume`)
		}
		name := r.PathValue("name")
		reply, err := s.change(r, token, a, request, api.Choice{Name: name})
		return api.OverrideReply{Pool: name, Override: reply.Override, Warning: reply.Warning}, err
	}
}

func (s *server) changeMany(a action) func(*http.Request, NamedToken) (api.OverridesReply, error) {
	const example = `{"select":"team=mail"} or {"all":true}`
	return func(r *http.Request, token NamedToken) (api.OverridesReply, error) {
		var pools api.Choice
		request, err := readRequest(r, example)
		switch {
		case err != nil:
		case request.All == (request.Select != nil):
			err = refuse(http.StatusBadRequest, "choose the pools in one way: send a body such as %s", example)
		case request.Select != nil:
			pools.Selector, err = parseSelector(*request.Select)
		}
		if err != nil {
			return api.OverridesReply{}, err
		}
		return s.change(r, token, a, request, pools)
	}
}

func (s *server) change(r *http.Request, token NamedToken, a action, request overrideRequest, pools api.Choice) (api.OverridesReply, error) {
	override, err := a.override(request, s.Backend.Daemon().Time)
	if err != nil {
		return api.OverridesReply{}, err
	}
	author := api.Author{By: sender(r, token), Reason: strings.TrimSpace(request.Reason)}
	return s.Backend.SetOverrides(r.Context(), api.OverrideRequest{Pools: pools, Override: override, Author: author, Scope: token.Match})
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
