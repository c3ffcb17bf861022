package nomad

import (
	"fmt"
	"strings"
	"testing"
)

func testPreflight(t *testing.T, c cluster) {
	c.Register(t, c.UnplacedJob("preflight", 1))
	count := 1
	for rules, mayScale := range map[string]bool{
		`policy = "read"`:                           false,
		`capabilities = ["read-job"]`:               false,
		`policy = "write"`:                          true,
		`capabilities = ["read-job", "scale-job"]`:  true,
		`capabilities = ["read-job", "submit-job"]`: true,
	} {
		cfg := c.config("preflight")
		cfg.Token = c.NewToken(t, `namespace "default" { `+rules+` }`)
		s := open(t, new(Connector), cfg)
		s.read()
		count++
		foreseen, err := s.Preflight(t.Context(), count), s.scale(count)
		if strings.Contains(foreseen.Obstacle, "add the scale-job capability") == mayScale || foreseen.Permitted || (err == nil) != mayScale {
			t.Errorf("%s: foresaw %+v, and scaling gave %v", rules, foreseen, err)
		}
	}
}

func testMisspeltJob(t *testing.T, c cluster) {
	c.Register(t, c.UnplacedJob("thumbnailer", 1))
	for capabilities, suggests := range map[string]bool{`"read-job"`: false, `"read-job", "list-jobs"`: true} {
		cfg := c.config("thumbnialer")
		cfg.Token = c.NewToken(t, `namespace "default" { capabilities = [`+capabilities+`] }`)
		_, err := open(t, new(Connector), cfg).Read(t.Context())
		if text := fmt.Sprint(err); !strings.Contains(text, "no job") || strings.Contains(text, `did you mean "thumbnailer"?`) != suggests {
			t.Errorf("with %s: %v", capabilities, err)
		}
	}
}

func TestPreflightClaimsOnlyWhatItCanRead(t *testing.T) {
	f := newFakeAgent(t)
	f.set("/v1/acl/role/r", `{"Policies":[{"Name":"reader"}]}`)
	f.set("/v1/acl/policy/reader", `{"Rules":"namespace \"*\" { policy = \"read\" }"}`)
	s := open(t, new(Connector), f.config())
	s.read()
	for token, want := range map[string]struct{ permitted, refused bool }{
		`{"Type":"management"}`:                             {permitted: true},
		`{"AccessorID":"acls-disabled"}`:                    {permitted: true},
		`{"Roles":[{"ID":"r"}]}`:                            {refused: true},
		`{"Policies":["reader"],"Roles":[{"ID":"hidden"}]}`: {},
		`{"Policies":["reader","hidden"]}`:                  {},
		`{}`:                                                {},
	} {
		f.set("/v1/acl/token/self", token)
		if got := s.Preflight(t.Context(), 5); got.Permitted != want.permitted || (got.Obstacle != "") != want.refused {
			t.Errorf("%s: got %+v, want %+v", token, got, want)
		}
	}
	wantSame(t, f.takeCounts())
}
