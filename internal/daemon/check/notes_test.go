package check

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestNotesThatDifferInANameShareALine(t *testing.T) {
	n := newNotes()
	for _, pool := range []string{"a", "b", "c", "d"} {
		n.add(pool, `key "`+pool+`" is missing`)
		n.add(pool, `key "`+pool+`-urgent" is missing`)
		n.add(pool, "no heartbeat")
		n.add(pool, "no heartbeat")
	}
	n.add("a", `queue "a" has no consumer`)
	n.add("d", `queue "d" has no consumer`)
	var out strings.Builder
	n.print(&out)
	if diff := cmp.Diff(`key "a" (like "a-urgent", "b", "b-urgent" and 4 others) is missing (a, b, c and 1 other pool)
no heartbeat (a, b, c and 1 other pool)
queue "a" has no consumer (a)
queue "d" has no consumer (d)
`, out.String()); diff != "" {
		t.Error(diff)
	}
}
