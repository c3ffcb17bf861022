package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/scaler"
)

type end struct {
	URL     string   `koanf:"url"`
	Brokers []string `koanf:"brokers"`
}

func (end) Validate() error { return nil }

var kinds = config.Kinds{"sqs": func() config.Settings { return new(end) }}

var catalog = config.Catalog{Sources: kinds, Targets: kinds, Notifiers: kinds, Leases: kinds, Alerts: []string{"blind", "config"}}

func load(text string, environ ...string) (*config.Config, error) {
	return config.Load(config.Options{Text: []byte(text), Environ: append(environ, "HOME=/home/app"), Catalog: catalog})
}

func mustLoad(t *testing.T, text string, environ ...string) *config.Config {
	t.Helper()
	c, err := load(text, environ...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

const sample = `[pools.ingest]
min = 4
max = 30
backlog_per_worker = 30
cpu_percent = 70
tolerance = 0.07
scale_down_window = "5m"
max_up_per_minute = "50%"
dry_run = true

[pools.ingest.source]
type = "sqs"
url = "a"
brokers = ["x", "y"]

[pools.ingest.target]
type = "sqs"
`

var sampleConfig = &config.Config{
	Daemon: config.Daemon{
		Listen: "127.0.0.1:9712", StateDir: "/home/app/.local/state/qscaled", StateDirIsDefault: true,
		Interval: 2 * time.Second, LogLevel: "info", LogFormat: "text", JournalMiB: 64, HistoryDays: 35,
	},
	Pools: []config.Pool{{
		Name: "ingest",
		Policy: scaler.Policy{
			Min: 4, Max: 30, BacklogPerWorker: 30, CPUPercent: 70, Tolerance: new(0.07),
			ScaleDownWindow: new(5 * time.Minute), MaxUpPerMinute: scaler.Rate{Percent: 50},
		},
		Interval: 2 * time.Second, TargetInterval: 6 * time.Second, Timeout: 4 * time.Second, AlertAge: 15 * time.Minute, DryRun: true,
		Sources: []config.Adapter{{Type: "sqs", Settings: &end{URL: "a", Brokers: []string{"x", "y"}}}},
		Target:  config.Adapter{Type: "sqs", Settings: &end{}},
	}},
}

func TestReadsTheSameHoweverItWasSavedOrTyped(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	with := func(oldAndNew ...string) string { return strings.NewReplacer(oldAndNew...).Replace(sample) }
	for name, text := range map[string]string{
		"plain":            sample,
		"byte-order mark":  "\ufeff" + sample,
		"UTF-16":           utf16,
		"CRLF":             with("\n", "\r\n"),
		"CR":               with("\n", "\r"),
		"no final newline": strings.TrimSpace(sample),
		"keyword case":     with(`"sqs"`, `" SQS"`),
		"quoted values":    with("= 30", `= "30"`, "true", `"Yes"`, `["x", "y"]`, `"x, y"`),
		"percent signs":    with("= 70", `= "70 %"`, "0.07", `"7%"`),
		"whole floats":     with("= 30", "= 30.0"),
		"spoken duration":  with(`"5m"`, `"5 min"`),
		"list of one":      with("[pools.ingest.source]", "[[pools.ingest.source]]"),
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "qscaled.toml")
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			got, err := config.Load(config.Options{Path: path, Environ: []string{"HOME=/home/app"}, Catalog: catalog})
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(sampleConfig, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestEnvironmentAloneIsAWholeConfiguration(t *testing.T) {
	environ := []string{"QSCALED_SERVICE_HOST=set by a platform"}
	for entry := range strings.FieldsSeq(`MIN=4 MAX=30 BACKLOG_PER_WORKER=30 CPU_PERCENT=70 TOLERANCE=0.07 SCALE_DOWN_WINDOW=5m
		MAX_UP_PER_MINUTE=50% DRY_RUN=true SOURCE__0__TYPE=sqs SOURCE__0__URL=a SOURCE__0__BROKERS__0=x SOURCE__0__BROKERS__1=y TARGET__TYPE=sqs`) {
		environ = append(environ, "QSCALED_POOLS__INGEST__"+entry)
	}
	if diff := cmp.Diff(sampleConfig, mustLoad(t, "", environ...)); diff != "" {
		t.Error(diff)
	}
}

func TestEnvironmentOverridesTheFile(t *testing.T) {
	c := mustLoad(t, sample+"[[notify]]\ntype = \"sqs\"\nurl = \"old\"",
		"QSCALED_POOLS__INGEST__MAX=40", "QSCALED_POOLS__INGEST__SOURCE__0__URL=pa${ss}", "QSCALED_INTERVAL=10s", "STATE_DIRECTORY=/a:/b",
		"QSCALED_NOTIFY__0__URL=new", "QSCALED_NOTIFY__1__TYPE=sqs", "QSCALED_LEASE__TYPE=sqs", "QSCALED_LEASE__TTL=30s")
	pool := c.Pools[0]
	if pool.Max != 40 || pool.Interval != 10*time.Second || c.StateDir != "/a" || c.Lease.TTL != 30*time.Second || len(c.Notify) != 2 ||
		!cmp.Equal(pool.Sources[0].Settings, &end{"pa${ss}", []string{"x", "y"}}) || !cmp.Equal(c.Notify[0].Settings, &end{URL: "new"}) {
		t.Errorf("got %+v", c)
	}
	for variable, want := range map[string]string{
		"QSCALED_POOLS__INGEST__MAXX=1": "pools.ingest.maxx: unknown key; did you mean max?",
		"QSCALED_NOTIFY__3__URL=x":      "QSCALED_NOTIFY__3__URL: skips an index",
		"QSCALED_DRY_RUN=true":          "write QSCALED_POOLS__NAME__DRY_RUN",
		"QSCALED_POOLS_INGEST_MAX=2":    "needs two underscores",
		"QSCALED_POOL__INGEST__MAX=1":   "did you mean pools?",
	} {
		if _, err := load(sample, variable); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", variable, err)
		}
	}
}

func TestPoolNames(t *testing.T) {
	for written, c := range map[string][2]string{
		`"eu.Mail-out"`: {"eu.Mail-out", "EU_MAIL_OUT"},
		"eu.mail-out":   {"eu.mail-out", "EU.MAIL-OUT"},
		"42":            {"42", "42"},
	} {
		pools := mustLoad(t, strings.ReplaceAll(sample, "ingest", written), "QSCALED_POOLS__"+c[1]+"__MAX=40").Pools
		if len(pools) != 1 || pools[0].Name != c[0] || pools[0].Max != 40 {
			t.Errorf("%s: %+v", written, pools)
		}
	}
	twins := strings.ReplaceAll(sample, "ingest", "a-b") + strings.ReplaceAll(sample, "ingest", `"a.b"`)
	if _, err := load(twins, "QSCALED_POOLS__A_B__MAX=40"); err == nil || !strings.Contains(err.Error(), "a-b, a.b") {
		t.Errorf("an ambiguous variable: %v", err)
	}
}

func TestVariablesExpandInStrings(t *testing.T) {
	text := strings.NewReplacer(`"a"`, `"${USER}:$${kept}:$5${EMPTY}"`, "max = 30", `max = "${MAX}"`).Replace(sample)
	pool := mustLoad(t, text, "USER=${app}", "EMPTY=", "MAX=9").Pools[0]
	if want := (&end{"${app}:${kept}:$5", []string{"x", "y"}}); pool.Max != 9 || !cmp.Equal(pool.Sources[0].Settings, want) {
		t.Errorf("max %d, source %+v", pool.Max, pool.Sources[0].Settings)
	}
	if _, err := load(strings.Replace(sample, `"a"`, `"${USER"`, 1), "USER=app"); err == nil || !strings.Contains(err.Error(), "source.url: has a ${ with no closing") {
		t.Errorf("an unclosed reference: %v", err)
	}
}

func TestAlertAgeDefaultsToTwiceTheTarget(t *testing.T) {
	if got := mustLoad(t, sample, "QSCALED_POOLS__INGEST__TARGET_AGE=45s").Pools[0].AlertAge; got != 90*time.Second {
		t.Errorf("alert_age is %s", got)
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "250ms": 250 * time.Millisecond, "1.5 Seconds": 1500 * time.Millisecond, "5\u00a0mins": 5 * time.Minute,
		"1h 30m": 90 * time.Minute, "2 hrs": 2 * time.Hour, "1d": 24 * time.Hour,
	} {
		if got, err := config.ParseDuration(text); got != want || err != nil {
			t.Errorf("%q is %s, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "300", "5 months", "1h30", "1,5h", "-5m", "99999999999999h", "m"} {
		if got, err := config.ParseDuration(text); err == nil {
			t.Errorf("%q is taken as %s", text, got)
		}
	}
}

func FuzzLoadGivesAnErrorOrUsablePools(f *testing.F) {
	f.Add(sample, "QSCALED_POOLS__INGEST__SCHEDULE__0__CRON=* * * * 7")
	f.Fuzz(func(t *testing.T, text, variable string) {
		c, err := load(text, variable)
		if err != nil {
			return
		}
		for _, pool := range c.Pools {
			if _, err := scaler.New(pool.Policy); err != nil || pool.Interval <= 0 || pool.Timeout <= 0 || len(pool.Sources) == 0 {
				t.Errorf("accepted %+v: %v", pool, err)
			}
		}
	})
}

func TestFingerprints(t *testing.T) {
	text := strings.Replace(sample, `"a"`, `"redis://app:old@host/0"`, 1)
	adapters, policy := mustLoad(t, text).Pools[0].Fingerprints()
	for variable, want := range map[string][2]bool{
		"SOURCE__URL=redis://app:rotated@host/0": {true, true},
		"ALERT_AGE=1m":                           {true, true},
		"SOURCE__URL=redis://app:old@host/1":     {false, true},
		"SCALE_DOWN_WINDOW=0s":                   {true, false},
		"MAX_UP_PER_MINUTE=50":                   {true, false},
	} {
		otherAdapters, otherPolicy := mustLoad(t, text, "QSCALED_POOLS__INGEST__"+variable).Pools[0].Fingerprints()
		if got := [2]bool{otherAdapters == adapters, otherPolicy == policy}; got != want {
			t.Errorf("%s: same adapters and policy: %v, want %v", variable, got, want)
		}
	}
}

func TestWorkerCost(t *testing.T) {
	if got := mustLoad(t, sample, "QSCALED_POOLS__INGEST__WORKER_COST=0.05").Pools[0].WorkerCost; got != 0.05 {
		t.Errorf("worker_cost is %g", got)
	}
	if _, err := load(sample, "QSCALED_POOLS__INGEST__WORKER_COST=-1"); err == nil || !strings.Contains(err.Error(), "the price of one worker") {
		t.Errorf("a negative price gives %v", err)
	}
}
