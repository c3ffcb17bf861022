package http

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/scaler"
)

const foreignReply = "\ufeff" + ` {
	"stats": {"queues": {"mail": {"size": 1, "oldest": null}, "mail.high": {"size": "2"}, "0": {"size": 3}, "big orders": {"size": 4}}},
	"workload": [{"name": "sms", "id": 7, "length": 5}, {"name": "app.mail", "length": 6, "on": "a"}, {"name": "x", "on": "a"}, 8, null],
	"none": [], "nothing": {}, "token": "hunter2", "minus": -1, "ready": true, "paused": true, "delayed": {"size": 9}, "inFlight": 1
}` + "\r\n"

func TestPathsFindTheFigure(t *testing.T) {
	for path, want := range map[string]int64{
		`stats.queues.mail.size`: 1, ` .stats.queues.mail.size `: 1,
		`stats.queues."mail.high".size`: 2, `stats.queues.'mail.high'.size`: 2, `stats.queues["mail.high"].size`: 2,
		`stats.queues.0.size`: 3, `stats.queues.big orders.size`: 4,
		`workload[0].length`: 5, `workload.0.length`: 5, `workload[id=7].length`: 5,
		`workload[name=app.mail].length`: 6, `workload[name="app.mail"].length`: 6, `workload[3]`: 8,
	} {
		t.Run(path, func(t *testing.T) {
			// The reply's own "paused", "delayed" and "inFlight" mean nothing to qscaled.
			source := answeringTo(t, Config{Ready: path}, foreignReply)
			sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: want}})
			sourcetest.ExpectAdvice(t, source)
		})
	}
	for path, body := range map[string]string{".": "12\n", "[0].n": `[{"n": 12}]`, "0.n": `[{"n": 1.2e1}]`, "[q=a].n": `[{"q": "a", "n": 11.5}]`} {
		sourcetest.Expect(t, answeringTo(t, Config{Ready: path}, body), sourcetest.Case{Want: scaler.Queue{Ready: 12}})
	}
}

func TestAMissingFieldIsAnErrorThatSaysWhatWasThere(t *testing.T) {
	for path, want := range map[string]string{
		`stats.queues.mial.size`:      `stats.queues has no "mial": it is an object with mail, 0, big orders and "mail.high"`,
		`stats.queues.mail.high.size`: `stats.queues.mail has no "high": it is an object with size and oldest`,
		`Stats.queues`:                `the reply has no "Stats": it is an object with stats, delayed,`,
		`stats.queues.mail`:           `its value is an object with oldest and size, and not a number`,
		`nothing.size`:                `it is an empty object`,
		`workload`:                    `its value is an array, and not a number`,
		`workload.length`:             `it is an array of 5 items, so choose one`,
		`workload[5]`:                 `workload has no item 5: it has 5 items`,
		`workload[-1]`:                `so choose one`,
		`workload[name=mail].length`:  `no item whose name is "mail": it has 5 items, and the first is an object with id, length and name`,
		`workload[on=a].length`:       `has 2 items whose on is "a"`,
		`none[name=mail].length`:      `it is empty`,
		`stats[name=mail]`:            `stats is an object with queues, and not an array`,
		`token`:                       `its value is a string, and not a number`,
		`token.size`:                  `token is a string, so it has no "size"`,
		`ready`:                       `its value is true or false`,
		`minus`:                       `is -1`,
	} {
		for key, cfg := range map[string]Config{
			"ready": {Ready: path}, "in_flight": {Ready: "workload[3]", InFlight: path}, "oldest_age_seconds": {Ready: "workload[3]", OldestAgeSeconds: path},
		} {
			_, err := answeringTo(t, cfg, foreignReply).Read(t.Context())
			if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, key+" = ") || strings.Contains(text, "hunter2") {
				t.Errorf("%s = %s: got %v, want %s", key, path, err, want)
			}
		}
	}
	for _, body := range []string{"", "<html>", `{"n": 1} {"n": 2}`} {
		sourcetest.ExpectError(t, answeringTo(t, Config{Ready: "n"}, body), "the reply is not JSON")
	}
}

func TestAnErrorListsAFewKeysAndTheNearestFirst(t *testing.T) {
	body := `{"` + strings.Repeat("a", 1000) + `": 1`
	for i := range 100 {
		body += fmt.Sprintf(`, "k%02d": 1`, i)
	}
	sourcetest.ExpectError(t, answeringTo(t, Config{Ready: "watiing"}, body+`, "waiting": 1}`), "with waiting, k00,", "k10 and 90 other keys")
}

func TestNullIsUnknownAndNeverZero(t *testing.T) {
	for _, path := range []string{"stats.queues.mail.oldest", "stats.queues.mail.oldest.age", "workload[4]"} {
		sourcetest.ExpectError(t, answeringTo(t, Config{Ready: path}, foreignReply), "is null")
		source := answeringTo(t, Config{Ready: "workload[3]", InFlight: path, OldestAgeSeconds: path}, foreignReply)
		sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 8}})
	}
}

func TestWithNoPathForReadyTheOthersAddToTheQueueObject(t *testing.T) {
	source := answeringTo(t, Config{InFlight: "in_flight.total"}, `{"ready": 1, "delayed": 2, "in_flight": {"total": 3}}`)
	sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 1, Delayed: new(int64(2)), InFlight: new(int64(3))}})
}

func TestBadPathsAreRefusedAtStartup(t *testing.T) {
	for _, path := range []string{" ", "a..b", "a.", "a[", "a[]", "a[0]b", `a."b`, "a[name=]", "a[name==b]", "a[name = b]", "a. b"} {
		sourcetest.ExpectProblems(t, Config{URL: "http://app", Ready: path, InFlight: path, OldestAgeSeconds: path}.Validate(), "ready", "in_flight", "oldest_age_seconds")
	}
}
