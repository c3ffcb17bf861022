package web

import (
	"net/http"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/api"
)

// rangeOf reads a request's since and until. Without since, the range is usual long.
func (s *server) rangeOf(r *http.Request, usual time.Duration) (api.Range, error) {
	query := r.URL.Query()
	span, err := api.ParseRange(withPlus(query.Get("since")), withPlus(query.Get("until")), usual, s.Backend.Daemon().Time.Local())
	if err != nil {
		return span, refuse(http.StatusBadRequest, "%v", err)
	}
	return span, nil
}

// withPlus puts back the + of a zone's offset, which a query reads as a space unless it is escaped.
func withPlus(text string) string {
	if strings.Contains(text, "T") {
		return strings.Replace(text, " ", "+", 1)
	}
	return text
}

func (s *server) history(r *http.Request) (api.History, error) {
	span, err := s.rangeOf(r, time.Hour)
	if err != nil {
		return api.History{}, err
	}
	history, err := s.Backend.History(r.PathValue("name"), span)
	history.Points, history.Changes = orEmpty(history.Points), orEmpty(history.Changes)
	return history, err
}

func (s *server) events(r *http.Request) ([]api.Event, error) {
	span, err := s.rangeOf(r, 24*time.Hour)
	if err != nil {
		return nil, err
	}
	pools, err := choiceOf(r)
	if err != nil {
		return nil, err
	}
	events, err := s.Backend.Events(r.Context(), pools, span)
	return orEmpty(events), err
}
