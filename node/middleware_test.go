package node_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/rules"
)

func (r *rig) serve(handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(r.Middleware(handler))
	r.t.Cleanup(server.Close)
	return server
}

func (r *rig) post(server *httptest.Server, body string, headers ...string) (*http.Response, string) {
	r.t.Helper()
	req, err := http.NewRequest(http.MethodPost, server.URL, strings.NewReader(body))
	r.must(err)
	for _, h := range request(headers...).Headers {
		req.Header.Add(string(h.Name), string(h.Value))
	}
	resp, err := server.Client().Do(req)
	r.must(err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	r.must(err)
	return resp, string(text)
}

func TestMiddlewareAnswersAndIntroduces(t *testing.T) {
	r := start(t, tiers+`cors: {origins: ["*"]}`)
	r.addConsumer(store.Consumer{Name: "a", Plan: "pro"})
	server := r.serve(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("X-RateLimit-Limit", "999")
		fmt.Fprint(w, req.Header[node.ConsumerHeader], req.Header[node.PlanHeader])
	})
	resp, body := r.post(server, "", "X-API-Key: key-a", "X-Tidegate-Plan: forged", "Origin: https://app.example")
	equal(t, "body", body, "[a] [pro]")
	expectHeaders(t, resp.Header, "X-RateLimit-Limit: 4", "X-RateLimit-Remaining: 3")
	contains(t, resp.Header.Get("Access-Control-Expose-Headers"), "X-RateLimit-Remaining")

	for range 2 {
		_, body = r.post(server, "", "X-Tidegate-Consumer: forged")
		equal(t, "body", body, "[] []")
	}
	resp, body = r.post(server, "unread")
	equal(t, "status", resp.StatusCode, 429)
	expectHeaders(t, resp.Header, "Retry-After: 1800", "Content-Type: application/problem+json")
	contains(t, body, `"violated-policies":["api"]`)
}

func TestMiddlewareGivesTheBodyBack(t *testing.T) {
	r := start(t, `rules: [{name: login, key: "json:user", limit: 1/hour}]`)
	server := r.serve(func(w http.ResponseWriter, req *http.Request) {
		size, _ := io.Copy(io.Discard, req.Body)
		fmt.Fprint(w, size)
	})
	for _, sent := range []string{`{"user": "a"}`, strings.Repeat("x", 3*rules.MaxBody)} {
		resp, size := r.post(server, sent)
		equal(t, "status", resp.StatusCode, 200)
		equal(t, "size", size, fmt.Sprint(len(sent)))
	}
	equal(t, "used", r.used("login", "a"), 1)
}

func TestMiddlewareMetersAStream(t *testing.T) {
	r := start(t, "rules: [{name: llm, key: none, limit: 1000/day, cost: {response_json: tokens, reserve: 10}}, {name: flight, key: none, concurrency: 1}]")
	seen := make(chan struct{})
	server := r.serve(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, ": encoding %q\n", req.Header.Get("Accept-Encoding"))
		w.(http.Flusher).Flush()
		<-seen
		fmt.Fprint(w, "data: {\"tokens\": 77}\n\n")
	})
	resp, err := server.Client().Get(server.URL)
	r.must(err)
	defer resp.Body.Close()
	line, _ := bufio.NewReader(resp.Body).ReadString('\n')
	equal(t, "first line", line, ": encoding \"\"\n")
	equal(t, "in flight", r.used("flight", ""), 1)
	close(seen)
	eventually(t, "the stream is settled", func() bool { return r.used("llm", "") == 77 && r.used("flight", "") == 0 })
}

func TestMiddlewareHangsUp(t *testing.T) {
	r := start(t, "rules: [{name: flight, key: none, concurrency: 1}, {name: r, limit: 1/day, action: drop}]")
	server := r.serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	for range 2 {
		if resp, err := server.Client().Get(server.URL); err == nil {
			t.Errorf("got %s", resp.Status)
		}
		equal(t, "in flight", r.used("flight", ""), 0)
	}
	equal(t, "tallies", r.tallies(), "flight admitted=1, r admitted=1, r refused=1")
}
