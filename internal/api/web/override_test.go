package web_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/web"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
	"github.com/qscaled/qscaled/scaler"
)

const bearer = "Authorization: Bearer " + token

var earlierPin = &scaler.Override{Pin: new(7)}

func pinnedBackend() *webtest.Backend {
	pool := webtest.Incident()
	pool.Override = earlierPin
	return webtest.New(pool)
}

func TestOverrides(t *testing.T) {
	for _, c := range []struct {
		action, body string
		status       int
		text         string
		want         *scaler.Override
	}{
		{"pause", "", 200, `{"pool":"ingest","override":{}}`, &scaler.Override{}},
		{"pause", `{"for":"90m"}`, 200, `"until":"2026-01-05T10:30:00Z"`, &scaler.Override{Until: webtest.Now.Add(90 * time.Minute)}},
		{"pin", `{"replicas":0}`, 200, `"pin":0`, &scaler.Override{Pin: new(0)}},
		{"pin", `{"replicas":10,"for":"2h"}` + "\n", 200, `"pin":10`, &scaler.Override{Pin: new(10), Until: webtest.Now.Add(2 * time.Hour)}},
		{"resume", "", 200, `"override":null`, nil},
		{"resume", "{}", 200, `"override":null`, nil},

		{"pin", "", 400, "pin needs replicas", earlierPin},
		{"pin", `{"replicas":-1}`, 400, "0 or more", earlierPin},
		{"pin", `{"replicas":31}`, 400, "max is 30", earlierPin},
		{"pin", `{"replicas":"10"}`, 400, "replicas cannot be a JSON string", earlierPin},
		{"pin", `{"replicas":1.5}`, 400, "replicas cannot be", earlierPin},
		{"pin", `{"replicas":1`, 400, "cannot read the body", earlierPin},
		{"pin", `{"replicas":1}{"replicas":2}`, 400, "more than one value", earlierPin},
		{"pin", "replicas=10", 400, "send one such as", earlierPin},
		{"pause", `{"fro":"2h"}`, 400, "unknown field", earlierPin},
		{"pause", `{"for":""}`, 400, "above zero", earlierPin},
		{"pause", `{"for":"0s"}`, 400, "above zero", earlierPin},
		{"pause", `{"for":"-1h"}`, 400, "above zero", earlierPin},
		{"pause", `{"for":"30"}`, 400, "30m", earlierPin},
		{"pause?for=2h", "", 400, "takes no query", earlierPin},
		{"pause", `{"replicas":3}`, 400, "use pin", earlierPin},
		{"resume", `{"for":"1h"}`, 400, "or no body", earlierPin},
		{"pause", strings.Repeat(" ", 5000) + "{}", 413, "over 4096 bytes", earlierPin},
	} {
		t.Run(c.action+" "+strings.TrimSpace(c.body), func(t *testing.T) {
			backend := pinnedBackend()
			expect(t, ask(handlerFor(backend), "POST /v1/pools/ingest/"+c.action, c.body, bearer), c.status, c.text)
			if diff := cmp.Diff(c.want, backend.Pools()[0].Override); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestChangesNeedTheToken(t *testing.T) {
	returning := func(token string, err error) func() (string, error) {
		return func() (string, error) { return token, err }
	}
	for name, c := range map[string]struct {
		token  func() (string, error)
		header string
		status int
	}{
		"none sent":             {returning(token, nil), "Accept: */*", 401},
		"wrong":                 {returning(token, nil), bearer + "x", 401},
		"only its start":        {returning(token, nil), bearer[:len(bearer)-1], 401},
		"another scheme":        {returning(token, nil), "Authorization: Basic " + token, 401},
		"empty on both sides":   {returning("", nil), "Authorization: Bearer ", 401},
		"daemon's is blank":     {returning(" ", nil), bearer, 503},
		"daemon has none":       {nil, bearer, 503},
		"daemon cannot read it": {returning(token, errors.New("permission denied")), bearer, 503},
	} {
		t.Run(name, func(t *testing.T) {
			backend := pinnedBackend()
			handler := web.Handler(web.Options{Backend: backend, Token: c.token})
			for action, body := range map[string]string{"pause": "", "resume": "", "pin": `{"replicas":5}`} {
				reply := ask(handler, "POST /v1/pools/ingest/"+action, body, c.header)
				expect(t, reply, c.status, "token_file")
				if strings.Contains(reply.Body.String(), token) || backend.Pools()[0].Override != earlierPin {
					t.Errorf("%s leaked the token or took effect: %s", action, reply.Body)
				}
			}
		})
	}
}

func TestTokenMayRotate(t *testing.T) {
	current := token
	handler := web.Handler(web.Options{Backend: pinnedBackend(), Token: func() (string, error) { return current, nil }})
	expect(t, ask(handler, "POST /v1/pools/ingest/pause", "", bearer), 200, "ingest")
	current = "next"
	expect(t, ask(handler, "POST /v1/pools/ingest/pause", "", bearer), 401, "the token is wrong")
	expect(t, ask(handler, "POST /v1/pools/ingest/pause", "", "Authorization: bearer next"), 200, "ingest")
}

func TestBackendRefusalsKeepTheirMeaning(t *testing.T) {
	backend := pinnedBackend()
	expect(t, ask(handlerFor(backend), "POST /v1/pools/other/pause", "", bearer), 404, "no such pool")
	backend.Edit(func(state *webtest.State) { state.Daemon.Role = api.RoleStandby })
	expect(t, ask(handlerFor(backend), "POST /v1/pools/ingest/pause", "", bearer), 409, "standing by")
}
