package admin

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestEditingTheRules(t *testing.T) {
	a := newReadyAPI(t)
	raised := strings.Replace(testRules, "10/hour", "15/hour", 1)
	a.readOnly().call("POST /v1/rules/diff", raised, 200, `"version":1,"changed":true`, `-    limit: 10/hour\n+    limit: 15/hour`, `"resets":false`)
	a.call("POST /v1/rules/diff", strings.Replace(testRules, "key: consumer", "key: ip", 1), 200, `"resets":true`)
	a.with(UserHeader, "zo%C3%AB").call("PUT /v1/rules?note=more", raised, 200, `"version":2,"changed":true`)
	a.call("PUT /v1/rules", raised, 200, `"version":2,"changed":false`)
	a.call("POST /v1/keys/get", `{"rule": "api", "key": "acme"}`, 200, `"remaining":15`)

	a.call("GET /v1/rules/history", "", 200, "15/hour")
	a.call("POST /v1/rules/rollback", `{"version": 9}`, 404, "holds 1 to 2")
	a.call("POST /v1/rules/rollback", `{"version": 1}`, 200, `"version":3,"changed":true`)
	for request, want := range map[string][2]string{"GET /v1/rules": {`"3"`, testRules}, "GET /v1/rules?version=2": {`"2"`, raised}} {
		if w := a.readOnly().call(request, "", 200); w.Header().Get("ETag") != want[0] || w.Body.String() != want[1] {
			t.Errorf("%s = %s %s", request, w.Header().Get("ETag"), w.Body)
		}
	}
	h := decode[History](t, a.readOnly().call("GET /v1/rules/history", "", 200)).Revisions
	if len(h) != 3 || h[0].Note != "rollback to version 1" || h[1].By != "zoë" || h[1].Note != "more" ||
		!strings.Contains(h[0].Diff, "-    limit: 15/hour") || !strings.Contains(h[1].Diff, "+    limit: 15/hour") || h[2].Changes[0].Kind != "added" {
		t.Errorf("history = %+v", h)
	}
}

func TestBadRulesChangeNothing(t *testing.T) {
	a := newReadyAPI(t)
	a.call("PUT /v1/rules?file=r.yaml", "rules:\n  - name: a\n    limit: fast\n  - name: b\n    limit: 1/s\n    brust: 2\n", 400,
		`"file":"r.yaml","line":3`, `"file":"r.yaml","line":6`)
	a.call("PUT /v1/rules", "", 400)
	a.call("GET /v1/rules?version=x", "", 400)
	a.call("GET /v1/rules", "", 200, testRules)
}

func TestOfEditorsOfOneVersionOneWins(t *testing.T) {
	a := newReadyAPI(t).with("If-Match", `"1"`)
	var won, lost atomic.Int32
	var editors sync.WaitGroup
	for i := range 8 {
		editors.Go(func() {
			r, w := httptest.NewRequest(http.MethodPut, "/v1/rules", strings.NewReader(fmt.Sprint(testRules, "#", i))), httptest.NewRecorder()
			r.Header = a.header
			a.ServeHTTP(w, r)
			map[bool]*atomic.Int32{true: &lost, false: &won}[w.Code == http.StatusPreconditionFailed].Add(1)
		})
	}
	if editors.Wait(); won.Load() != 1 || lost.Load() != 7 || a.node.State().Rules.Version != 2 {
		t.Errorf("%d won and %d lost", won.Load(), lost.Load())
	}
	a.call("POST /v1/rules/rollback", `{"version": 1}`, 412, "at version 2, not 1")
	a.with("If-Match", "latest").call("PUT /v1/rules", testRules, 400, "If-Match")
}

func TestOverridesThatNobodyHasAreWarnedOf(t *testing.T) {
	a := newReadyAPI(t)
	source := testRules + "    regions:\n      eu: {limit: 5/hour}\n      mars: {limit: 5/hour}\n"
	a.call("PUT /v1/rules", source, 200, `region \"mars\"`, `plan \"pro\"`)
	a.call("POST /v1/consumers", `{"name": "acme", "plan": "pro"}`, 200)
	if got := decode[RulesChange](t, a.call("PUT /v1/rules", source, 200)).Warnings; len(got) != 1 || got[0].Line != 9 {
		t.Errorf("warnings = %v", got)
	}
}

func TestReadOnlyTokenNeverSeesAJWTSecret(t *testing.T) {
	const secret = "a-secret-of-more-than-thirty-two-bytes"
	a := newReadyAPI(t)
	a.call("PUT /v1/rules", testRules+"identity:\n  jwt: {secret: "+secret+"}\n", 200)
	a.readOnly().call("GET /v1/rules", "", 403)
	a.readOnly().call("POST /v1/rules/diff", testRules, 403)
	a.call("PUT /v1/rules", testRules, 200)
	a.readOnly().call("GET /v1/rules?version=2", "", 403)
	a.call("GET /v1/rules/history", "", 200, secret)
	if history := a.readOnly().call("GET /v1/rules/history", "", 200).Body.String(); strings.Contains(history+a.logged.String(), secret) {
		t.Errorf("the secret shows: %s\n%s", history, a.logged)
	}
}
