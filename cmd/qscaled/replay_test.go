package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

const incidentLine = `{"time":"2026-01-05T09:00:00Z","pool":"ingest","queue":{"ready":50000},"workers":{"desired":4,"ready":4}}` + "\n"

func TestReplayAnswersEachLineAtOnce(t *testing.T) {
	observations, feed := io.Pipe()
	answers, output := io.Pipe()
	status := make(chan int)
	path := testserver.WriteFile(t, t.TempDir(), "config.toml", poolPolicy)
	go func() {
		status <- execute(t.Context(), []string{"replay", "-c", path}, nil, observations, output, io.Discard)
	}()
	decisions := bufio.NewScanner(answers)
	ask := func(line string) (d scaler.Decision) {
		fmt.Fprint(feed, line)
		if !decisions.Scan() || json.Unmarshal(decisions.Bytes(), &d) != nil {
			t.Fatalf("no decision: %s", decisions.Text())
		}
		return d
	}
	if d := ask(incidentLine); *d.Replicas != 30 || d.Rule != "backlog" || d.Limit != "max" || d.Pool != "ingest" {
		t.Errorf("got %s", decisions.Text())
	}
	if d := ask(`{"time":"2026-01-05T09:00:02Z","workers_error":"timeout"}` + "\n"); strings.Contains(decisions.Text(), "replicas") || d.Reason == "" {
		t.Errorf("got %s", decisions.Text())
	}
	if feed.Close(); <-status != 0 {
		t.Error("replay failed")
	}
}

func TestReplayNeedsNoConnectionOrSecret(t *testing.T) {
	config := "token = \"${UNSET}\"\n[pools.ingest]\nmin = 1\nmax = 9\ncpu_percent = 70\nsource = {type = \"redis\", url = \"${UNSET}\"}\n"
	invocation{config: config, stdin: incidentLine}.run(t, "replay", 0, `"replicas":4`)
}

func TestReplayNamesBadLinesAndKeepsTheRest(t *testing.T) {
	other := strings.Replace(incidentLine, "ingest", "mail", 1)
	stdout, _ := invocation{config: poolPolicy, stdin: "{oops}\n" + other + incidentLine}.
		run(t, "replay", exitFailure, "line 1: ", `line 2: the configuration has no pool "mail"`, "2 lines could not be replayed")
	if strings.Count(stdout, "\n") != 1 {
		t.Errorf("decisions: %s", stdout)
	}
	invocation{config: poolPolicy, stdin: other + incidentLine}.run(t, "replay --pool ingest", 0, `"replicas":30`)
}

func TestReplayWarnsOfTimesThatDoNotAdvance(t *testing.T) {
	earlier := strings.Replace(incidentLine, "09:00", "08:55", 1)
	stdout, _ := invocation{config: poolPolicy, stdin: incidentLine + earlier + earlier}.
		run(t, "replay", 0, "line 2: the time is 5m earlier", "as if no time had passed", "on 2 lines in all")
	if strings.Count(stdout, "\n") != 3 {
		t.Errorf("decisions: %s", stdout)
	}
	invocation{config: poolPolicy, stdin: incidentLine + incidentLine}.run(t, "replay", 0, "line 2: the time repeats")
	marked := strings.Replace(earlier, "{", `{"resumed":true,`, 1)
	if _, stderr := (invocation{config: poolPolicy, stdin: incidentLine + marked}).run(t, "replay", 0); stderr != "" {
		t.Errorf("a jump that the daemon marked brought %q", stderr)
	}
}

func TestADirectoryIsAnsweredWithItsJournal(t *testing.T) {
	dir, in := t.TempDir(), invocation{config: poolPolicy}
	in.run(t, "replay "+dir, exitUsage, "no journal.jsonl", "state_dir")
	in.run(t, "replay "+dir+"/absent", exitUsage, "state_dir")
	path := testserver.WriteFile(t, dir, "journal.jsonl", incidentLine)
	in.run(t, "replay "+dir, exitUsage, path)
	in.run(t, "simulate "+dir, exitUsage, path)
}
