package e2e_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qscaled/qscaled/internal/api"
)

func testHistory(t *testing.T, s site) {
	p := s.pool(t, "ingest")
	d := start(t, quickPolls+p.config())
	p.queue.add(50_000)
	p.reaches(p.max)
	busy := p.shows(d, "the backlog", hasBacklog).Time
	command(t, d, "pin", "ingest", "30", "--for", "2h", "--reason", "the sale")
	d.Stop()
	d.Start(t)
	command(t, d, "resume", "ingest", "--reason", "sold out")
	d.Kill()
	d.Start(t)

	var events []api.Event
	must(t, json.Unmarshal([]byte(command(t, d, "history", "ingest", "--json")), &events))
	var got []string
	for _, e := range events {
		got = append(got, strings.TrimSpace(string(e.Kind)+" "+e.Reason))
	}
	if diff := cmp.Diff([]string{"start", "scaled", "override the sale", "start", "override sold out", "start"}, got); diff != "" {
		t.Error(diff)
	}
	text := command(t, d, "history", "--at", busy.Format(time.RFC3339Nano))
	t.Log(text)
	if !strings.Contains(text, "reading   50,000 waiting") {
		t.Errorf("no reading in:\n%s", text)
	}
}
