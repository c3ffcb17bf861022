package main

import (
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/setting/label"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
)

func serveTeams(t *testing.T) *servedDaemon {
	d := serveDaemon(t)
	d.Edit(func(state *webtest.State) { state.Pools[1].Labels = label.Set{"team": "post"} })
	testserver.WriteFile(t, d.stateDir, "token", servedToken)
	return d
}

func TestSelectNarrowsCommands(t *testing.T) {
	d := serveTeams(t)
	d.expect("pause mail", 0)
	d.expect("status", 0, "LABELS", "team=post", "ingest")
	d.expect("explain mail", 0, "Labels: team=post")
	for _, command := range []string{"status", "status --json", "report", "history --json", "history --json --at 1m"} {
		if out := d.expect(command+" --select team=post", 0, "mail"); strings.Contains(out, "ingest") {
			t.Errorf("%s shows another team's pool:\n%s", command, out)
		}
	}
	d.expect("status --select team=pots", exitUsage, "the nearest is team=post")
	d.expect("status --select post", exitUsage, "such as team=mail")
	d.expect("report mail --select team=post", exitUsage, "not both")
}

func TestPausingManyPools(t *testing.T) {
	d := serveTeams(t)
	d.expect("pause --select=", exitUsage, "such as team=mail")
	d.expect("pause mail --all", exitUsage, "only one of")
	d.expect("pause --all --select team=post", exitUsage, "only one of")
	d.expect("pause", exitUsage, "--all")
	d.expect("resume --all", 0, "Nothing changed")

	d.expect("pause --select team=post", 0, "Paused 1 pool until you run `qscaled resume --select team=post`: mail.")
	d.expect("resume --all", 0, "Resumed 1 of 2 pools:\n  mail was paused")
	d.expect("pin ingest 5", 0)
	d.expect("pause --all --for 1h", 0, "Paused 2 pools for 1h", "ingest was pinned at 5 workers")

	asTeam := " --token-file " + testserver.WriteFile(t, d.stateDir, "post", postToken)
	d.expect("resume ingest"+asTeam, exitFailure, "the token post-on-call is for pools with team=post only")
	d.expect("resume --all"+asTeam, exitFailure, "left out 1 pool: the token", "cannot change ingest")
	if pools := d.Pools(); pools[0].Override == nil || pools[1].Override != nil {
		t.Errorf("ingest has %v, and mail has %v", pools[0].Override, pools[1].Override)
	}
}
