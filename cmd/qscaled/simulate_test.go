package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

const simulatedBatch = "seconds,count\n0,100\n"

func inSimulationFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	reading := `{"time":"2026-01-05T09:00:%s","pool":"%s","queue":{"ready":0,"enqueued_total":%d}}` + "\n"
	for name, text := range map[string]string{
		"batch.csv":  simulatedBatch,
		"rate.csv":   "time,mail\n0,1.5\n60,2.5\n",
		"bad.csv":    simulatedBatch + "5,lots\n",
		"idle.jsonl": fmt.Sprintf(reading+reading, "00Z", "a", 0, "10Z", "a", 0),
		"two.toml":   "[pools.a]\nmin = 2\nmax = 2\nconcurrency = 5\ntarget_age = '65s'\n",
		"ten.toml":   "interval = '5s'\n[pools.a]\nmin = 10\nmax = 10\nbacklog_per_worker = 1\n",
		"both.toml":  "[pools.a]\nmin = 1\nmax = 1\ncpu_percent = 70\n[pools.b]\nmin = 3\nmax = 3\ncpu_percent = 70\n",
		"journal.jsonl": fmt.Sprintf(strings.Repeat(reading, 4),
			"00Z", "a", 0, "00Z", "z", 0, "10Z", "a", 7, "10Z", "z", 20),
	} {
		testserver.WriteFile(t, ".", name, text)
	}
}

func runSimulate(t *testing.T, commandLine string, environ ...string) (string, error) {
	var out strings.Builder
	cmd := (&app{environ: environ}).simulateCommand()
	cmd.SilenceUsage = true
	cmd.SetArgs(append([]string{}, strings.Fields(commandLine)...))
	cmd.SetIn(strings.NewReader(simulatedBatch))
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

type simulatedResult struct {
	Name        string
	Concurrency int
	Interval    float64 `json:"interval_seconds"`
	simulate.Result
}

func simulatedResults(t *testing.T, commandLine string, environ ...string) []simulatedResult {
	t.Helper()
	out, err := runSimulate(t, commandLine+" --json", environ...)
	var report struct{ Results []simulatedResult }
	if err := errors.Join(err, json.Unmarshal([]byte(out), &report)); err != nil {
		t.Fatalf("%s: %v", commandLine, err)
	}
	return report.Results
}

func TestSimulateComparesConfigurations(t *testing.T) {
	inSimulationFolder(t)
	// Ten slots take 100 ten-second messages in ten rounds, and the last three wait over 65s.
	const batch = " --service 10s --spread 0 -c two.toml -c ten.toml"
	for commandLine, want := range map[string]string{
		"batch.csv" + batch:                                              "two.toml 5 2s 30/100 over 65s; ten.toml 1 5s 30/100 over 65s; ",
		"- --late-after 15s --interval 1s" + batch:                       "two.toml 5 1s 80/100 over 15s; ten.toml 1 1s 80/100 over 15s; ",
		"batch.csv --concurrency 10 --scale 2" + batch:                   "two.toml 10 2s 60/200 over 65s; ten.toml 10 5s 0/200 over 65s; ",
		"batch.csv --dependency-limit 5" + batch:                         "two.toml 5 2s 60/100 over 65s; ten.toml 1 5s 60/100 over 65s; ",
		"batch.csv --duration 30s" + batch:                               "two.toml 5 2s 0/100 over 65s; ten.toml 1 5s 0/100 over 65s; ",
		"rate.csv --values rate --per second --service 10ms -c two.toml": "a 5 2s 0/240 over 65s; ",
		"batch.csv --service 10ms -c both.toml":                          "a 1 2s 0/100 over 60s; b 1 2s 0/100 over 60s; ",
		"batch.csv --service 10ms -c both.toml --pool b":                 "b 1 2s 0/100 over 60s; ",
		"journal.jsonl --service 10ms -c both.toml":                      "a 1 2s 0/7 over 60s; ",
		"journal.jsonl --service 10ms -c two.toml --pool z":              "a 5 2s 0/20 over 65s; ",
	} {
		got := ""
		for _, r := range simulatedResults(t, commandLine) {
			got += fmt.Sprintf("%s %d %gs %d/%d over %gs; ", r.Name, r.Concurrency, r.Interval, r.Late, r.Messages, r.LateAfterSeconds)
		}
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", commandLine, got, want)
		}
	}
}

