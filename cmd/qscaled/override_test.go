package main

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
	"github.com/qscaled/qscaled/scaler"
)

func TestOverrideCommands(t *testing.T) {
	d := serveDaemon(t)
	testserver.WriteFile(t, d.stateDir, "token", servedToken+"\n")
	for _, c := range []struct {
		commandLine string
		status      int
		text        string
		want        *scaler.Override
	}{
		{"pause ingest", 0, "ingest is paused until you run `qscaled resume ingest`", &scaler.Override{}},
		{"pause ingest --for 30min", 0, "paused for 30m, until", &scaler.Override{Until: webtest.Now.Add(30 * time.Minute)}},
		{"pin ingest 0", 0, "pinned at 0 workers", &scaler.Override{Pin: new(0)}},
		{"pin ingest 10 --for 2h", 0, "pinned at 10 workers for 2h", &scaler.Override{Pin: new(10), Until: webtest.Now.Add(2 * time.Hour)}},
		{"resume ingest", 0, "ingest is resumed", nil},
		{"resume ingest", 0, "ingest was not paused or pinned", nil},

		{"pin ingest", exitUsage, "pin takes POOL N", nil},
		{"pin ingest ten", exitUsage, "give a whole number", nil},
		{"pin ingest -- -1", exitUsage, "give a whole number", nil},
		{"pin ingest -1", exitUsage, `"-1" is not a count of workers`, nil},
		{"pin ingest 31", exitUsage, "max is 30", nil},
		{"pin ingest 10 --for 30", exitUsage, "unit", nil},
		{"pause ingest --for 0", exitUsage, "leave --for out", nil},
		{"pause ingest --for=", exitUsage, "--for", nil},
		{"pause other", exitUsage, "`qscaled status` lists the pools", nil},
	} {
		d.expect(c.commandLine, c.status, c.text)
		if diff := cmp.Diff(c.want, d.Pools()[0].Override); diff != "" {
			t.Errorf("%s: %s", c.commandLine, diff)
		}
	}

	d.Edit(func(state *webtest.State) { state.Daemon.StateError = "the disk is full" })
	d.expect("pause ingest", 0, "ingest is paused", "Warning: the disk is full")

	d.Edit(func(state *webtest.State) { state.Daemon.Role = api.RoleStandby })
	d.expect("pause ingest", exitFailure, "standing by", "--addr")
}

func TestFindingTheToken(t *testing.T) {
	d := serveDaemon(t)
	configVariable := d.environ[0]
	right := testserver.WriteFile(t, d.stateDir, "right", servedToken)
	d.expect("pause ingest", exitFailure, d.stateDir+"/token does not exist", "--token-file", "QSCALED_TOKEN")
	d.expect("pause ingest --token-file "+testserver.WriteFile(t, d.stateDir, "empty", "\n"), exitFailure, "is empty")
	d.expect("pause ingest --token-file "+testserver.WriteFile(t, d.stateDir, "two", servedToken+"\nmore"), exitFailure, "does not hold")

	testserver.WriteFile(t, d.stateDir, "token", "stale")
	d.expect("pause ingest", exitFailure, "token does not hold this daemon's token")
	for _, variable := range []string{"QSCALED_TOKEN=" + servedToken, "QSCALED_TOKEN_FILE=" + right} {
		d.environ = []string{configVariable, variable}
		d.expect("pause ingest", 0)
	}
	d.environ = []string{configVariable, "QSCALED_TOKEN=wrong"}
	d.expect("pause ingest", exitFailure, "QSCALED_TOKEN) does not hold")
	d.expect("pause ingest --token-file "+right, 0)
}
