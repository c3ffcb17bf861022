package ecs

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit"
)

func TestListPagesAndDoubtsAbsentServices(t *testing.T) {
	var listed, described atomic.Pointer[func(request) string]
	lister := testkit.Open(t, new(Connector).Discover, fakeECS{
		"ListServices":     func(r request) string { return (*listed.Load())(r) },
		"DescribeServices": func(r request) string { return (*described.Load())(r) },
	}.start(t))
	lists := func(list, describe func(request) string, workloads int, want string) {
		t.Helper()
		listed.Store(&list)
		described.Store(&describe)
		if found, err := lister.List(t.Context()); len(found) != workloads || !strings.Contains(fmt.Sprint(found, err), want) {
			t.Errorf("got %v, %v, want %d and %s", found, err, workloads, want)
		}
	}
	tagged := func(r request) string {
		if len(r.Services) > 10 || !strings.Contains(r.body, `"TAGS"`) {
			return `{"__type":"InvalidParameterException"}`
		}
		return services(`"tags":[{"key":"qscaled.queue","value":"a b"},{"key":"owner","value":"x"}]`)(r)
	}
	one := always(`{"serviceArns":["arn:aws:ecs:r:1:service/prod/a"]}`)

	lists(one, always(`{}`), 0, "leaves out some of the services")
	lists(one, always(`{"failures":[{"arn":"a","reason":"BROKEN"}]}`), 0, "BROKEN")
	lists(one, always(""), 0, "discovery describes every service")
	lists(one, tagged, 1, "{prod.a  map[service:a] map[queue:a b]  false}")
	lists(always(`{}`), tagged, 0, "the list is empty, but some services still exist")
	lists(always(`{}`), always(`{"services":[{"serviceName":"a","status":"INACTIVE"}]}`), 0, "<nil>")
	lists(func(r request) string {
		if r.NextToken == "" {
			return `{"serviceArns":["a","b","c","d","e","f","g","h","i","j"],"nextToken":"more"}`
		}
		return `{"serviceArns":["k"]}`
	}, tagged, 11, "prod.k")
	lists(one, tagged, 11, "prod.k")
	lists(one, services(`"tags":[]`), 11, "prod.k")
	lists(one, services(`"tags":[]`), 0, "<nil>")
}