func TestSimulateChoosesWhatToCompare(t *testing.T) {
	inSimulationFolder(t)
	for commandLine, want := range map[string]string{
		"--duration 1m":                      "cpu 70%; backlog 30; backlog 30, 16 at once; age 5m; ",
		"incident --duration 1m -c two.toml": "a; cpu 70%; ",
		"Steady --duration 1m":               "always 40; backlog 30; age 1m; ",
		"batch.csv":                          "a; b; ",
	} {
		got := ""
		for _, r := range simulatedResults(t, commandLine, "QSCALED_CONFIG=both.toml") {
			got += r.Name + "; "
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", commandLine, got, want)
		}
	}
	if results := simulatedResults(t, "batch.csv", "QSCALED_CONFIG="); len(results) != 3 || results[0].PeakWorkers != 4 {
		t.Errorf("with no configuration: %+v", results)
	}
}

func TestSimulateSaysWhatItAssumed(t *testing.T) {
	inSimulationFolder(t)
	out, err := runSimulate(t, "batch.csv -c both.toml --startup 1m --ready-after 0s --prefetch 3 --withhold totals,in-flight --stats-delay 2m --html out.html")
	page, readErr := os.ReadFile("out.html")
	if err := errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"takes 5s (assumed: --service)", "starts in 1m.", "50% CPU (assumed", "no in_flight and no totals", "2m late", "fetches 3 messages ahead", "ready after 0s"} {
		if !strings.Contains(out, want) || !strings.Contains(string(page), want) {
			t.Errorf("no %q in the page or in:\n%s", want, out)
		}
	}
}

func TestSimulateRefusesMistakes(t *testing.T) {
	inSimulationFolder(t)
	for commandLine, want := range map[string]string{
		"incidnet":                                    `did you mean "incident"?`,
		"idle.jsonl -c two.toml":                      "give a recording in which messages had to wait",
		"missing.csv":                                 "neither a file nor a scenario: the scenarios are incident, steady",
		"bad.csv -c two.toml":                         `bad.csv: line 3: the count "lots"`,
		"journal.jsonl --pool y":                      "holds several pools",
		"steady -c both.toml --pool c":                "both.toml has no pool c",
		"steady -c two.toml --pool c":                 `has a pool "c"`,
		"steady -c missing.toml":                      "missing.toml",
		"steady --withhold total":                     `did you mean "totals"?`,
		"batch.csv --values rates":                    `did you mean "rate"?`,
		"batch.csv --values total --per 1s":           "only with --values rate",
		"batch.csv --per 0":                           "--per: must be a time above 0",
		"steady --scale NaN":                          "--scale: must be above 0",
		"steady --scale 1e12":                         "scale the load down",
		"steady --interval 1ms":                       "lengthen the interval",
		"steady --spread 50":                          "from 0 to 10",
		"--html batch.csv":                            "looks like an input",
		"steady" + strings.Repeat(" -c both.toml", 6): "12 pools are too many",
	} {
		_, err := runSimulate(t, commandLine)
		if _, isUsage := errors.AsType[usageError](err); !isUsage || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a usage error with %q", commandLine, err, want)
		}
	}
}

func TestSimulateWarnsFirstOfAnAssumedServiceTime(t *testing.T) {
	inSimulationFolder(t)
	var drain strings.Builder
	for i := range 20 {
		fmt.Fprintf(&drain, `{"time":"2026-01-05T09:00:%02dZ","pool":"a","queue":{"ready":%d},"workers":{"desired":10,"ready":10}}`+"\n", 2*i, max(0, 300-20*i))
	}
	testserver.WriteFile(t, ".", "drain.jsonl", drain.String())
	for args, c := range map[string]struct {
		warns bool
		note  string
	}{
		"batch.csv":                {true, "takes 5s (assumed"},
		"batch.csv --service 5s":   {false, "takes 5s,"},
		"drain.jsonl":              {false, "takes 1s (from the journal)"},
		"drain.jsonl --service 3s": {false, "at 3s a message"},
	} {
		out, err := runSimulate(t, args+" -c ten.toml --html out.html")
		page, _ := os.ReadFile("out.html")
		above, _, _ := strings.Cut(out, "POLICY")
		const warning = "give the real time with --service"
		if err != nil || strings.Contains(above, warning) != c.warns || strings.Contains(string(page), warning) != c.warns || !strings.Contains(out, c.note) {
			t.Errorf("%s: want %+v, got %v and:\n%s", args, c, err, out)
		}
	}
}
