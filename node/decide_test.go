package node_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/node"
)

type answer map[string]string

func (a answer) Peek(name string) []byte { return []byte(a[name]) }

func TestHeaders(t *testing.T) {
	r := start(t, `rules:
  - {name: api, limit: 100/minute, burst: 20}
  - {name: flight, concurrency: 50}
  - {name: quick, limit: 90/100ms}
  - {name: open, limit: unlimited}
  - {name: trial, limit: 1/day, action: shadow}`)
	r.admitted(2)
	headers := headersOf(r.send())
	expectHeaders(t, headers, "X-RateLimit-Limit: 100", "X-RateLimit-Remaining: 17", resetAt(epoch.Add(2*time.Second)),
		`RateLimit-Policy: "api";q=100;w=60, "flight";q=50;qu="concurrent-requests", "quick";q=90`, `RateLimit: "api";r=17;t=2`)
	equal(t, "headers", len(headers), 5)
}

func TestEveryRefusalIsAProblem(t *testing.T) {
	r := start(t, `rules: [{name: r, key: "header:K", on_missing: reject, limit: 1/hour, cost: {request_header: Cost}}]`)
	r.send("K: a")
	for _, d := range []*node.Decision{r.send("K: a"), r.send("K: b", "Cost: 2"), r.send(), r.send("K: a", "K: b")} {
		var problem struct {
			Title, Detail string
			Status        int
		}
		r.must(json.Unmarshal(d.Body(), &problem))
		if problem.Status != d.Status() || problem.Title == "" || problem.Detail == "" {
			t.Errorf("%v: %s", d.Outcome, d.Body())
		}
	}
}

func TestCustomResponse(t *testing.T) {
	r := start(t, `rules:
  - name: r
    limit: 1/hour
    response: {status: 503, body: Slow down, content_type: text/plain, headers: {retry-after: "7", Link: </limits>}}`)
	expectHeaders(t, headersOf(r.send()), "Link:")
	d := r.send()
	equal(t, "status", d.Status(), 503)
	equal(t, "body", string(d.Body()), "Slow down")
	expectHeaders(t, headersOf(d), "Content-Type: text/plain", "Retry-After: 7", "Link: </limits>", "X-RateLimit-Remaining: 0")
}

func TestDropAndBan(t *testing.T) {
	r := start(t, "rules: [{name: r, limit: 1/s, action: drop, ban_for: 1m}]")
	r.expect("200")
	equal(t, "over the limit", r.send().Outcome, node.Dropped)
	r.pass(59 * time.Second)
	equal(t, "banned", r.send().Outcome, node.Dropped)
	r.pass(time.Second)
	r.expect("200")
	equal(t, "tallies", r.tallies(), "r admitted=2, r refused=1, r banned=1")
}

func TestShadowNodeRefusesNothing(t *testing.T) {
	r := startWith(t, node.Config{Shadow: true, Rules: `rules:
  - {name: api, match: {path: /api}, key: consumer, on_missing: reject, limit: 9/hour}
  - {name: paced, match: {path: /paced}, limit: 1/5s, action: delay}
  - {name: r, match: {path: /}, limit: 2/hour, action: drop}`})
	r.expect("200 200 200 200 200")
	r.expect("200", "/api")
	r.expect("200", "/api", "X-API-Key: wrong")
	r.expect("200 200", "/paced")
	equal(t, "tallies", r.tallies(), "api shadowed=2, paced admitted=1, paced delayed=1, r admitted=2, r shadowed=3")
	equal(t, "headers", len(r.send().Headers()), 0)
}

func TestDelayReservesTurnsInOrder(t *testing.T) {
	r := start(t, "rules: [{name: paced, limit: 1/s, burst: 1, action: delay, max_delay: 3s}, {name: quota, limit: 10/day}]")
	var queue []*node.Decision
	for turn := range 4 {
		queue = append(queue, r.decide())
		equal(t, "delay", queue[turn].Delay().Round(time.Millisecond), time.Duration(turn)*time.Second)
	}
	equal(t, "past max_delay", r.decide().Outcome, node.Refused)
	equal(t, "reserved", r.used("quota", defaultClient), 4)

	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if err := queue[3].Wait(gone); !errors.Is(err, context.Canceled) || queue[3].Status() != 503 {
		t.Errorf("a client that left: %v, status %d", err, queue[3].Status())
	}
	equal(t, "after one left", r.used("quota", defaultClient), 3)
	equal(t, "its turn is free", r.decide().Delay().Round(time.Millisecond), 3*time.Second)

	const rest = 30 * time.Millisecond
	r.pass(time.Second - rest)
	began := time.Now()
	r.must(queue[1].Wait(t.Context()))
	if waited := time.Since(began); waited < rest-time.Millisecond || !queue[1].Allowed() {
		t.Errorf("%v after %v", queue[1].Outcome, waited)
	}
}

