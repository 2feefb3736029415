package node_test

// Faults that other rate limiters have had, restated for one node.

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/node"
)

var algorithms = []string{"token-bucket", "leaky-bucket", "fixed-window", "sliding-window", "sliding-log"}

func forEachAlgorithm(t *testing.T, limit string, test func(*testing.T, *rig)) {
	for _, algorithm := range algorithms {
		t.Run(algorithm, func(t *testing.T) {
			test(t, start(t, fmt.Sprintf("rules: [{name: r, limit: %s, algorithm: %s, action: reject}]", limit, algorithm)))
		})
	}
}

func TestRetryAfterIsRoundedUp(t *testing.T) {
	r := start(t, "rules: [{name: r, limit: 1/2s}]")
	r.expect("200")
	r.pass(300 * time.Millisecond)
	expectHeaders(t, headersOf(r.send()), "Retry-After: 2")
	r.pass(1400 * time.Millisecond)
	expectHeaders(t, headersOf(r.send()), "Retry-After: 1")
	r.pass(time.Second)
	r.expect("200")
}

func TestWaitingAsToldGetsIn(t *testing.T) {
	forEachAlgorithm(t, "3/7s", func(t *testing.T, r *rig) {
		random := rand.New(rand.NewPCG(1, 2))
		for range 200 {
			r.pass(time.Duration(random.Int64N(int64(2 * time.Second))))
			if d := r.send(); !d.Allowed() {
				wait, err := strconv.Atoi(headersOf(d).Get("Retry-After"))
				r.must(err)
				r.pass(time.Duration(wait) * time.Second)
				r.expect("200")
			}
		}
	})
}

func TestWaitsAreTheTimeLeft(t *testing.T) {
	r := start(t, "rules: [{name: r, limit: 1/10s, algorithm: fixed-window}]")
	r.expect("200")
	r.pass(6 * time.Second)
	d := r.send()
	expectHeaders(t, headersOf(d), "Retry-After: 4", `RateLimit: "r";r=0;t=4`, resetAt(epoch.Add(10*time.Second)))
	contains(t, string(d.Body()), "Try again in 4 s.")
}

func TestHeadersDescribeTheRuleThatRefuses(t *testing.T) {
	r := start(t, `rules:
  - {name: day, limit: 1000/day}
  - {name: minute, limit: 3/minute, algorithm: fixed-window}
  - {name: hour, limit: 3/hour, algorithm: fixed-window, match: {path: /both}}`)
	r.expect("200 200 200", "/both")
	expectHeaders(t, headersOf(r.send()),
		"X-RateLimit-Limit: 3", "X-RateLimit-Remaining: 0", resetAt(epoch.Add(time.Minute)), "Retry-After: 60")
	d := r.send("/both")
	expectHeaders(t, headersOf(d), "Retry-After: 3600", resetAt(epoch.Add(time.Hour)))
	contains(t, string(d.Body()), `"violated-policies":["minute","hour"]`)
}

func TestPartTokensCarryOver(t *testing.T) {
	r := start(t, "rules: [{name: r, limit: 10/s, burst: 5}]")
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		r.expect("200")
		r.pass(time.Duration(120+random.IntN(11)) * time.Millisecond)
	}
}

func TestRefusalsAreFree(t *testing.T) {
	r := start(t, "rules: [{name: r, limit: 5/s, algorithm: sliding-window}]")
	for second := range 10 {
		passed := 0
		for range 10 {
			passed += r.admitted(1)
			r.pass(100 * time.Millisecond)
		}
		if passed < 4 || passed > 5 {
			t.Errorf("%d passed in second %d", passed, second)
		}
	}
}

func TestCostAboveTheBurstPromisesNoWait(t *testing.T) {
	r := start(t, "rules: [{name: r, limit: 10/s, burst: 3, cost: {request_header: X-Cost}}]")
	d := r.send("X-Cost: 4")
	equal(t, "status", d.Status(), 429)
	expectHeaders(t, headersOf(d), "Retry-After:")
	contains(t, string(d.Body()), "more than the limit ever allows")
	r.expect("200 429", "X-Cost: 3")
}

func TestRefundsStopAtZero(t *testing.T) {
	forEachAlgorithm(t, "4/hour", func(t *testing.T, r *rig) {
		fresh := r.admitted(10, "from 192.0.2.2")
		r.expect("200")
		r.check(node.Item{Rule: "r", Key: defaultClient, Terms: node.Terms{Cost: 3, Refund: true}})
		equal(t, "admitted", r.admitted(10), fresh)
	})
}

