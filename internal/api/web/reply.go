package web

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/qscaled/qscaled/internal/api"
)

// Below this size, compressing saves less than a packet.
const gzipFromBytes = 1400

// A refusal is an error that knows its HTTP status.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Sprintf(format, args...)}
}

// asJSON makes a route of a function that returns its reply.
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
		writeBody(w, r, "application/json", append(body, '\n'))
	}
}

func writeError(w http.ResponseWriter, err error) {
	w.Header().Set("Content-Type", "application/json")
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
	case errors.Is(err, api.ErrBadOverride):
		return http.StatusBadRequest
	case errors.Is(err, api.ErrStandby):
		return http.StatusConflict
	default:
		return http.StatusInternalServerError
	}
}

var gzipWriters = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // fails only on an unknown level
	return writer
}}

// writeBody ignores write errors, which mean only that the caller has gone.
func writeBody(w http.ResponseWriter, r *http.Request, contentType string, body []byte) {
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Vary", "Accept-Encoding")
	if len(body) < gzipFromBytes || !acceptsGzip(r) {
		header.Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body)
		return
	}
	withGzip(w, func(w http.ResponseWriter) { _, _ = w.Write(body) })
}

// compressed gzips what a handler streams, for callers that accept it.
func compressed(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Vary", "Accept-Encoding")
		if !acceptsGzip(r) {
			next.ServeHTTP(w, r)
			return
		}
		withGzip(w, func(w http.ResponseWriter) { next.ServeHTTP(w, r) })
	}
}

func withGzip(w http.ResponseWriter, write func(http.ResponseWriter)) {
	w.Header().Set("Content-Encoding", "gzip")
	writer := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(writer)
	writer.Reset(w)
	write(gzipResponse{w, writer})
	_ = writer.Close()
}

type gzipResponse struct {
	http.ResponseWriter
	body *gzip.Writer
}

func (r gzipResponse) Write(p []byte) (int, error) { return r.body.Write(p) }

func acceptsGzip(r *http.Request) bool {
	for offer := range strings.SplitSeq(strings.ToLower(r.Header.Get("Accept-Encoding")), ",") {
		coding, weight, weighted := strings.Cut(strings.ReplaceAll(offer, " ", ""), ";q=")
		if coding == "gzip" {
			return !weighted || strings.Trim(weight, "0.") != ""
		}
	}
	return false
}
