package compat_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// A recording is a folder of testdata, named after the release that wrote these files.
const (
	stateFile   = "state.json"
	journalFile = "journal.jsonl"
	leaseFile   = "lease.json"
	// poolsFile is what the release answered to GET /v1/pools just before it stopped.
	poolsFile = "pools.json"
)

var (
	recordProgram = flag.String("record-program", "", "the absolute path of a released qscaled, for TestRecord to run")
	recordRelease = flag.String("record-release", "", "the folder of testdata that TestRecord writes")
)

// TestRecord makes the recording of a release. It takes a minute and a half:
//
//	go test ./test/compat -run TestRecord -record-program /path/to/qscaled -record-release 6e776ce
func TestRecord(t *testing.T) {
	if *recordProgram == "" || *recordRelease == "" {
		t.Skip("needs -record-program and -record-release")
	}
	s := startSite(t, map[string]int{"mail": 2, "reports": 1, "pinned": 1, "paused": 3, "blind": 2})
	s.setBacklog("reports", 120)
	d, leasePath := newDaemon(t, *recordProgram)
	d.Start(t)
	waitActive(t, d)
	// Neither has an end, since the recording would outlive it.
	command(t, d, "pin", "pinned", "7")
	command(t, d, "pause", "paused")
	time.Sleep(20 * time.Second)
	s.setBacklog("reports", 0)
	time.Sleep(70 * time.Second)

	pools, err := d.Get("/v1/pools")
	must(t, err)
	if status := d.Stop(); status != 0 {
		t.Fatalf("the daemon exited %d", status)
	}
	dir := filepath.Join("testdata", *recordRelease)
	must(t, os.MkdirAll(dir, 0o755))
	testserver.WriteFile(t, dir, poolsFile, pools)
	for _, path := range []string{filepath.Join(d.StateDir, stateFile), filepath.Join(d.StateDir, journalFile), leasePath} {
		testserver.WriteFile(t, dir, filepath.Base(path), readFile(t, path))
	}
}
