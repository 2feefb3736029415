package node_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/rules"
)

func TestNamedKeyIsTheSameBucket(t *testing.T) {
	for key, tc := range map[string][2]string{
		"ip":                   {"2001:db8::ffff", "from 2001:db8::1"},
		"consumer":             {"a", "X-API-Key: key-a"},
		`"header:User"`:        {"alice", "User: alice"},
		`["query:tenant", ip]`: {"acme," + defaultClient, "/?tenant=acme"},
		"none":                 {"", "/"},
	} {
		r := start(t, "rules: [{name: r, limit: 3/hour, key: "+key+"}]")
		r.addConsumer(store.Consumer{Name: "a"})
		r.check(node.Item{Rule: "r", Key: tc[0], Terms: node.Terms{Cost: 2}})
		r.expect("200 429", tc[1])
	}
}

func TestLookForceAndRefund(t *testing.T) {
	r := start(t, "rules: [{name: r, key: consumer, limit: 10/day}]")
	for i, step := range []struct {
		terms     node.Terms
		allowed   bool
		remaining int64
	}{
		{node.Terms{Look: true}, true, 10},
		{node.Terms{Cost: 8}, true, 2},
		{node.Terms{Cost: 3}, false, 2},
		{node.Terms{Cost: 5, Force: true}, true, 0},
		{node.Terms{Look: true}, false, 0},
		{node.Terms{Cost: 4, Refund: true}, true, 1},
		{node.Terms{Cost: 99, Refund: true}, true, 10},
	} {
		d := r.check(node.Item{Rule: "r", Key: "a", Terms: step.terms})
		if s, _ := d.Standing(); d.Allowed() != step.allowed || s.Allowed != step.allowed || s.Remaining != step.remaining {
			t.Errorf("step %d: %v, %+v", i, d.Outcome, s)
		}
	}
	equal(t, "tallies", r.tallies(), "r admitted=1, r refused=1")
}

func TestItemsAreAllOrNothing(t *testing.T) {
	r := start(t, `rules:
  - {name: a, match: {attrs: {a: "*"}}, key: "attr:a", limit: 1/hour, algorithm: fixed-window}
  - {name: b, match: {attrs: {b: "*"}}, key: "attr:b", limit: 2/hour, algorithm: fixed-window}`)
	descriptors := []node.Item{{Request: request("attr b=x")}, {Request: request("attr c=x")}, {Request: request("attr a=x")}}
	equal(t, "first", r.check(descriptors...).Outcome, node.Admitted)
	d := r.check(descriptors...)
	equal(t, "second", d.Outcome, node.Refused)
	b, _ := d.Item(0)
	_, limited := d.Item(1)
	a, _ := d.Item(2)
	equal(t, "b", b, node.Standing{Rule: "b", Allowed: true, Limit: 2, Period: time.Hour, Remaining: 1, Reset: time.Hour})
	equal(t, "c is limited", limited, false)
	equal(t, "a", a, node.Standing{Rule: "a", Limit: 1, Period: time.Hour, Reset: time.Hour, RetryAfter: time.Hour})

	twice := r.check(descriptors[0], descriptors[0])
	equal(t, "one key twice", twice.Outcome, node.Refused)
	expectHeaders(t, headersOf(twice), `RateLimit-Policy: "b";q=2;w=3600`)
	equal(t, "once", r.check(descriptors[0]).Outcome, node.Admitted)
}

func TestLimitOverrides(t *testing.T) {
	r := start(t, `rules: [{name: r, key: "attr:k", limit: 1/hour}]`)
	terms := node.Terms{Limit: limitOf("3/minute")}
	for _, item := range []node.Item{{Request: request("attr k=x"), Terms: terms}, {Key: "no rule", Terms: terms}} {
		for i := range 4 {
			equal(t, "allowed", r.check(item).Allowed(), i < 3)
		}
	}
}

