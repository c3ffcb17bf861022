package nomad

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/adapter/workload"
	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestDeclarationForms(t *testing.T) {
	for policy, want := range map[string]string{
		`{"qscaled":[{"queue":["a","b"],"tolerance":0.2,"label":[{"x":"1"},{"y":2}]}]}`: "map[label.x:1 label.y:2 max:9 min:2 queue:a,b tolerance:0.2]",
		`{"qscaled":{"min":3,"max":"4","label":{"x":"${HOME}"}}}`:                       "map[label.x:${HOME} max:4 min:3]",
		`{"qscaled":[{"queue":42.0}]}`:                                                  "map[max:9 min:2 queue:42]",
		`{"qscaled":[{"min":0}]}`:                                                       "map[max:9 min:2]",
		`{"qscaled":[{}]}`:                                                              "map[max:9 min:2]",
		`{"qscaled":[{"target":[{"job":"x"}]}]}`:                                        `target:[{"job":"x"}]`,
		`{"qscaled":[{"max":1},{"max":2}]}`:                                             "max is set twice false",
		`{"qscaled":true}`:                                                              "must be blocks",
		`{"qscaled":[{"label":"x"}]}`:                                                   "must be blocks",
		`{"qscaled":[{}],"check":[{"cpu":[{}]}]}`:                                       "set enabled = false true",
		`{"cooldown":"1m","check":[{"cpu":[{}]}]}`:                                      "false map[]",
		`null`: "false map[]",
	} {
		var p scalingPolicy
		if err := json.Unmarshal([]byte(`{"Enabled":true,"Min":2,"Max":9,"Policy":`+policy+`}`), &p); err != nil {
			t.Fatal(err)
		}
		var w workload.Workload
		declares := p.declareIn(&w)
		if got := fmt.Sprint(declares, " ", w.Keys, w.Mistake, " ", w.Contested); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", policy, got, want)
		}
	}
}

func TestPoolNamesAreDistinct(t *testing.T) {
	names := map[string]bool{}
	for _, parts := range [][2]string{{"a.b", "c"}, {"a", "b.c"}, {"a", "b~-c"}, {"a", "b~.c"}, {"a", "b~~-c"}} {
		var stub policyStub
		stub.Target.Namespace, stub.Target.Job, stub.Target.Group = "default", parts[0], parts[1]
		if name := stub.workload().Name; names[name] {
			t.Errorf("%q is a second name %s", parts, name)
		} else {
			names[name] = true
		}
	}
}

func TestListReadsOnlyChangedPoliciesAndDoubtsAbsentOnes(t *testing.T) {
	agent := newFakeAgent(t)
	lister := testkit.Open(t, new(Connector).Discover, agent.config())
	const one, two = "/v1/scaling/policy/1", "/v1/scaling/policy/2"
	setList := func(modifyIndexes ...int) {
		var stubs []string
		for i, index := range modifyIndexes {
			stubs = append(stubs, fmt.Sprintf(`{"ID":"%d","Type":"horizontal","Target":{"Namespace":"default","Job":"j%[1]d","Group":"g"},"ModifyIndex":%d}`, i+1, index))
		}
		agent.set(policiesPath, "["+strings.Join(stubs, ",")+"]")
	}
	lists := func(want string, requests ...string) {
		t.Helper()
		if found, err := lister.List(t.Context()); !strings.Contains(fmt.Sprint(found, err), want) {
			t.Errorf("got %v, %v, want %s", found, err, want)
		}
		wantSame(t, slices.Sorted(slices.Values(agent.takeRequests())), append([]string{policiesPath}, requests...)...)
	}
	agent.set(one, `{"Max":1,"Policy":{"qscaled":[{}]}}`)
	agent.set(two, `{"Max":2,"Policy":{"qscaled":[{}]}}`)
	setList(1, 1)
	lists("max:2", one, two)
	lists("default.j2.g " + lister.String() + " map")
	agent.set(two, `{"Max":3,"Policy":{"qscaled":[{}]}}`)
	setList(1, 2)
	lists("max:3", two)

	setList()
	lists("is empty, but some still exist", one, two)
	setList(1)
	lists("Nomad no longer lists its scaling policy", two)
	setList(1, 2)
	lists("max:3", two)
	agent.set(policiesPath, `[{}]`)
	lists(errNotNomad.Error())
}

func TestListersHoldOneBlockingQueryBetweenThem(t *testing.T) {
	agent, connector := newFakeAgent(t), new(Connector)
	first, second := testkit.Open(t, connector.Discover, agent.config()), testkit.Open(t, connector.Discover, agent.config())
	agent.set(policiesPath, hang)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go first.Wait(ctx)
	testserver.Eventually(t, func() error {
		if len(agent.takeRequests()) == 0 {
			return fmt.Errorf("no query of %s yet", policiesPath)
		}
		return nil
	})
	second.(*lister).awaitChange(ctx)
	wantSame(t, agent.takeRequests())
}
