package config_test

import (
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

const mailPool = "defaults.labels.team = 'mail'\n" + sample

func TestMistakesInRoutesAndTokens(t *testing.T) {
	for text, want := range map[string]string{
		`notify = [{type = "sqs", alerts = ["blnd"]}]`:                         `notify[0].alerts[0]: "blnd" is not one of blind, config (did you mean "blind"?)`,
		`notify = [{type = "sqs", alerts = []}]`:                               "notify[0].alerts: must name at least one",
		`notify = [{type = "sqs", match = "team=mail"}]`:                       "notify[0].match: must be a table",
		`notify = [{type = "sqs", match.pool = "ingest"}]`:                     "notify[0].match.pool: alerts or metrics already",
		`tokens = [{token = "s3cret"}]`:                                        "tokens[0].name: is required",
		`tokens = [{name = "a"}]`:                                              "tokens[0].token: set this or token_file",
		`tokens = [{name = "a", token = " "}]`:                                 "tokens[0].token: set this or token_file",
		`tokens = [{name = "a", token = "s3cret", token_file = "f"}]`:          "not both",
		`tokens = [{name = "root (10.0.0.1)", token = "s3cret"}]`:              "tokens[0].name: must start with a letter",
		`tokens = [{name = "qscaled", token = "s3cret"}]`:                      "the daemon itself",
		`tokens = [{name = "a", token = "s3cret", match.team = "${NONE:-}"}]`:  "tokens[0].match.team: a label's value must not be empty",
		`tokens = [{name = "a", token = "s3cret", mach.team = "mail"}]`:        "did you mean match?",
		`tokens = [{name = "a", token = "s3cret"}, {name = "a", token = "b"}]`: "tokens[1].name: \"a\" is the name of an earlier token",
		"token = 's3cret'\n" + `tokens = [{name = "a", token = "s3cret"}]`:     "tokens[0].token: is the same as another",
	} {
		_, err := load(text + "\n" + mailPool)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestWarningsOfRoutesAndTokens(t *testing.T) {
	file := testserver.WriteFile(t, t.TempDir(), "token", "s3cret\n")
	for text, want := range map[string]string{
		`notify = [{type = "sqs", match.team = "mail", alerts = ["config", "blind"]}]`: "",
		`notify = [{type = "sqs"}, {type = "sqs", match.team = "mial"}]`:               "the match of notify[1] chooses no pool: none has the label team=mial; the nearest is team=mail",
		`notify = [{type = "sqs", match.team = "mail"}]`:                               "no notifier hears of the daemon's own alerts",
		`notify = [{type = "sqs", match.team = "ops"}]`:                                "no notifier hears of 1 pool (ingest)",
		`tokens = [{name = "a", token = "s3cret", match.team = "ops"}]`:                "the match of the token a chooses no pool",
		`tokens = [{name = "a", token_file = "/no/such/file"}]`:                        "1 token cannot be used (a): token_file cannot be read",
		"token = 's3cret'\ntokens = [{name = 'a', token_file = '" + file + "'}]":       "the token a has the same value as the daemon's own",
		"listen = ':1'\ntokens = [{name = 'a', token = 's3cret'}]":                     "the token a has fewer than 16 characters",
	} {
		got := strings.Join(mustLoad(t, text+"\n"+mailPool).Warnings(), "\n")
		if !strings.Contains(got, want) || (want == "") != (got == "") || strings.Contains(got, "s3cret") {
			t.Errorf("%s: %s", text, got)
		}
	}
}
