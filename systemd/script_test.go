package systemd_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
	"github.com/qscaled/qscaled/targets/command"
)

// These have the columns of systemctl, which adds one to the units while any has a job.
const (
	units = `mail@1.service    loaded active       running            Mail 1
mail@2.service    loaded deactivating stop-sigterm stop  Mail 2
mail@3.service    loaded failed       failed             Mail 3
mail@4.service    loaded activating   auto-restart       Mail 4
mail@5.service    loaded inactive     dead         start Mail 5
mail@6.service    loaded active       running      stop  Mail 6
mail@7.service    loaded inactive     dead               Mail 7
mail@9.service    loaded reloading    reload             Mail 9
mail@10.service   loaded active       running            Mail 10
mail@11.service   loaded deactivating stop-sigterm restart Mail 11
mail@test.service loaded active       running            Mail test
`
	jobs = `71 mail@2.service  stop    running
72 mail@5.service  start   waiting
73 mail@6.service  stop    waiting
74 mail@11.service restart running
`
)

// fakeSystemd gives the shipped script a systemctl that answers from files.
func fakeSystemd(t *testing.T, files map[string]string, args string) (_ scaler.Target, changes func() string) {
	dir := t.TempDir()
	for _, name := range []string{"jobs", "units", "changes"} {
		testserver.WriteFile(t, dir, name, "")
	}
	for name, text := range files {
		testserver.WriteFile(t, dir, name, text)
	}
	fake, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	call := func(action string) []string {
		return strings.Fields("./qscaled-systemd " + strings.Replace(args, "ACTION", action, 1))
	}
	cfg := command.Config{Read: call("read"), Scale: call("scale"), Env: []string{"FAKE=" + dir, "PATH=" + fake + ":" + os.Getenv("PATH")}}
	return testkit.Open(t, new(command.Connector).Open, cfg), func() string { return strings.TrimSpace(readFile(t, dir+"/changes")) }
}

func TestScriptCountsInstances(t *testing.T) {
	for _, name := range []string{"mail", "mail@", "mail@.service"} {
		target, _ := fakeSystemd(t, map[string]string{"units": units, "jobs": jobs}, "ACTION "+name)
		if got, err := target.Read(t.Context()); err != nil || got.Desired != 6 || got.Ready != 3 {
			t.Errorf("%s: got %+v and %v, want 6 desired and 3 ready", name, got, err)
		}
		if advice := fmt.Sprint(target.(scaler.Advisor).Advise(t.Context())); !strings.Contains(advice, "mail@3.service has failed") {
			t.Errorf("got the advice %s", advice)
		}
	}
	target, _ := fakeSystemd(t, nil, "ACTION mail")
	if got, err := target.Read(t.Context()); err != nil || got != (scaler.Workers{}) {
		t.Errorf("with no instance, got %+v and %v", got, err)
	}
}

func TestScriptStartsAndStopsWithoutWaiting(t *testing.T) {
	for count, want := range map[int]string{
		6: "",
		9: "start mail@3.service mail@7.service mail@8.service",
		2: "stop mail@11.service mail@5.service mail@4.service mail@10.service",
		0: "stop mail@11.service mail@5.service mail@4.service mail@10.service mail@9.service mail@1.service",
	} {
		if want != "" {
			want = "--system --no-ask-password --no-pager --no-block " + want
		}
		target, changes := fakeSystemd(t, map[string]string{"units": units, "jobs": jobs}, "ACTION mail")
		if err := target.Scale(t.Context(), count, ""); err != nil || changes() != want {
			t.Errorf("for %d, got %q and %v, want %q", count, changes(), err, want)
		}
	}
	target, changes := fakeSystemd(t, nil, "--user ACTION mail")
	if err := target.Scale(t.Context(), 2, ""); err != nil || changes() != "--user --no-ask-password --no-pager --no-block start mail@1.service mail@2.service" {
		t.Errorf("from none, got %q and %v", changes(), err)
	}
}

func TestScriptFailsRatherThanReadZero(t *testing.T) {
	for _, c := range []struct{ file, name, want string }{
		{"down", "mail", "Failed to connect to bus"},
		{"units", "mial", "mial@.service is not loaded"},
		{"units", "ma*", "The name must be that of a template"},
	} {
		target, changes := fakeSystemd(t, map[string]string{c.file: ""}, "ACTION "+c.name)
		_, readErr := target.Read(t.Context())
		for _, err := range []error{readErr, target.Scale(t.Context(), 1, "")} {
			if !strings.Contains(fmt.Sprint(err), c.want) || changes() != "" {
				t.Errorf("got %v and the changes %q, want %q", err, changes(), c.want)
			}
		}
	}
	target, _ := fakeSystemd(t, map[string]string{"denied": ""}, "ACTION mail")
	if err := target.Scale(t.Context(), 1, ""); !strings.Contains(fmt.Sprint(err), "Access denied") {
		t.Errorf("got %v", err)
	}
}

func TestPolkitRuleAllowsOnlyTheListedTemplates(t *testing.T) {
	const (
		manage = "org.freedesktop.systemd1.manage-units"
		polkit = `const [user, id, verb, unit] = process.argv.slice(1);
			const polkit = {Result: {YES: "yes", NOT_HANDLED: "no"}, addRule: rule => console.log(rule({id, lookup: key => ({verb, unit})[key]}, {user}))};`
	)
	node := testserver.Find(t, "node")
	for request, want := range map[string]string{
		"qscaled " + manage + " start worker@1.service":    "yes",
		"qscaled " + manage + " stop worker@12.service":    "yes",
		"nobody " + manage + " start worker@1.service":     "no",
		"qscaled " + manage + " kill worker@1.service":     "no",
		"qscaled " + manage + " start coworker@1.service":  "no",
		"qscaled " + manage + " start worker@root.service": "no",
		"qscaled " + manage:                                "no",
		"qscaled other start worker@1.service":             "no",
	} {
		got, err := exec.Command(node, append([]string{"--eval", polkit + readFile(t, "50-qscaled.rules")}, strings.Fields(request)...)...).CombinedOutput()
		if err != nil || strings.TrimSpace(string(got)) != want {
			t.Errorf("%s: got %s and %v, want %s", request, got, err, want)
		}
	}
}
