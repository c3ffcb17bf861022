package starter_test

import (
	"io"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/config/starter"
)

func TestAsksForWhatIsMissingAndAgainAfterASlip(t *testing.T) {
	replies := []string{"localhost", "redis://localhost", "", "jobs", "compose:shop/worker"}
	var questions []string
	draft, err := starter.Write(starter.Answers{}, func(question string) (string, error) {
		if questions = append(questions, question); len(questions) > len(replies) {
			return "", io.EOF
		}
		return replies[len(questions)-1], nil
	})
	if err != nil || !strings.Contains(questions[1], "as in redis://localhost\nThe queue's URL") || !strings.HasPrefix(questions[2], "The name") {
		t.Fatalf("error %v after %q", err, questions)
	}
	for _, want := range []string{`url = "redis://localhost"`, `queue = "jobs"`, `service = "worker"`} {
		if !strings.Contains(draft.Text, want) {
			t.Errorf("no %s in:\n%s", want, draft.Text)
		}
	}
}
