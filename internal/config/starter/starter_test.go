package starter_test

import (
	"io"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/config/starter"
)

func TestAsksForWhatIsMissingAndAgainAfterAMistake(t *testing.T) {
	replies := []string{"localhost", "bus://localhost", "", "jobs", "farm:shop/worker", "four", " 4 "}
	var questions []string
	adapters := starter.Adapters{
		Sources: []starter.Source{{Type: "bus", Schemes: []string{"bus"}, Write: func(f *starter.Form) {
			f.Set("url", f.URL)
			f.Set("queue", f.NeedQueue("the name of the queue"))
		}}},
		Targets: []starter.Target{{Type: "farm", ParentKey: "project", NameKey: "service"}},
	}
	draft, err := adapters.Write(starter.Answers{}, func(question string) (string, error) {
		if questions = append(questions, question); len(questions) > len(replies) {
			return "", io.EOF
		}
		return replies[len(questions)-1], nil
	})
	if err != nil || !strings.Contains(questions[1], "as in bus://localhost\nThe queue's URL") || !strings.HasPrefix(questions[2], "The name") {
		t.Fatalf("error %v after %q", err, questions)
	}
	for _, want := range []string{`url = "bus://localhost"`, `queue = "jobs"`, `service = "worker"`, "\nconcurrency = 4\n"} {
		if !strings.Contains(draft.Text, want) {
			t.Errorf("no %s in:\n%s", want, draft.Text)
		}
	}
}