func TestConcurrencySlotsComeBack(t *testing.T) {
	r := start(t, "rules: [{name: flight, concurrency: 2}]")
	first, second := r.decide(), r.decide()
	r.expect("429 429")
	first.Done()
	first.Done()
	third := r.decide()
	equal(t, "after one is done", third.Outcome, node.Admitted)
	r.expect("429")

	r.apply("rules: [{name: flight, concurrency: 2}, {name: other, limit: 9/s}]")
	second.Refund()
	second.Done()
	equal(t, "in flight", r.used("flight", defaultClient), 1)
	r.Decide(request("from 192.0.2.2"), third)
	equal(t, "after a decision is reused", r.used("flight", defaultClient), 0)
}

func TestOnlyCountedStatusesKeepTheirCharge(t *testing.T) {
	r := start(t, "rules: [{name: login, limit: 2/hour, algorithm: sliding-log, count: {status: [401]}}]")
	equal(t, "good logins", r.admitted(10), 10)
	expectHeaders(t, headersOf(r.send()), "X-RateLimit-Remaining: 2")

	failed, abandoned := r.decide(), r.decide()
	r.expect("429")
	failed.Answered(401, nil)
	failed.Done()
	abandoned.Done()
	r.expect("429")
}

func TestCostFromTheAnswer(t *testing.T) {
	const header, body = "response_header: X-Tokens", "response_json: usage.total_tokens"
	stream := answer{"Content-Type": "Text/Event-Stream; charset=utf-8"}
	for name, tc := range map[string]struct {
		cost   string
		status int
		header answer
		body   string
		want   int64
	}{
		"header below the reserve": {header, 200, answer{"X-Tokens": " 7"}, "", 7},
		"header past the limit":    {header, 200, answer{"X-Tokens": "1500"}, "", 1500},
		"header of zero":           {header, 200, answer{"X-Tokens": "0"}, "", 0},
		"malformed header":         {header, 200, answer{"X-Tokens": "-5"}, "", 100},
		"JSON":                     {body, 200, nil, `{"total_tokens": 1, "usage": {"total_tokens": 250}}`, 250},
		"event stream":             {body, 200, stream, "data: {}\n\ndata: {\"usage\": {\"total_tokens\": 42}}\n\ndata: [DONE]\n\n", 42},
		"stream cut short":         {body, 200, stream, "data: {}\n\n", 100},
		"upstream error":           {body, 502, nil, "", 1},
	} {
		r := start(t, "rules: [{name: llm, limit: 1000/day, cost: {reserve: 100, "+tc.cost+"}}]")
		d := r.decide()
		equal(t, name+": reserved", r.used("llm", defaultClient), 100)
		equal(t, name+": reads the body", d.ReadsBody(), tc.cost == body)
		d.Answered(tc.status, tc.header)
		for _, c := range []byte(tc.body) {
			d.Write([]byte{c})
		}
		d.Done()
		equal(t, name, r.used("llm", defaultClient), tc.want)
		equal(t, name+": the next request", r.decide().Allowed(), tc.want <= 900)
	}
}

func TestShedRequestGetsEverythingBack(t *testing.T) {
	r := start(t, "rules: [{name: a, limit: 5/hour, cost: 2}, {name: b, limit: 1/day}, {name: c, limit: 1/day, action: shadow, key: none}]")
	r.send("from 192.0.2.2")
	d := r.decide()
	d.Refund()
	d.Refund()
	equal(t, "used", [3]int64{r.used("a", defaultClient), r.used("b", defaultClient), r.used("c", "")}, [3]int64{0, 0, 1})
	r.expect("200")
	r.decide().Refund()
	r.expect("429")
}

func TestRefusalLogsAreSampled(t *testing.T) {
	r := start(t, "rules: [{name: flood, match: {path: /}, limit: 0/s}, {name: rare, match: {path: /rare}, limit: 0/s}]")
	for range 5000 {
		r.send()
		r.pass(time.Millisecond)
	}
	r.send("/rare")
	r.must(r.Close())
	if lines := strings.Count(r.logs.String(), "rule=flood"); lines < 5 || lines > 20 {
		t.Errorf("%d lines for five seconds of refusals", lines)
	}
	contains(t, r.logs.String(), "rule=rare")
}

func TestStuckLogHoldsUpNoDecision(t *testing.T) {
	reader, writer := io.Pipe()
	go reader.Read(make([]byte, 4096)) // the line of the start
	var seconds atomic.Int64
	n, err := node.New(node.Config{
		Limit:  "0/s",
		Logger: slog.New(slog.NewTextHandler(writer, nil)),
		Now:    func() time.Time { return time.Unix(epoch.Unix()+seconds.Load(), 0) },
	})
	if err != nil {
		t.Fatal(err)
	}
	defer n.Close()
	defer reader.Close()
	for range 1000 {
		seconds.Add(1)
		n.Allow("default", defaultClient)
	}
	equal(t, "refusals", n.Tallies()[0].Count, 1000)
}
