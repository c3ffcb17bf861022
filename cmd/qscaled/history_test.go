package main

import (
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
)

func TestHistoryCommand(t *testing.T) {
	d := serveDaemon(t)
	d.Edit(func(state *webtest.State) { state.Events, state.Daemon.HistoryDays = nil, 0 })
	d.expect("history", 0, "No events from")
	d.expect("history --json", 0, "[]")

	d.Edit(func(state *webtest.State) {
		state.Events = []api.Event{{
			Time: webtest.Now.Add(-48 * time.Hour), Pool: "ingest", Kind: api.EventScaled, Message: "a rush\x1b[2J", From: new(4), To: new(30),
			Readings: &api.Readings{Ready: new(int64(50_000)), WorkersReady: new(4)},
		}}
	})
	d.expect("history ingest", 0, "No events from")
	d.expect("history ingest --since 7d", 0, "4 -> 30: a rush", "(50,000 waiting, 4 workers ready)")
	d.expect("history --until 47h --json", 0, `"kind":"scaled"`, `"from":4,"to":30`)
	d.expect("history ingest --at 5m", 0, "reading", "the last change, ")

	testserver.WriteFile(t, d.stateDir, "token", servedToken)
	d.expect("pause ingest --reason upgrade", 0)
	d.expect("resume ingest --reason done", 0)
	d.expect("history --json", 0, `127.0.0.1)","reason":"upgrade"`, `"reason":"done"`)

	d.expect("history --since yesterday", exitUsage, `--since: "yesterday" is not a time`)
	d.expect("history --since 1h --until 2h", exitUsage, "must be before until")
	d.expect("history --at 2999-01-01", exitUsage, "in the future")
}