func TestLimitZeroRefusesAll(t *testing.T) {
	forEachAlgorithm(t, "0/s", func(_ *testing.T, r *rig) { r.expect("429") })
}

func TestParallelRequestsAreCountedExactly(t *testing.T) {
	r := start(t, "rules: [{name: r, limit: 50/hour}, {name: site, key: none, limit: 1000/hour}]")
	var passed atomic.Int64
	var clients sync.WaitGroup
	for range 100 {
		clients.Go(func() { passed.Add(int64(r.admitted(5))) })
	}
	clients.Wait()
	equal(t, "admitted", passed.Load(), 50)
	equal(t, "tallies", r.tallies(), "r admitted=50, r refused=450, site admitted=50")
}

func TestRefusalChargesNoRule(t *testing.T) {
	r := start(t, `rules: [{name: site, key: none, limit: 10/hour}, {name: user, key: "header:User", limit: 2/hour}]`)
	equal(t, "the greedy user", r.admitted(20, "User: greedy"), 2)
	for _, user := range []string{"a", "b", "c", "d"} {
		r.expect("200 200", "User: "+user)
	}
	r.expect("429", "User: e")
}

func TestShadowRuleCountsWhatItWouldRefuse(t *testing.T) {
	r := start(t, "rules: [{name: r, limit: 5/hour, action: shadow}]")
	equal(t, "admitted", r.admitted(50), 50)
	equal(t, "tallies", r.tallies(), "r admitted=5, r shadowed=45")
	equal(t, "headers", len(r.send().Headers()), 0)
}

func TestTwinRulesCountApart(t *testing.T) {
	r := start(t, "rules: [{name: a, match: {path: /a}, limit: 3/hour}, {name: b, match: {path: /b}, limit: 3/hour}]")
	r.expect("200 200 200 429", "/a")
	r.expect("200 200 200 429", "/b")
}

func TestRaisingALimitKeepsWhatWasSpent(t *testing.T) {
	for _, algorithm := range []string{"token-bucket", "fixed-window", "sliding-window", "sliding-log"} {
		const source = "rules: [{name: r, limit: %d/hour, algorithm: %s}]"
		r := start(t, fmt.Sprintf(source, 10, algorithm))
		equal(t, algorithm+" before", r.admitted(13), 10)
		r.apply(fmt.Sprintf(source, 15, algorithm))
		equal(t, algorithm+" after", r.admitted(6), 5)
	}
}

func TestUnrelatedEditsKeepCounts(t *testing.T) {
	const mine = "rules:\n- {name: r, limit: 1/hour}\n"
	r := start(t, mine)
	r.expect("200")
	for _, source := range []string{mine, "rules:\n- {name: first, limit: 9/s}\n- {name: r, limit: 1/hour}", mine} {
		r.apply(source)
		r.expect("429")
	}
	equal(t, "tallies", r.tallies(), "r admitted=1, r refused=3")
}

func TestForgedForwardedForGainsNothing(t *testing.T) {
	r := startWith(t, node.Config{Limit: "2/hour", TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}})
	var viaProxy, direct int
	for i := range 5 {
		viaProxy += r.admitted(1, "from 10.0.0.1", fmt.Sprintf("X-Forwarded-For: 198.51.100.%d, 203.0.113.7", i))
		direct += r.admitted(1, "from 203.0.113.8", fmt.Sprintf("X-Forwarded-For: 198.51.100.%d", i))
	}
	equal(t, "through the proxy", viaProxy, 2)
	equal(t, "directly", direct, 2)
	r.expect("429", "from 203.0.113.7")
}

func TestAddressesCountHoweverSpelt(t *testing.T) {
	r := startWith(t, node.Config{Limit: "2/hour"})
	for _, step := range [][2]string{
		{"192.0.2.1", "200"}, {"::ffff:192.0.2.1", "200"}, {"::ffff:c000:201", "429"}, {"::ffff:192.0.2.2", "200"},
		{"2001:db8::1", "200"}, {"2001:DB8:0:0:ffff::2%eth0", "200"}, {"2001:0db8::3", "429"}, {"2001:db8:0:1::1", "200"},
	} {
		r.expect(step[1], "from "+step[0])
	}
}

func TestPathSpellingsShareACount(t *testing.T) {
	for _, rule := range []string{"match: {path: /api/login}", "key: path"} {
		r := start(t, "rules: [{name: r, limit: 2/hour, "+rule+"}]")
		r.expect("200 200", "/api/login")
		for _, path := range []string{"/api//login", "//api/login", "/api/Login", "/api/login/", "/api/./%6cogin"} {
			r.expect("429", path)
		}
	}
}