func TestBadItemsSpendNothing(t *testing.T) {
	r := start(t, "rules: [{name: r, key: consumer, limit: 10/day}]")
	good := node.Item{Rule: "r", Key: "a", Terms: node.Terms{Force: true}}
	for i, tc := range []struct {
		item node.Item
		want error
	}{
		{node.Item{Rule: "other", Key: "a"}, node.ErrUnknownRule},
		{node.Item{Key: "a"}, node.ErrUnknownRule},
		{node.Item{Rule: "r"}, node.ErrBadKey},
		{node.Item{Rule: "r", Key: strings.Repeat("x", node.MaxKeySize+1)}, node.ErrBadKey},
		{node.Item{Rule: "r", Key: "a", Terms: node.Terms{Cost: -1}}, node.ErrBadTerms},
		{node.Item{Rule: "r", Key: "a", Terms: node.Terms{Look: true, Force: true}}, node.ErrBadTerms},
		{node.Item{Rule: "r", Key: "a", Terms: node.Terms{Limit: &rules.Limit{Count: 1}}}, node.ErrBadTerms},
	} {
		var d node.Decision
		if err := r.Check([]node.Item{good, tc.item}, &d); !errors.Is(err, tc.want) || d.Allowed() {
			t.Errorf("case %d: %v, %v", i, d.Outcome, err)
		}
	}
	equal(t, "used", r.used("r", "a"), 0)
}

func TestDoorsThatSeeNoAnswer(t *testing.T) {
	r := start(t, `rules:
  - {name: llm, limit: 1000/day, cost: {response_header: X-Tokens, reserve: 100}}
  - {name: login, limit: 9/day, count: {status: [401]}}
  - {name: flight, concurrency: 1}`)
	var d node.Decision
	for range 3 {
		r.must(r.DecideOnly(request(), node.Terms{}, &d))
		equal(t, "outcome", d.Outcome, node.Admitted)
	}
	equal(t, "used", [3]int64{r.used("llm", defaultClient), r.used("login", defaultClient), r.used("flight", defaultClient)}, [3]int64{3, 3, 0})
	r.must(r.Close())
	equal(t, "warnings", strings.Count(r.logs.String(), "never sees the upstream's answer"), 3)
}

func TestSetAndResetAKey(t *testing.T) {
	r := start(t, "rules: [{name: r, key: consumer, limit: 2/day, ban_for: 1h, plans: {pro: {limit: 10/day}}}]")
	r.addConsumer(store.Consumer{Name: "a", Plan: "pro"})
	state, err := r.SetKey("r", "a", "", 9)
	r.must(err)
	equal(t, "state", state, node.KeyState{Rule: "r", Key: "a", Plan: "pro", Limit: "10/day", Used: 9, Remaining: 1, ResetAfterMS: 86_400_000})
	r.expect("200 429", "X-API-Key: key-a")
	state, _ = r.Key("r", "a", "")
	equal(t, "banned", state.Banned, true)
	_, err = r.SetKey("r", "a", "", 0)
	r.must(err)
	equal(t, "after a reset", r.admitted(11, "X-API-Key: key-a"), 10)
}

func TestAllowRefusesWhatWouldWait(t *testing.T) {
	r := start(t, "rules: [{name: r, key: consumer, limit: 1/s, action: delay}]")
	for i, want := range []bool{true, false, false} {
		if allowed, err := r.Allow("r", "a"); allowed != want || err != nil {
			t.Errorf("call %d: %v, %v", i, allowed, err)
		}
	}
	r.pass(time.Second)
	allowed, _ := r.Allow("r", "a")
	equal(t, "a second later", allowed, true)
	equal(t, "tallies", r.tallies(), "r admitted=2, r refused=2")
}

func TestWait(t *testing.T) {
	n, err := node.New(node.Config{Logger: quiet, Rules: `rules:
  - {name: reject, key: none, limit: 50/s, burst: 1}
  - {name: delay, key: none, limit: 50/s, burst: 1, action: delay}
  - {name: slow, key: none, limit: 1/day, algorithm: token-bucket}
  - {name: shut, key: none, limit: 0/s}`})
	if err != nil {
		t.Fatal(err)
	}
	defer n.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, rule := range []string{"reject", "delay"} {
		began := time.Now()
		for range 4 {
			equal(t, rule, n.Wait(ctx, rule, ""), nil)
		}
		if took := time.Since(began); took < 59*time.Millisecond {
			t.Errorf("%s: four turns took %v", rule, took)
		}
	}
	equal(t, "the first of the day", n.Wait(ctx, "slow", ""), nil)
	for rule, want := range map[string]error{"slow": context.DeadlineExceeded, "shut": node.ErrRefused, "typo": node.ErrUnknownRule} {
		if err := n.Wait(ctx, rule, ""); !errors.Is(err, want) || ctx.Err() != nil {
			t.Errorf("%s: got %v, want %v at once", rule, err, want)
		}
	}
}
