package main

import (
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/config"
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
