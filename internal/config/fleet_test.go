package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qscaled/qscaled/internal/config"
)

const mainFile = `include = ["*.toml"]
connections.c = {type = "sqs", url = "${URL:-a}", brokers = ["z"]}
defaults = {min = 4, max = 9, target_age = "1m", source.connection = "c", target.type = "sqs"}
`

func loadFiles(t *testing.T, files map[string]string, environ ...string) (*config.Config, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.WriteFile(filepath.Clean(name+".toml"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return config.Load(config.Options{Path: "main.toml", Environ: environ, Catalog: catalog})
}

func TestInheritedSettingsEqualWrittenOnes(t *testing.T) {
	own, _, _ := strings.Cut(strings.Replace(sample, "min = 4\nmax = 30", `target_age = "off"`, 1), "[pools.ingest.source]")
	c, err := loadFiles(t, map[string]string{"main": mainFile, "a": "defaults.max = 30\n" + own, "b": "[pools.other]"}, "QSCALED_POOLS__INGEST__SOURCE__BROKERS=x,y")
	if err != nil || len(c.Pools) != 2 {
		t.Fatal(err, c)
	}
	want := sampleConfig.Pools[0]
	want.File = "a.toml"
	if diff := cmp.Diff(want, c.Pools[0]); diff != "" || c.Pools[1].Max != 9 {
		t.Error(diff, c.Pools[1])
	}
}

func TestSharedMistakeIsReportedOnce(t *testing.T) {
	for old, wrong := range map[string]string{"9": `"x"`, "target_age": "target_ag", "url": "urll", `= "c"`: `= "d"`, "4": "-1",
		"min = 4": "min = 4, label.team = 1", "brokers": "tsl.ca_file"} {
		_, err := loadFiles(t, map[string]string{"main": strings.Replace(mainFile, old, wrong, 1) + "[pools.a]\nbacklog_per_worker=1\n[pools.b]\nbacklog_per_worker=1"})
		if err == nil || strings.Contains(err.Error(), "\n") || !strings.Contains(err.Error(), "defaults.") && !strings.Contains(err.Error(), "connections.") {
			t.Errorf("%s: %v", wrong, err)
		}
	}
}

func TestIncludedFileFailsAlone(t *testing.T) {
	old, err := loadFiles(t, map[string]string{"main": mainFile, "a": "[pools.a]", "b": "[pools.b]"})
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{"": "is empty", "[pools.b": "b.toml: line 1", "pools.b.mx = 1": "did you mean max?", "[pools.a]": "also defined in a.toml", "listen = 1": "holds only pools"} {
		c, err := loadFiles(t, map[string]string{"main": mainFile, "a": "pools.a.max = 7", "b": text})
		if err != nil || len(c.Pools) != 1 || !strings.Contains(fmt.Sprint(c.IncludeErr()), want) {
			t.Fatalf("%s: %v, %+v", text, err, c)
		}
		if c, err = c.Keeping(old); err != nil || c.Pools[0].Max != 7 || !cmp.Equal(c.Pools[1], old.Pools[1]) {
			t.Errorf("%s: %v, %+v", text, err, c)
		}
	}
}

func TestPatternThatMatchesNoFile(t *testing.T) {
	main := strings.Replace(mainFile, "*.toml", "*.tml", 1)
	if _, err := loadFiles(t, map[string]string{"main": main}); err == nil || !strings.Contains(err.Error(), `no file matches "*.tml"`) {
		t.Errorf("with no pools: %v", err)
	}
	c, err := loadFiles(t, map[string]string{"main": main + "[pools.a]"})
	if err != nil || !strings.Contains(fmt.Sprint(c.Warnings()), `no file matches "*.tml"`) {
		t.Errorf("with a pool: %v, %+v", err, c)
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, pools := range []int{4000, 40000} {
		text, environ := []byte("[defaults]\nmin=0\ntarget_age='1m'\nsource.type='sqs'\ntarget.type='sqs'\n"), []string{}
		for i := range pools {
			text = fmt.Appendf(text, "[pools.p-%d]\nmax=5\nsource.url='q'\n", i)
			environ = append(environ, fmt.Sprintf("QSCALED_POOLS__P_%d__MAX=9", i))
		}
		b.Run(fmt.Sprint(pools), func(b *testing.B) {
			for b.Loop() {
				if _, err := config.Load(config.Options{Text: text, Environ: environ, Catalog: catalog}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
