package sqs

import (
	"regexp"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

func TestQueueURLs(t *testing.T) {
	for raw, want := range map[string]queueURL{
		"https://sqs.eu-west-1.amazonaws.com/123456789012/docs":                 {name: "docs", region: "eu-west-1"},
		"HTTPS://SQS.EU-WEST-1.AMAZONAWS.COM/123456789012/Docs/":                {name: "Docs", region: "eu-west-1"},
		"https://sqs-fips.us-gov-west-1.amazonaws.com/123456789012/a_b-c.fifo":  {name: "a_b-c.fifo", region: "us-gov-west-1"},
		"https://sqs.cn-north-1.amazonaws.com.cn/123456789012/docs":             {name: "docs", region: "cn-north-1"},
		"https://sqs.ap-southeast-2.api.aws/123456789012/docs":                  {name: "docs", region: "ap-southeast-2"},
		"https://eu-west-2.queue.amazonaws.com/123456789012/docs":               {name: "docs", region: "eu-west-2"},
		"https://queue.amazonaws.com/123456789012/docs":                         {name: "docs", region: "us-east-1"},
		"https://vpce-0a-b1.sqs.us-east-2.vpce.amazonaws.com/123456789012/docs": {name: "docs", region: "us-east-2"},
		"http://127.0.0.1:9324/queue/docs":                                      {name: "docs", foreignOrigin: "http://127.0.0.1:9324"},
		"http://sqs.us-west-2.example.test:4566/000000000000/docs":              {name: "docs", region: "us-west-2", foreignOrigin: "http://sqs.us-west-2.example.test:4566"},
	} {
		got, err := parseQueueURL(" " + raw + "\r\n")
		want.account = regexp.MustCompile(`\d{12}`).FindString(raw)
		if want.url = got.url; err != nil || got != want || !strings.HasSuffix(got.url, "/"+want.name) {
			t.Errorf("%q: got %+v and %v, want %+v", raw, got, err, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for want, cfg := range map[string]Config{
		"url: is required":                       {},
		"url: is an ARN":                         {URL: "arn:aws:sqs:eu-west-1:123456789012:docs"},
		"url: must start with https://":          {URL: "documents"},
		"url: must end in /ACCOUNT/QUEUE":        {URL: "https://sqs.eu-west-1.amazonaws.com/documents"},
		"aws sqs get-queue-url":                  {URL: "https://eu-west-1.console.aws.amazon.com/sqs/v3/home?region=eu-west-1#/queues"},
		"url: must hold no credentials":          {URL: "https://key:hunter2@sqs.eu-west-1.amazonaws.com/123456789012/docs"},
		"region: is us-east-1, but the url":      {URL: exampleURL, Region: "us-east-1"},
		"endpoint: must start with":              {URL: exampleURL, Endpoint: "localhost:4566"},
		"message_groups: must be 1 or more":      {URL: exampleURL + ".fifo", MessageGroups: -1},
		"message_groups: applies only to a FIFO": {URL: exampleURL, MessageGroups: 4},
		"tls.key_file: is required":              {URL: exampleURL, TLS: connect.TLS{CertFile: "cert.pem"}},
	} {
		err := cfg.Validate()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v, want only %q", cfg, err, want)
		}
	}
	if err := (Config{URL: exampleURL + ".fifo", Region: "eu-west-1", MessageGroups: 4}).Validate(); err != nil {
		t.Error(err)
	}
}
