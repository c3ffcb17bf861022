package redis

import (
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
)

func TestValidateNamesEveryMistake(t *testing.T) {
	const url = "redis://host"
	for name, test := range map[string]struct {
		cfg  Config
		keys []string
	}{
		"the least":            {Config{URL: url, Queue: "q"}, nil},
		"a URL in a file":      {Config{URLFile: "/absent", Queue: "q"}, nil},
		"nothing":              {Config{}, []string{"url", "queue"}},
		"an unknown layout":    {Config{URL: url, Queue: "q", Layout: "sidekick", Prefix: "p"}, []string{"layout"}},
		"a stream, no group":   {Config{URL: url, Queue: "q", Layout: "stream"}, []string{"group"}},
		"keys not of a list":   {Config{URL: url, Queue: "q", Group: "g", Prefix: "p", PrioritySeparator: ":"}, []string{"group", "prefix", "priority_separator"}},
		"keys only of a list":  {Config{URL: url, Queue: "q", Layout: "rq", ProcessingList: "p", TimestampField: "t"}, []string{"processing_list", "timestamp_field"}},
		"keys only of Celery":  {Config{URL: url, Queue: "q", Layout: "rq", Workers: "*", AcksLate: true, AbandonedAfter: 1}, []string{"workers", "acks_late", "abandoned_after"}},
		"a broken pattern":     {Config{URL: url, Queue: "q", Layout: "celery", Workers: "celery@["}, []string{"workers"}},
		"a host for a node":    {Config{URL: url, Queue: "q", Layout: "celery", Workers: "mail-1"}, []string{"workers"}},
		"nothing to abandon":   {Config{URL: url, Queue: "q", AbandonedAfter: 1}, []string{"processing_list"}},
		"one list twice":       {Config{URL: url, Queue: "q", ProcessingList: "q"}, []string{"processing_list"}},
		"secrets twice":        {Config{URL: url, URLFile: "f", Password: "hunter2", PasswordFile: "f", Queue: "q"}, []string{"url_file", "password_file"}},
		"TLS half set":         {Config{URL: url, Queue: "q", TLS: connect.TLS{CertFile: "c"}}, []string{"tls.key_file", "url"}},
		"cluster and sentinel": {Config{URL: url, Queue: "q", Cluster: true, SentinelMaster: "m"}, []string{"cluster"}},
		"a cluster's database": {Config{URL: url + "/1", Queue: "q", Cluster: true}, []string{"url"}},
		"no master":            {Config{URL: url, Queue: "q", SentinelPassword: "hunter2"}, []string{"sentinel_master"}},
		"stray addresses":      {Config{URL: url, Queue: "q", Addresses: []string{"a:1", "b", "redis://:hunter2@c:1"}}, []string{"addresses", "addresses[1]", "addresses[2]"}},
	} {
		t.Run(name, func(t *testing.T) {
			err := test.cfg.Validate()
			sourcetest.ExpectProblems(t, err, test.keys...)
			if err != nil && strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the password is in %q", err)
			}
		})
	}
}

func TestURLs(t *testing.T) {
	for url, want := range map[string]endpoint{
		"redis://host":                             {network: "tcp", address: "host:6379"},
		"REDISS://host:1/2/":                       {network: "tcp", address: "host:1", database: 2, useTLS: true},
		"redis://u:p%2F%40@[::1]?db=3":             {network: "tcp", address: "[::1]:6379", database: 3, username: "u", password: "p/@"},
		"redis://:p@host/":                         {network: "tcp", address: "host:6379", password: "p"},
		"redis://p@host":                           {network: "tcp", address: "host:6379", password: "p"},
		"redis+socket:///run/redis?virtual_host=1": {network: "unix", address: "/run/redis", database: 1},
		"valkeys://host":                           {network: "tcp", address: "host:6379", useTLS: true},
		"rediss://host/0?ssl_cert_reqs=CERT_REQUIRED&socket_timeout=5": {network: "tcp", address: "host:6379", useTLS: true},
		"unix:///run/redis?db=1": {network: "unix", address: "/run/redis", database: 1},
	} {
		if got, err := (Config{}).endpoint(credentials{url: url}); err != nil || got != want {
			t.Errorf("%q: got %+v, %v, want %+v", url, got, err, want)
		}
	}
	for _, url := range []string{
		"host:6379", "http://:hunter2@host", "redis://:hunter2@host/jobs", "redis://:hunter2@host/-1", "redis://a,b:6379",
		"redis://u:1/hunter2@host", "redis://u:1#hunter2@host", "redis://u:1?hunter2@host", "redis://host?password=hunter2",
	} {
		if _, err := (Config{}).endpoint(credentials{url: url}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want an error without the password", url, err)
		}
	}
}

func TestOtherClientsURLsNameTheKeyToUse(t *testing.T) {
	for url, want := range map[string]string{
		"sentinel://:hunter2@a:26379;sentinel://:hunter2@b:26379": "set sentinel_master",
		"redis+sentinel://:hunter2@a:26379,b:26379/main":          "set sentinel_master",
		"redis+cluster://:hunter2@a":                              "cluster = true",
		"redis://:hunter2@a;redis://:hunter2@b":                   "addresses",
		"rediss://:hunter2@a/0?ssl_cert_reqs=CERT_NONE":           "tls.insecure_skip_verify = true",
		"rediss://a?ssl_cert_reqs=required&ssl_ca_certs=/ca.pem":  "tls.ca_file",
		"redis://a?ssl=true":                                      "rediss://",
		"redis://a?password=hunter2@":                             "set password",
		"redis://u:12#hunter2@a":                                  "#",
		"redis://:hunter2#x@a":                                    "#",
		"redis://hunter2#@a":                                      "#",
		"redis://u:12?timeout=hunter2@a":                          "?",
	} {
		err := Config{URL: url, Queue: "q"}.Validate()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q and no password", url, err, want)
		}
	}
}
