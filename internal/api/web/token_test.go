package web_test

import (
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/web"
	"github.com/qscaled/qscaled/internal/setting/label"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
)

func inTeam(name, team string) *api.Pool {
	return quiet(name, func(p *api.Pool) { p.Labels = label.Set{"team": team, "env": "prod"} })
}

func teamPools() []*api.Pool {
	return []*api.Pool{inTeam("digest", "mail"), inTeam("index", "search"), inTeam("send", "mail")}
}

func teamHandler(backend api.Backend) http.Handler {
	value := func(text string) func() (string, error) { return func() (string, error) { return text, nil } }
	return web.Handler(web.Options{Backend: backend, Token: value(token), NamedTokens: func() []web.NamedToken {
		return []web.NamedToken{
			{Name: "gone", Get: func() (string, error) { return "", fs.ErrNotExist }},
			{Name: "mail-on-call", Get: value("m"), Match: label.Selector{"team": "mail"}},
			{Name: "deploys", Get: value("d")},
			{Name: "one", Get: value("twin"), Match: label.Selector{"team": "mail"}},
			{Name: "two", Get: value("twin")},
		}
	}})
}

func TestTokensAndChoicesOfPools(t *testing.T) {
	for _, c := range []struct {
		token, path, body string
		status            int
		text, by          string
		changed           []string
	}{
		{"m", "pools/send/pause", "", 200, `"pool":"send"`, "mail-on-call", []string{"send"}},
		{"d", "pools/index/pin", `{"replicas":5}`, 200, `"pin":5`, "deploys", []string{"index"}},
		{token, "pools/index/pause", "", 200, "index", "deploys (192.0.2.1)", []string{"index"}},
		{"m", "pools/index/pause", "", 403, "the token mail-on-call is for pools with team=mail only, so it cannot change index", "", nil},
		{"m", "pools/index/pin", `{"replicas":5}`, 403, "team=mail", "", nil},
		{"m", "pools/index/resume", "", 403, "team=mail", "", nil},
		{"x", "pools/send/pause", "", 401, "cannot read (gone)", "", nil},
		{"twin", "pools/send/pause", "", 503, "the token two has the same value as another", "", nil},

		{"d", "pause", `{"select":"team=mail, env=prod"}`, 200, `{"pools":["digest","send"],"override":{}}`, "deploys", []string{"digest", "send"}},
		{"d", "pause", `{"all":true,"for":"1h"}`, 200, `"until"`, "deploys", []string{"digest", "index", "send"}},
		{"m", "pause", `{"all":true}`, 200, `"refused":["index"],"error":"the token mail-on-call`, "mail-on-call", []string{"digest", "send"}},
		{"m", "resume", `{"select":"team=search"}`, 403, "team=mail", "", nil},
		{"", "pause", `{"all":true}`, 401, "needs the token", "", nil},
		{"d", "pause", `{"select":"team=mial"}`, 404, "the nearest is team=mail", "", nil},
		{"d", "pause", "", 400, "choose the pools", "", nil},
		{"d", "pause", `{"all":false}`, 400, "choose the pools", "", nil},
		{"d", "pause", `{"all":true,"select":"team=mail"}`, 400, "choose the pools", "", nil},
		{"d", "pause", `{"select":""}`, 400, "such as team=mail", "", nil},
		{"d", "pause", `{"select":"team="}`, 400, "must not be empty", "", nil},
		{"d", "pause", `{"select":"team=mail,team=search"}`, 400, "given twice", "", nil},
		{"d", "pools/send/pause", `{"all":true}`, 400, "changes one pool", "", nil},
	} {
		t.Run(c.token+" "+c.path+" "+c.body, func(t *testing.T) {
			backend := webtest.New(teamPools()...)
			backend.Edit(func(state *webtest.State) { state.Events = nil })
			expect(t, ask(teamHandler(backend), "POST /v1/"+c.path, c.body, "Authorization: Bearer "+c.token, api.UserHeader+": deploys"), c.status, c.text)
			var changed []string
			backend.Edit(func(state *webtest.State) {
				for _, event := range state.Events {
					if changed = append(changed, event.Pool); event.By != c.by {
						t.Errorf("%s was changed by %q, want %q", event.Pool, event.By, c.by)
					}
				}
			})
			if !slices.Equal(changed, c.changed) {
				t.Errorf("changed %v, want %v", changed, c.changed)
			}
		})
	}
}

func TestSelectNarrowsWhatIsRead(t *testing.T) {
	handler := handlerFor(webtest.New(teamPools()...))
	for _, route := range []string{"/v1/pools", "/v1/report"} {
		reply := ask(handler, "GET "+route+"?select=env=prod&select=team=search", "")
		if expect(t, reply, 200, `"pool":"index"`); strings.Contains(reply.Body.String(), "digest") {
			t.Errorf("%s has other pools: %s", route, reply.Body)
		}
		expect(t, ask(handler, "GET "+route+"?select=", ""), 400, "such as team=mail")
		expect(t, ask(handler, "GET "+route+"?select=team=ops", ""), 404, "none has the label team=ops")
	}
	expect(t, ask(handler, "GET /v1/pools/send", ""), 200, `"labels":{"env":"prod","team":"mail"}`)
	expect(t, ask(handler, "GET /v1/events?pool=send&select=team=mail", ""), 400, "not both")
}
