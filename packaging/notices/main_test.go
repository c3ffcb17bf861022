package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// program links the modules "used" and "twin", "mac" only on macOS, and "tested" only in its tests.
var program = map[string]string{
	"go.mod": "module app\ngo 1.26\n" +
		"require (\nx.test/used v1.2.3\nx.test/twin v1.0.0\nx.test/mac v1.0.0\nx.test/tested v1.0.0\n)\n" +
		"replace (\nx.test/used => ./used\nx.test/twin => ./twin\nx.test/mac => ./mac\nx.test/tested => ./tested\n)\n",
	"main.go": "package main\nimport (_ \"embed\"; _ \"x.test/used/copied/inner\"; _ \"x.test/twin\")\n" +
		"//go:embed assets/chart/chart.js\nvar chart string\nfunc main() {}\n",
	"main_darwin.go":        "package main\nimport _ \"x.test/mac\"\n",
	"main_test.go":          "package main\nimport _ \"x.test/tested\"\n",
	"assets/chart/chart.js": "",
	"assets/chart/LICENSE":  "terms of the chart",

	"used/go.mod":                "module x.test/used\n",
	"used/LICENSE.txt":           "common terms",
	"used/NOTICE":                "a required notice",
	"used/license.go":            "package used // source code",
	"used/copied/COPYING":        "terms of the copy",
	"used/copied/inner/inner.go": "package inner",
	"used/examples/LICENSE":      "terms of the examples",

	"twin/go.mod": "module x.test/twin\n", "twin/twin.go": "package twin", "twin/LICENCE": "common terms\n",
	"mac/go.mod": "module x.test/mac\n", "mac/mac.go": "package mac", "mac/LICENSE": "terms for macOS",
	"tested/go.mod": "module x.test/tested\n", "tested/tested.go": "package tested",
}

// build writes the program into a new working directory, and builds it as "app".
func build(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, text := range program {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("GOOS", "linux")
	t.Setenv("CGO_ENABLED", "0")
	if output, err := exec.Command("go", "build", "-o", "app").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func TestNoticesCoverWhatIsLinkedAndNothingElse(t *testing.T) {
	build(t)
	// The binary's platform counts, and not that of the machine that gathers.
	t.Setenv("GOOS", "darwin")
	if err := run("app", "notices"); err != nil {
		t.Fatal(err)
	}
	written, err := os.ReadFile("notices")
	if err != nil {
		t.Fatal(err)
	}
	for phrase, want := range map[string]int{
		"x.test/twin@v1.0.0: LICENCE\nx.test/used@v1.2.3: LICENSE.txt\n": 1,
		"common terms": 1, "a required notice": 1, "terms of the copy": 1, "terms of the chart": 1, "The Go Authors.": 1,
		// The MPL, which some of the real modules have, requires this.
		"To get its source, run:\n\n    go mod download -json NAME@VERSION": 1,
		"source code\n": 0, "terms of the examples": 0, "terms for macOS": 0, "x.test/tested": 0,
	} {
		if got := strings.Count(string(written), phrase); got != want {
			t.Errorf("%q appears %d times, want %d", phrase, got, want)
		}
	}
}

func TestAModuleWithNoLicenceFailsTheBuild(t *testing.T) {
	build(t)
	// Its notice, and the licence of what it has copied, are not its own licence.
	if err := os.Remove("used/LICENSE.txt"); err != nil {
		t.Fatal(err)
	}
	if err := run("app", "notices"); err == nil || !strings.Contains(err.Error(), "x.test/used@v1.2.3 has no licence file") {
		t.Errorf("got %v, want the module named", err)
	}
	if _, err := os.Stat("notices"); err == nil {
		t.Error("an incomplete file was written")
	}
}
