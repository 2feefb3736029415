package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/server"
	"github.com/tidegate/tidegate/node/admin"
)

// asNewUser gives the test a state directory of its own, and no settings.
func asNewUser(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	for _, name := range []string{"TOKEN", "DATA_DIR", "CA", "CLIENT_CERT", "CLIENT_KEY"} {
		t.Setenv("TIDEGATE_"+name, "")
	}
}

// purgeable is an admin port that keeps its token as a node of that name does, and answers a purge.
func purgeable(t *testing.T, name string) *admin.Server {
	dir, _ := server.StateDir()
	tokens, err := admin.LoadTokens(filepath.Join(dir, name), "", "")
	if err != nil {
		t.Fatal(err)
	}
	api := admin.New(admin.Config{Tokens: tokens})
	api.Handle("POST /v1/cache/purge", admin.Write, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"purged": 2}`)
	}))
	return api
}

func listen(t *testing.T, h http.Handler) string {
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	return s.URL
}

func wantPurge(t *testing.T, url string, status int, says string, flags ...string) {
	t.Helper()
	var out strings.Builder
	root := newRootCommand()
	root.SetArgs(append([]string{"cache", "purge", "--admin", url}, flags...))
	root.SetOut(&out)
	root.SetErr(&out)
	if got := execute(t.Context(), root); got != status || !strings.Contains(out.String(), says) {
		t.Errorf("%s %v: status %d and %q, want %d and %q", url, flags, got, out.String(), status, says)
	}
}

func TestEachNodeGetsItsOwnSavedToken(t *testing.T) {
	asNewUser(t)
	urls := []string{listen(t, purgeable(t, "eu-1")), listen(t, purgeable(t, "us-1"))}
	for _, url := range urls {
		wantPurge(t, url, exitOK, "purged 2 answers")
	}
}

func TestSavedTokenGoesToNoOtherListener(t *testing.T) {
	asNewUser(t)
	api := purgeable(t, "eu-1")
	node, _ := url.Parse(listen(t, api))
	for name, other := range map[string]http.Handler{
		"an app":              http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }),
		"another user's node": admin.New(admin.Config{Tokens: admin.Tokens{Admin: admin.NewToken()}}),
		"a relay to the node": httputil.NewSingleHostReverseProxy(node),
		"a redirect to it":    http.RedirectHandler(node.String()+"/healthz", http.StatusTemporaryRedirect),
		"the node's successor": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Connection", "close") // after which anyone may hold the port
			api.ServeHTTP(w, r)
		}),
	} {
		wantPurge(t, listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "" {
				t.Errorf("%s was sent the token", name)
			}
			other.ServeHTTP(w, r)
		})), exitFailure, "tidegate: ")
	}
}

type countingTransport struct{ atomic.Int32 }

func (c *countingTransport) RoundTrip(*http.Request) (*http.Response, error) {
	c.Add(1)
	return nil, errors.New("no network")
}

func TestSavedTokenIsNotOfferedOffThisMachine(t *testing.T) {
	var transport countingTransport
	r := &remote{base: &url.URL{Scheme: "http", Host: "edge.invalid:7070"}, client: &http.Client{Transport: &transport}}
	if _, _, err := r.authorize(t.Context()); err == nil || !strings.Contains(err.Error(), "set TIDEGATE_TOKEN") || transport.Load() != 0 {
		t.Errorf("%d requests, and %v", transport.Load(), err)
	}
}

func TestFailedCallsSayWhy(t *testing.T) {
	asNewUser(t)
	t.Setenv("TIDEGATE_TOKEN", "given")
	silent := listen(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	wantPurge(t, silent, exitFailure, "no answer within 10ms", "--timeout=10ms")
	wantPurge(t, "127.0.0.1:0", exitFailure, "no node answers at http://127.0.0.1:0")
	wantPurge(t, listen(t, purgeable(t, "eu-1")), exitFailure, "token is missing or wrong")
	wantPurge(t, listen(t, http.NotFoundHandler()), exitFailure, "is it the admin port")
}

func TestTLSWithAClientCertificate(t *testing.T) {
	asNewUser(t)
	s := httptest.NewUnstartedServer(purgeable(t, "eu-1"))
	s.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	s.StartTLS()
	defer s.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(s.TLS.Certificates[0].PrivateKey)
	file := filepath.Join(t.TempDir(), "both.pem")
	os.WriteFile(file, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600)

	wantPurge(t, s.URL, exitFailure, "unknown authority")
	wantPurge(t, s.URL, exitFailure, "calling the node", "--ca", file)
	wantPurge(t, s.Listener.Addr().String(), exitOK, "purged", "--ca", file, "--client-cert", file)
}

func TestParseAdminURL(t *testing.T) {
	for text, want := range map[string]string{
		":7070":                       "http://127.0.0.1:7070",
		"0.0.0.0:7070":                "http://127.0.0.1:7070",
		"[::1]:7070":                  "http://[::1]:7070",
		"https://edge.example/prefix": "https://edge.example/prefix",
		"ftp://edge.example":          "",
		"http://me:pw@edge.example":   "",
		"http://":                     "",
	} {
		if got, err := parseAdminURL(text, false); fmt.Sprint(got) != cmp.Or(want, "<nil>") {
			t.Errorf("%q = %v, %v", text, got, err)
		}
	}
}
