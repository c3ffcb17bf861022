package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/qscaled/qscaled/internal/api"
)

// A refusal is an error that knows its HTTP status.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Sprintf(format, args...)}
}

// asJSON returns a handler that sends answer's result, or its error, as JSON.
func asJSON[T any](answer func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
		reply, err := answer(r)
		if err != nil {
			writeError(w, err)
			return
		}
		body, err := json.Marshal(reply)
		if err != nil {
			writeError(w, fmt.Errorf("encode the reply: %w; this is a bug in qscaled, please report it", err))
			return
		}
		writeBody(w, "application/json", append(body, '\n'))
	}
}

func writeError(w http.ResponseWriter, err error) {
	w.Header().Set("Content-Type", "application/json")
	if statusOf(err) == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="qscaled"`)
	}
	w.WriteHeader(statusOf(err))
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(struct {
		Error string `json:"error"`
	}{err.Error()})
}

func statusOf(err error) int {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.status
	}
	switch {
	case errors.Is(err, api.ErrNoPool):
		return http.StatusNotFound
	case errors.Is(err, api.ErrBadOverride), errors.Is(err, api.ErrTooMany):
		return http.StatusBadRequest
	case errors.Is(err, api.ErrForbidden):
		return http.StatusForbidden
	case errors.Is(err, api.ErrStandby):
		return http.StatusConflict
	default:
		return http.StatusInternalServerError
	}
}

// writeBody ignores write errors, which mean only that the client has disconnected.
func writeBody(w http.ResponseWriter, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body)
}
