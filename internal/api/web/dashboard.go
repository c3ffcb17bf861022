package web

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/view"
	"github.com/qscaled/qscaled/scaler"
)

// The replies in this file are private to the dashboard, and may change in any release.

const defaultRows = 100

type page struct {
	Daemon  api.Daemon    `json:"daemon"`
	Notices []view.Notice `json:"notices"`
}

// An overview holds only the visible rows, so its size does not grow with the number of pools.
type overview struct {
	page
	// ByState counts every state that a row carries, so a pool can be under several.
	ByState map[string]int `json:"by_state"`
	// Select repeats the label filter. ByLabel counts all of the pools, and the other counts are of those that it chooses.
	Select  string         `json:"select"`
	ByLabel map[string]int `json:"by_label"`
	// Kept holds the rows that the reader is looking at, and that Rows may no longer have.
	Kept    []view.Summary    `json:"kept"`
	Total   int               `json:"total"`
	ByTone  map[view.Tone]int `json:"by_tone"`
	Matched int               `json:"matched"`
	Rows    []view.Summary    `json:"rows"`

	Budgets []view.BudgetSummary `json:"budgets"`
}

type poolPage struct {
	page
	Summary     view.Summary     `json:"summary"`
	Figures     view.Figures     `json:"figures"`
	Explanation view.Explanation `json:"explanation"`
	Settings    api.Settings     `json:"settings"`
	Desired     *int             `json:"desired"`
	Override    *scaler.Override `json:"override"`
	NoChanges   string           `json:"no_changes"`
	Ahead       *aheadSeries     `json:"ahead"`
}

func limitOf(r *http.Request, usual int) (int, error) {
	if !r.URL.Query().Has("limit") {
		return usual, nil
	}
	limit, err := strconv.Atoi(r.URL.Query().Get("limit"))
	if err != nil || limit < 1 {
		return 0, refuse(http.StatusBadRequest, "limit must be a whole number of 1 or more")
	}
	return limit, nil
}

func (s *server) overview(r *http.Request) (overview, error) {
	query := r.URL.Query()
	limit, err := limitOf(r, defaultRows)
	if err != nil {
		return overview{}, err
	}
	search, wantTone, wantState := strings.ToLower(strings.TrimSpace(query.Get("search"))), view.Tone(query.Get("tone")), query.Get("state")

	all, daemon := s.Backend.Pools(), s.Backend.Daemon()
	pools, err := selected(all, query.Get("select"))
	if err != nil {
		return overview{}, err
	}
	reply := overview{
		page: page{daemon, view.Notices(daemon, pools)}, Total: len(pools), Select: query.Get("select"), ByLabel: countLabels(all),
		ByTone: map[view.Tone]int{}, ByState: map[string]int{}, Rows: []view.Summary{},
	}
	for _, budget := range s.Backend.Budgets() {
		reply.Budgets = append(reply.Budgets, view.SummarizeBudget(budget))
	}
	var matched []*api.Pool
	for _, pool := range pools {
		states := view.States(pool, daemon.Time)
		tones := []view.Tone{states[0].Tone}
		// An override is listed as held even if something worse is wrong, since that is when it gets forgotten.
		if tones[0] != view.Held && pool.Override.ActiveAt(daemon.Time) {
			tones = append(tones, view.Held)
		}
		for _, tone := range tones {
			reply.ByTone[tone]++
		}
		hasState := wantState == ""
		for _, health := range states {
			reply.ByState[health.State]++
			hasState = hasState || health.State == wantState
		}
		if hasState && (wantTone == view.Plain || slices.Contains(tones, wantTone)) && isFound(pool, search) {
			matched = append(matched, pool)
		}
		if slices.Contains(query["keep"], pool.Pool) {
			reply.Kept = append(reply.Kept, view.Summarize(pool, daemon.Time))
		}
	}
	reply.Matched = len(matched)
	for _, pool := range view.WorstFirst(matched, daemon.Time)[:min(limit, len(matched))] {
		reply.Rows = append(reply.Rows, view.Summarize(pool, daemon.Time))
	}
	return reply, nil
}

func (s *server) poolPage(r *http.Request) (poolPage, error) {
	name := r.URL.Query().Get("name")
	pool, err := s.Backend.Pool(name)
	if err != nil {
		return poolPage{}, err
	}
	daemon := s.Backend.Daemon()
	history, err := s.Backend.History(name, api.Last(time.Hour, daemon.Time))
	if err != nil {
		return poolPage{}, err
	}
	reply := poolPage{
		page:        page{daemon, view.Notices(daemon, []*api.Pool{pool})},
		Summary:     view.Summarize(pool, daemon.Time),
		Figures:     view.FiguresOf(pool, daemon.Time),
		Explanation: view.ExplanationOf(pool, history.Changes, daemon.Time),
		Settings:    pool.Settings,
		Override:    pool.Override,
		NoChanges:   view.NoChanges(history, daemon.Time),
		Ahead:       s.aheadOf(pool),
	}
	if pool.Workers != nil {
		reply.Desired = &pool.Workers.Desired
	}
	return reply, nil
}
