package web

import (
	"net/http"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/view"
)

func (s *server) report(r *http.Request) ([]api.Report, error) {
	span, err := s.rangeOf(r, api.ReportSpan)
	if err != nil {
		return nil, err
	}
	pools, err := choiceOf(r)
	if err != nil {
		return nil, err
	}
	reports, err := s.Backend.Reports(r.Context(), pools, span)
	return orEmpty(reports), err
}

func (s *server) reportPage(r *http.Request) (view.Report, error) {
	reports, err := s.report(r)
	return view.ReportOf(reports), err
}
