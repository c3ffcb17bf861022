package metrics

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
)

const (
	rulesFile = "../../../deploy/prometheus/rules.yml"
	casesFile = "../../../deploy/prometheus/testdata/cases.yml"
	boardFile = "../../../deploy/grafana/qscaled.json"
	manual    = "../../../docs/reference/monitoring.md"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.Command(testserver.Find(t, "promtool"), args...).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func expectExported(t *testing.T, where, text string) {
	t.Helper()
	backend := withBudget()
	backend.Edit(func(s *webtest.State) {
		s.Daemon.Discovery = []api.Discovery{{Place: "ecs cluster prod", Listed: true}}
	})
	exported := scrape(t, backend)
	names := matches(`\b((?:qscaled|process|go)_\w+)`, text)
	if len(names) == 0 {
		t.Errorf("%s names no metric", where)
	}
	for _, name := range names {
		if !strings.Contains(exported, "# TYPE "+name+" ") {
			t.Errorf("%s names %s, which is not exported", where, name)
		}
	}
	for _, label := range matches(`\b((?:alert|kind|direction)="\w+")`, text) {
		if !strings.Contains(exported, label) {
			t.Errorf("%s selects %s, which no series has", where, label)
		}
	}
}

func TestRules(t *testing.T) {
	rules, cases := read(t, rulesFile), read(t, casesFile)
	expectExported(t, rulesFile, rules)
	for _, alert := range matches(`- alert: (\w+)`, rules) {
		if !strings.Contains(cases, alert) || !strings.Contains(read(t, manual), alert) {
			t.Errorf("%s needs both a case and a line in the manual", alert)
		}
	}
	promtool(t, "check", "rules", "--lint-fatal", rulesFile)
	promtool(t, "test", "rules", casesFile)
}

func TestBoard(t *testing.T) {
	var board struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	if err := json.Unmarshal([]byte(read(t, boardFile)), &board); err != nil {
		t.Fatal(err)
	}
	var queries []string
	for _, variable := range board.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, matches(`^label_values\((.+), \w+\)$`, variable.Query)[0])
		}
	}
	for _, panel := range board.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("%s has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	// promtool parses a query only as a rule's.
	rules := "groups:\n- name: board\n  rules:\n"
	for i, query := range queries {
		query = strings.NewReplacer("$job", ".*", "$pool", ".*", "$__rate_interval", "1m").Replace(query)
		expectExported(t, query, query)
		if strings.Contains(query, "$") {
			t.Errorf("%s has a variable that the board does not define", query)
		}
		rules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", i, query)
	}
	promtool(t, "check", "rules", testserver.WriteFile(t, t.TempDir(), "board.yml", rules))
}

func TestTheManualListsEveryMetric(t *testing.T) {
	text := read(t, manual)
	expectExported(t, manual, text)
	for _, name := range matches(`# TYPE (qscaled_\w+)`, scrape(t, withBudget())) {
		if !strings.Contains(text, "`"+name) {
			t.Errorf("%s is missing", name)
		}
	}
}
