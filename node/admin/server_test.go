package admin

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/cluster/store"
)

func TestEveryRouteChecksItsToken(t *testing.T) {
	a := newReadyAPI(t)
	before := a.node.State().Rules.Version
	for _, r := range a.routes() {
		for _, wrong := range []string{"", "Bearer", "Bearer ", "Bearer admin-toke", "Basic admin-token", "admin-token"} {
			a.with("Authorization", wrong).call(r.pattern, "", map[bool]int{true: 200, false: 401}[r.access == Open])
		}
		if r.access == Write {
			a.readOnly().call(r.pattern, "rules: []", 403, "read-only")
		}
	}
	a.with("Authorization", "bearer  read-token").call("GET /v1/openapi.yaml", "", 200, "openapi: 3")
	if a.node.State().Rules.Version != before {
		t.Error("a refused call changed the rules")
	}
	a.tokens = Tokens{}
	a.with("Authorization", "Bearer ").call("GET /v1/status", "", 401)
}

func TestMountedHandlersGetTheSameGuard(t *testing.T) {
	a := newReadyAPI(t)
	nothing := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	a.Handle("GET /", Open, nothing)
	a.Handle("POST /v1/extra", Write, nothing)
	a.with("Authorization", "").call("GET /index.html", "", 200)
	a.with("Authorization", "").call("GET /v1/rules", "", 401)
	a.readOnly().call("POST /v1/extra", "", 403)
	a.call("POST /v1/extra", "", 200)
}

func TestBadBodiesAreRefusedByName(t *testing.T) {
	a := newReadyAPI(t)
	a.call("POST /v1/consumers", `{"name": "a", "plna": "pro"}`, 400, "plna")
	a.call("POST /v1/consumers", `{"name": "a"} {"name": "b"}`, 400, "goes on after")
	a.call("POST /v1/consumers", `{"name": "a"`, 400, "not the JSON")
	a.call("POST /v1/consumers", strings.Repeat(" ", maxJSONSize+1), 413, "64 KiB")
	a.call("PUT /v1/rules", strings.Repeat("#", store.MaxRulesSize+1), 413, "4096 KiB")
	a.call("GET /v1/status", "", 200, `"consumers":0`, `"rules_version":1`)

	r, w := httptest.NewRequest(http.MethodPut, "/v1/rules", strings.NewReader(strings.Repeat("#", store.MaxRulesSize+1))), httptest.NewRecorder()
	r.Header, r.ContentLength = a.header, -1
	if a.ServeHTTP(w, r); w.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("a chunked body over the limit got %d", w.Code)
	}
}

func TestStatusAndReadiness(t *testing.T) {
	a := newReadyAPI(t)
	a.readOnly().call("GET /v1/status", "", 200,
		`"node":"eu-1"`, `"region":"eu-west-1"`, `"leader":"eu-1"`, `"rules_version":1`, `"state":"alive"`, `"version":"test"`)
	a.call("GET /readyz", "", 200)
	a.call("POST /v1/recover", "", 409)
	a.node.Close()
	a.call("GET /readyz", "", 503)
	a.call("GET /healthz", "", 200)
}

func TestLoadTokens(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "node")
	first, err := LoadTokens(dir, "", "")
	if again, _ := LoadTokens(dir, "", ""); err != nil || again != first || len(first.Admin) < 30 {
		t.Fatalf("first %v, %v; then %v", first, err, again)
	}
	for _, path := range []string{dir, filepath.Join(dir, TokenFile), filepath.Join(dir, ReadTokenFile)} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v, %v", path, info, err)
		}
	}
	if got, _ := LoadTokens(dir, "mine\n", ""); got != (Tokens{"mine", first.Read}) {
		t.Errorf("with a given token: %v", got)
	}
	if _, err := LoadTokens(dir, "same", "same"); err == nil {
		t.Error("a read-only token that can write was accepted")
	}
}

func TestDamagedTokenIsReplaced(t *testing.T) {
	for _, left := range []string{"", "t", NewToken()[:12], "\x00\x00\x00"} {
		dir := t.TempDir()
		os.WriteFile(filepath.Join(dir, TokenFile), []byte(left), 0o600)
		tokens, err := LoadTokens(dir, "", "")
		if again, _ := LoadTokens(dir, "", ""); err != nil || again != tokens || len(tokens.Admin) != len(NewToken()) {
			t.Errorf("from %q: %v, %v; then %v", left, tokens, err, again)
		}
	}
}

func TestUnsavedTokenStillGuards(t *testing.T) {
	dir := t.TempDir()
	os.Mkdir(filepath.Join(dir, ReadTokenFile), 0o700)
	if tokens, err := LoadTokens(dir, "mine", ""); !errors.Is(err, ErrUnsaved) || tokens.Admin != "mine" || tokens.Read == "" {
		t.Errorf("got %v, %v", tokens, err)
	}
}

func TestOnlyAGeneratedTokenIsProved(t *testing.T) {
	generated := NewToken()
	for _, token := range []string{generated, "chosen-by-a-person"} {
		server := httptest.NewServer(New(Config{Tokens: Tokens{Admin: token}}))
		defer server.Close()
		r, _ := http.NewRequest(http.MethodGet, server.URL+"/healthz", nil)
		r.Header.Set(ChallengeHeader, "abc")
		answer, err := server.Client().Do(r)
		if err != nil {
			t.Fatal(err)
		}
		answer.Body.Close()
		want := map[string]string{generated: Proof(generated, "abc", server.Listener.Addr())}[token]
		if got := answer.Header.Get(ProofHeader); got != want || got == Proof(token, "abc", &net.TCPAddr{Port: 1}) {
			t.Errorf("proof for %s = %q, want %q", token, got, want)
		}
	}
}
