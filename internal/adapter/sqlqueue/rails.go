package sqlqueue

import "strings"

// RailsTables are those of an Active Job backend. Their times are UTC with no zone, and a queue's name may end in *.
type RailsTables struct{ Tables }

// IsWildcard reports whether the name stands for several queues.
func (t RailsTables) IsWildcard() bool { return strings.HasSuffix(t.Queue, "*") }

var likeEscaper = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_", "*", "%")

// Statement also fills in {is_queue}, the test that follows a queue's name.
func (t RailsTables) Statement(template string, turnOff ...string) Statement {
	test, value := "= "+t.dialect.Parameter, t.Queue
	if t.IsWildcard() {
		test, value = "LIKE "+t.dialect.Parameter+" ESCAPE '!'", likeEscaper.Replace(t.Queue)
	}
	s := t.Tables.Statement(strings.ReplaceAll(template, "{is_queue}", test), turnOff...)
	s.Parameters, s.InUTC = []string{value}, true
	return s
}