func TestMissingKeyFollowsTheRule(t *testing.T) {
	for onMissing, want := range map[string]string{"ip": "200 429", "skip": "200 200", "reject": "401 401"} {
		r := start(t, `rules: [{name: r, key: "header:Tenant", limit: 1/hour, on_missing: `+onMissing+"}]")
		r.expect(want, "from 192.0.2.1")
		r.expect(want, "from 192.0.2.2")
		r.expect(want, "from 192.0.2.3", "Tenant:")
		r.expect("200 429", "Tenant: 192.0.2.1")
	}
}

func TestMissingKeyIsNamed(t *testing.T) {
	for key, want := range map[string]string{"json:email": "value for json:email", "consumer": "credential is missing"} {
		r := start(t, `rules: [{name: r, key: "`+key+`", limit: 1/hour, on_missing: reject}]`)
		if body := r.send("POST", "body email=a").Body(); !json.Valid(body) || !strings.Contains(string(body), want) {
			t.Errorf("key %s: got %s, want %q in it", key, body, want)
		}
	}
}

func TestReusedBuffersKeepKeysApart(t *testing.T) {
	r := start(t, `rules: [{name: r, key: "header:User", limit: 3/hour}]`)
	req, passed := request("User: user-000"), map[string]int{}
	var d node.Decision
	for i := range 500 {
		user := fmt.Sprintf("user-%03d", i%100)
		copy(req.Headers[0].Value, user)
		if r.Decide(req, &d); d.Allowed() {
			passed[user]++
		}
	}
	top := r.Top(t.Context(), "", 1000).Clients
	equal(t, "top clients", len(top), 100)
	for _, client := range top {
		equal(t, client.Key, [3]int64{int64(passed[client.Key]), client.Requests, client.Refused}, [3]int64{3, 5, 2})
	}
}

func TestQuotasRenewOnTheCalendar(t *testing.T) {
	for _, tc := range []struct{ terms, spent, renews string }{
		{"1/month", "2031-02-01T00:00:00Z", "2031-03-01T00:00:00Z"},
		{"1/month", "2032-02-01T00:00:00Z", "2032-03-01T00:00:00Z"},
		{"1/month", "2031-07-01T00:00:00Z", "2031-08-01T00:00:00Z"},
		{"1/day, timezone: Europe/Paris", "2031-03-30T00:00:00+01:00", "2031-03-31T00:00:00+02:00"},
		{"1/day, timezone: Europe/Paris", "2031-10-26T00:00:00+02:00", "2031-10-27T00:00:00+01:00"},
	} {
		spent, _ := time.Parse(time.RFC3339, tc.spent)
		renews, _ := time.Parse(time.RFC3339, tc.renews)
		r := start(t, "rules: [{name: r, limit: "+tc.terms+"}]")
		r.setTime(spent)
		expectHeaders(t, headersOf(r.send()), resetAt(renews))
		r.setTime(renews.Add(-time.Millisecond))
		r.expect("429")
		r.setTime(renews)
		r.expect("200 429")
		r.pass(2 * time.Hour)
		r.expect("429")
	}
}

func TestIdleKeysGoUnprompted(t *testing.T) {
	t.Parallel()
	const keys = 20_000
	r := start(t, `rules: [{name: r, key: "header:User", limit: 5/2s, algorithm: fixed-window}]`)
	for i := range keys {
		r.Allow("r", strconv.Itoa(i))
	}
	equal(t, "keys", r.Stats().Keys, keys)
	eventually(t, "the keys have gone", func() bool {
		r.pass(time.Second)
		return r.Stats().Keys == 0
	})
}

func TestPreflightsHaveTheirOwnAllowance(t *testing.T) {
	r := start(t, `
cors: {origins: ["https://app.example"], credentials: true, preflight_limit: 4/hour}
rules: [{name: r, limit: 2/hour}]`)
	const origin = "Origin: https://app.example"
	preflight := []string{"OPTIONS", origin, "Access-Control-Request-Method: POST"}
	for _, want := range []string{"200", "200", "429"} {
		r.expect("200", preflight...)
		r.expect(want, "POST", origin)
	}
	refusal := headersOf(r.send("POST", origin))
	expectHeaders(t, refusal, "Access-Control-Allow-Origin: https://app.example", "Access-Control-Allow-Credentials: true", "Vary: Origin")
	contains(t, refusal.Get("Access-Control-Expose-Headers"), "Retry-After")
	expectHeaders(t, headersOf(r.send("POST", "Origin: https://other.example")), "Access-Control-Allow-Origin:")

	r.expect("429", "OPTIONS", origin)
	r.expect("429", append(preflight, "Content-Length: 9")...)
	r.expect("200 429", preflight...)
}
