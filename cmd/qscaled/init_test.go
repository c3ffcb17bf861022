package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestInitWritesAValidConfigurationForEveryQueue(t *testing.T) {
	for args, texts := range map[string][]string{
		"redis://localhost:6379 nomad:ingest --queue jobs":                           {"[pools.ingest]", `queue = "jobs"`, `job = "ingest"`, "# processing_list", "# timestamp_field", "not its prefetch", "\n# concurrency"},
		"redis://cache supervisor:mail --layout laravel --queue default":             {"[pools.mail]", `type = "command"`, `scale = ["qscaled-supervisor", "scale", "mail"]`, "# prefix ="},
		"redis://cache systemd:mail@.service --layout laravel --queue q --prefix p_": {"[pools.mail]", `read = ["qscaled-systemd", "read", "mail@.service"]`, "\nprefix = \"p_\""},
		"redis://cache command:/opt/a,b/workers.sh --queue q":                        {"[pools.workers]", `read = ["/opt/a,b/workers.sh", "read"]`},
		"amqp://broker nomad:a --queue jobs --concurrency 4":                         {"\nconcurrency = 4\n"},
		"rediss://cache nomad:a/b --queue jobs --layout stream --group g":            {`group = "g"`, `group = "b"`},
		"amqp://broker/shop compose:shop/mail.worker --queue orders":                 {`[pools."mail.worker"]`, `url = "http://broker:15672"`, `vhost = "shop"`},
		"http://broker:15672/#/queues/%2F/big%20orders compose:shop/worker":          {`queue = "big orders"`, `vhost = "/"`, `url = "http://broker:15672/"`},
		"https://sqs.eu-west-1.amazonaws.com/123456789012/documents ecs:main/ingest": {`type = "sqs"`, `cluster = "main"`},
		"http://127.0.0.1:5000/123456789012/documents nomad:a":                       {`endpoint = "http://127.0.0.1:5000"`},
		"nats://bus nomad:a --stream JOBS --group workers":                           {`consumer = "workers"`},
		"kafka://k1:9092,k2:9092/a,b nomad:a --group workers":                        {`brokers = ["k1:9092", "k2:9092"]`, `topics = ["a", "b"]`},
		"postgres://db/app nomad:a --layout good_job --queue *":                      {`layout = "good_job"`, `queue = "*"`},
		"trilogy://db/app nomad:a --layout solid_queue --queue default":              {`type = "mysql"`, `layout = "solid_queue"`},
		"mysql://db/app nomad:a --layout laravel --queue default":                    {`type = "mysql"`, `# retry_after = "90s"`},
		"postgres://db/app nomad:a --layout river --queue default":                   {`layout = "river"`},
		`http://prometheus:9090 nomad:a --queue sum(depth{queue="a"})`:               {`ready = "sum(depth{queue=\"a\"})"`},
		`https://app/stats nomad:a --ready queues."mail.high".size`:                  {`type = "http"`, "\n" + `ready = "queues.\"mail.high\".size"`},
		"--url https://app/queue --target nomad:a --min 0 --max 5 --target-age 2m":   {`type = "http"`, "min = 0", `target_age = "2m"`},
	} {
		written, _ := invocation{}.run(t, "init --config - "+args, 0, texts...)
		invocation{config: written}.run(t, "check --offline", 0)
	}
}

func TestInitSaysWhatIsMissing(t *testing.T) {
	for args, want := range map[string]string{
		"":                                                "--url is required",
		"localhost:6379":                                  "the queue's URL must start with the kind of queue, as in redis://localhost:6379",
		"broker:5672":                                     "as in amqp://broker:5672",
		"app:hunter2@cache:6379":                          "the queue's URL must start with redis:// or",
		"nomad:a redis://cache":                           "the queue comes first",
		"redis://cache ecs:web --queue q":                 "write ecs:CLUSTER/web",
		"redis://cache compose:shop/ --queue q":           "missing the service: write compose:shop/SERVICE",
		"redis://cache worker --queue q":                  "the target must be nomad:JOB",
		"redis://cache supervisor: --queue q":             "supervisor:PROGRAM, systemd:TEMPLATE or command:PATH",
		"redis://cache nomad:a":                           "--queue is required",
		"redis://cache --queue q":                         "--target is required",
		"redis://cache compose:worker --queue q":          "missing the project: write compose:PROJECT/worker",
		"redis://cache nomad:a --queue q --concurrency 0": "--concurrency must be a whole number",
		"redis://cache nomad:a --queue q --min 20":        "pools.a.min: 20 is above max 10",
	} {
		invocation{}.run(t, "init --config - "+args, exitUsage, want)
	}
}

func TestInitGuardsPasswordsAndExistingFiles(t *testing.T) {
	const args = "init redis://:hunter2@cache nomad:a --queue q --config "
	path := filepath.Join(t.TempDir(), "etc", "config.toml")
	for _, c := range []struct {
		rest   string
		status int
	}{{"-", exitUsage}, {path, 0}, {path + " --max 99", exitUsage}, {path + " --max 7 --force", 0}} {
		if stdout, stderr := (invocation{}).run(t, args+c.rest, c.status); strings.Contains(stdout+stderr, "hunter2") {
			t.Errorf("the password was printed: %s%s", stdout, stderr)
		}
	}
	for _, url := range []string{"nats://hunter2@bus --stream s --group g", "https://app/queue?token=hunter2"} {
		if stdout, _ := (invocation{}).run(t, "init --config - --target nomad:a "+url, exitUsage); stdout != "" {
			t.Errorf("a token was printed: %s", stdout)
		}
	}
	text, _ := os.ReadFile(path)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || !strings.Contains(string(text), "max = 7") {
		t.Errorf("file %v, error %v:\n%s", info, err, text)
	}
}

func TestInitTightensAFileThatGainsASecret(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.toml")
	for _, step := range []struct {
		url  string
		want os.FileMode
	}{{"redis://cache", 0o644}, {"redis://:hunter2@cache", 0o600}, {"redis://cache", 0o600}} {
		invocation{}.run(t, "init "+step.url+" nomad:a --queue q --force --config "+path, 0, `min = 1, max = 10 and target_age = "60s"`)
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != step.want {
			t.Errorf("after %s: %v and %v, want mode %v", step.url, info.Mode(), err, step.want)
		}
	}
}
