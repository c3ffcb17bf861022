package main

import (
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/pool"
)

func TestRowsLabelWhatTheyOpenAndGiveHints(t *testing.T) {
	c, err := config.Load(config.Options{Catalog: adapters.catalog, Text: []byte(`
[pools.a]
min = 0
max = 1
target_age = "1m"
target = {type = "nomad", address = "http://127.0.0.1:1", namespace = "shop", job = "mail", group = "send"}
source = [
  {type = "http", url = "http://127.0.0.1:1/depth?token=hunter2"},
  {type = "redis", url = "redis://:hunter2@127.0.0.1:1", queue = "jobs"},
  {type = "redis", url = "redis://127.0.0.1:1", layout = "sidekiq", queue = "low"},
]`)})
	if err != nil {
		t.Fatal(err)
	}
	opened, err := adapters.openPool(c.Pools[0])
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	if opened.TargetLabel != "nomad shop/mail/send" {
		t.Errorf("the target is labelled %q", opened.TargetLabel)
	}
	for i, want := range []string{"http", "redis jobs", "redis sidekiq/low"} {
		if got := opened.Sources[i].Label; got != want {
			t.Errorf("source %d is labelled %q, want %q", i, got, want)
		}
		if strings.Contains(opened.Sources[i].Hints.InFlight, "processing_list") != (want == "redis jobs") {
			t.Errorf("%s has the hints %+v", want, opened.Sources[i].Hints)
		}
	}
}

func TestRowsGiveTheirTargetsTraits(t *testing.T) {
	const probe = ", busy_probe.port = '8080'"
	for target, want := range map[string]pool.TargetTraits{
		"type = 'nomad', address = 'http://127.0.0.1:1', job = 'mail'":                                                      {},
		"type = 'nomad', address = 'http://127.0.0.1:1', job = 'mail'" + probe:                                              {Probes: true},
		"type = 'compose', host = 'tcp://127.0.0.1:1', project = 'shop', service = 'mail'" + probe:                          {Probes: true, CountsLive: true},
		"type = 'ecs', endpoint = 'http://127.0.0.1:1', region = 'eu-west-1', service = 'mail', cloudwatch = false" + probe: {Probes: true},
		"type = 'command', read = ['true'], scale = ['true']":                                                               {CountsLive: true, AdvisesFromRead: true},
	} {
		const rest = "[pools.a]\nmin = 0\nmax = 1\ntarget_age = '1m'\nsource = {type = 'http', url = 'http://127.0.0.1:1'}\n"
		c, err := config.Load(config.Options{Catalog: adapters.catalog, Text: []byte(rest + "target = {" + target + "}")})
		if err != nil {
			t.Fatal(err)
		}
		opened, err := adapters.openPool(c.Pools[0])
		if err != nil || opened.TargetTraits != want {
			t.Errorf("%s: got %+v and %v, want %+v", target, opened.TargetTraits, err, want)
		}
		_ = opened.Close()
	}
}
