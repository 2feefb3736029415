package check_test

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy/access"
)

const tenADay = "rules: [{name: api, key: 'header:User', limit: 10/day, plans: {pro: {limit: 99/day}}}]"

func TestAnswers(t *testing.T) {
	r := start(t, tenADay)
	r.post("/v1/check", `{"rule": "api", "key": "alice", "cost": 9}`).expect(t, 200,
		`{"allowed":true,"rule":"api","limit":10,"remaining":1,"reset_after_ms":86400000,"retry_after_ms":0,"outcome":"admitted"}`,
		"Content-Type: application/json", "X-RateLimit-Remaining: 1", `RateLimit: "api";r=1;t=86400`, "Retry-After: ")
	r.post("/v1/check", `{"rule": "api", "key": "alice", "cost": 2}`).expect(t, 429,
		`{"allowed":false,"rule":"api","limit":10,"remaining":1,"reset_after_ms":86400000,"retry_after_ms":86400000,"outcome":"refused"}`,
		"Content-Type: application/json", "Retry-After: 86400")
	r.post("/v1/check", `{"rule": "api", "key": "bob", "cost": 11}`).expect(t, 429, `"retry_after_ms":null`, "Retry-After: ")
	r.post("/v1/check", `{"rule": "api", "key": "bob", "plan": "pro"}`).expect(t, 200, `"remaining":98`)
	r.post("/v1/check", `{"key": "bob", "limit": "3/minute"}`).expect(t, 200, `"limit":3,"remaining":2`)
	r.post("/v1/check", `{"path": "/"}`).expect(t, 200, `{"allowed":true,"rule":null,"limit":null`, "X-RateLimit-Limit: ")
}

func TestLookForceAndRefund(t *testing.T) {
	r := start(t, tenADay)
	for _, step := range []struct {
		path, terms string
		status      int
		used        int64
	}{
		{"/v1/check", `"cost": 0`, 200, 0},
		{"/v1/check", `"cost": null`, 200, 1},
		{"/v1/check", `"cost": 7.0`, 200, 8},
		{"/v1/check", `"cost": 5, "force": true`, 200, 13},
		{"/v1/check", `"cost": 0`, 429, 13},
		{"/v1/refund", `"cost": 4`, 200, 9},
		{"/v1/refund", `"cost": 0`, 200, 9},
		{"/v1/refund", `"force": false`, 200, 8},
		{"/v1/refund", `"cost": 1e6`, 200, 0},
	} {
		r.post(step.path, `{"rule": "api", "key": "alice", `+step.terms+`}`).expect(t, step.status)
		if used := r.used("api", "alice"); used != step.used {
			t.Fatalf("after %s with %s, %d are used, want %d", step.path, step.terms, used, step.used)
		}
	}
}

func TestEveryWayToAKeyIsOneBucket(t *testing.T) {
	r := start(t, tenADay)
	r.post("/v1/check", `{"rule": "api", "key": "42"}`)
	r.post("/v1/check", "\ufeff{\r\n\"rule\": \"api\", \"key\": 42}\r\n")
	r.post("/v1/check", `{"rule": "\u0061pi", "key": "\u00342"}`)
	r.post("/v1/check", `{"headers": {"user": ["42"]}}`)
	r.post("/v1/check", `{"rule": "api", "key": "42", "path": null, "checks": null}`)
	r.post("/v1/check", `{"rule": null, "checks": [{"rule": "api", "key": "42", "checks": null}]}`)
	r.post("/v1/auth", "", "User: 42").expect(t, 200, "X-RateLimit-Remaining: 3")
}

func TestDescribedRequests(t *testing.T) {
	r := start(t, `rules:
  - {name: login, match: {host: shop.example, path: /login, methods: [POST]}, key: ["json:user", ip], limit: 5/day}
  - {name: search, match: {query: {q: "*"}, attrs: {tier: free}}, key: "attr:tenant", limit: 5/day}
  - {name: paid, match: {path: /paid}, key: consumer, limit: 5/day}`)
	r.addConsumer("ann", "")
	const login = `"method": "POST", "ip": "203.0.113.9", "headers": {"Content-Type": "application/json"}, "body": "{\"user\": \"ann\"}"`
	r.post("/v1/check", `{"host": "shop.example", "path": "/a/../LOGIN", `+login+`}`).expect(t, 200, `"rule":"login"`)
	r.post("/v1/check", `{"path": "https://shop.example/login", `+login+`}`).expect(t, 200, `"remaining":3`)
	r.post("/v1/check", `{"rule": "login", "key": "ann,203.0.113.9"}`).expect(t, 200, `"remaining":2`)
	r.post("/v1/check", `{"path": "/?q=x", "attrs": {"tier": "free", "tenant": 7}, "cost": 2}`).expect(t, 200, `"rule":"search"`, `"remaining":3`)
	r.post("/v1/check", `{"path": "/paid", "headers": {"X-API-Key": "key-ann"}}`).expect(t, 200, `"rule":"paid"`)
	r.post("/v1/check", `{"path": "/paid", "ip": "::1", "headers": {"X-API-Key": "wrong"}}`).expect(t, 401, `"allowed":false`, `"outcome":"unauthorized"`)
}

func TestBatchesAreAllOrNothing(t *testing.T) {
	r := start(t, tenADay)
	const batch = `{"checks": [{"rule": "api", "key": "a"}, {"path": "/"}, {"rule": "api", "key": "b", "cost": 6}]}`
	r.post("/v1/check", batch).expect(t, 200, `{"allowed":true,"rule":"api","limit":10,"remaining":4,`)
	r.post("/v1/check", batch).expect(t, 429, `"checks":[{"allowed":true,"rule":"api","limit":10,"remaining":9,`,
		`},{"allowed":true,"rule":null,`, `},{"allowed":false,"rule":"api","limit":10,"remaining":4,`)
	r.post("/v1/refund", batch).expect(t, 200, `"remaining":10`)
}

func TestBadCallsNameTheCauseAndSpendNothing(t *testing.T) {
	r := start(t, tenADay)
	const good = `{"rule": "api", "key": "a", "force": true}`
	for body, cause := range map[string]string{
		``:                              "not JSON",
		`{"rule": "api", "key": "a"`:    "not JSON",
		`{"rule": "api", "key": "a"} x`: "not JSON",
		`{"rule": "api", "key": "a\q"}`: "not JSON",
		`{"rule": "api", "key": 1-2}`:   "not JSON",
		strings.Repeat("[", 1<<20):      "not JSON",
		strings.Repeat("[", 400) + strings.Repeat("]", 400): "300 deep",
		`[]`:                           "a check is an object",
		`{}`:                           `give \"rule\" and \"key\"`,
		`{"limit": "1/s"}`:             `give \"rule\" and \"key\"`,
		`{"rule": "api"}`:              "it is empty",
		`{"rule": "api", "key": true}`: "must be a string",
		`{"rule": "api", "key": "a", "key": "b"}`:                     "given twice",
		`{"rule": "api", "key": "a", "costs": 1}`:                     `did you mean \"cost\"`,
		`{"rule": "api", "key": "a", "cost": -1}`:                     "is -1, and must be a whole number",
		`{"rule": "api", "key": "a", "cost": 0.5}`:                    "whole number",
		`{"rule": "api", "key": "a", "cost": "1"}`:                    "whole number",
		`{"key": "a", "limit": "1/s", "cost": 1e99}`:                  "whole number",
		`{"rule": "api", "key": "a", "force": 1}`:                     "true or false",
		`{"rule": "api", "key": "a", "path": "/"}`:                    "not both",
		`{"key": "a", "limit": "often"}`:                              "is not a limit",
		`{"path": "login"}`:                                           "must start with /",
		`{"ip": "203.0.113.9:80"}`:                                    "no address",
		`{"headers": ["a"]}`:                                          "must be an object",
		`{"checks": []}`:                                              "1 to 256",
		`{"checks": [` + good + `], "cost": 2}`:                       "stand alone",
		`{"checks": [` + good + `, {"cost": -1}]}`:                    "item 1",
		`{"checks": [` + good + `, {"rule": "api"}]}`:                 "item 1",
		`{"checks": [` + strings.Repeat(good+",", 256) + good + `]}`:  "1 to 256",
		`{"attrs": {"a": [` + strings.Repeat("1,", 1024) + `1]}}`:     "more than 1024",
		`{"attrs": {"a": [` + strings.Repeat("1,", 400_000) + `1]}}`:  "more than 32768 values",
		`{"key": "` + strings.Repeat(`\",`, 40_000) + `"}`:            "or describe a request",
		`{"rule": "api", "key": "` + strings.Repeat("k", 8193) + `"}`: "the most is 8192",
	} {
		r.post("/v1/check", body).expect(t, 400, cause, "Content-Type: application/problem+json")
	}
	r.post("/v1/check", `{"checks": [`+good+`, {"rule": "apo", "key": "a"}]}`).expect(t, 404, `unknown rule \"apo\"`)
	r.post("/v1/refund", good).expect(t, 400, "cannot be forced")
	r.post("/v1/checks", good).expect(t, 404, "this port serves")
	r.post("/v1/check", good, "Origin: https://page.example").expect(t, 403, "a web page")
	send(t, "PUT", "http://"+r.addr+"/v1/check", good).expect(t, 405, "Allow: POST")
	if used := r.used("api", "a"); used != 0 {
		t.Errorf("%d were spent", used)
	}
}

func TestBodyLimit(t *testing.T) {
	r := start(t, tenADay)
	for size, status := range map[int]int{1 << 20: 200, 1<<20 + 1: 413} {
		const call = `{"rule": "api", "key": "a"}`
		body := call + strings.Repeat(" ", size-len(call))
		r.post("/v1/check", body).expect(t, status)
		chunked, err := http.Post("http://"+r.addr+"/v1/check", "", io.MultiReader(strings.NewReader(body)))
		if must(t, err); chunked.StatusCode != status {
			t.Errorf("%d bytes in chunks: status %d, want %d", size, chunked.StatusCode, status)
		}
	}
}

func TestActions(t *testing.T) {
	r := start(t, `rules:
  - {name: drop, match: {path: /drop}, limit: 0/s, action: drop}
  - {name: teapot, match: {path: /tea}, limit: 0/s, response: {status: 418, body: tea, content_type: text/plain}}
  - {name: paced, match: {path: /paced}, key: none, limit: 20/s, burst: 1, action: delay}
  - {name: slow, match: {path: /slow}, key: none, limit: 1/hour, action: delay, max_delay: 2h}`)
	r.post("/v1/check", `{"rule": "drop", "key": "::1"}`).expect(t, 429, `"outcome":"dropped"`)
	r.post("/v1/auth", "", "X-Forwarded-Uri: /drop").expect(t, 429)
	r.post("/v1/check", `{"rule": "teapot", "key": "::1"}`).expect(t, 429, "Content-Type: application/json")
	r.post("/v1/auth", "", "X-Forwarded-Uri: /tea").expect(t, 418, "tea", "Content-Type: text/plain")

	began := time.Now()
	r.post("/v1/check", `{"rule": "paced"}`).expect(t, 200)
	r.post("/v1/check", `{"rule": "paced"}`).expect(t, 200)
	r.post("/v1/auth", "", "X-Forwarded-Uri: /paced").expect(t, 200)
	if took := time.Since(began); took < 150*time.Millisecond {
		t.Errorf("waits of 50 and 100 ms took %v", took)
	}
	r.post("/v1/check", `{"rule": "slow"}`).expect(t, 200)
	r.post("/v1/check", `{"rule": "slow", "cost": 0}`).expect(t, 200, `"remaining":0`) // and not an hour later
}

func TestAccess(t *testing.T) {
	const call = `{"rule": "api", "key": "a"}`
	networks := func(cidr string) []netip.Prefix { return []netip.Prefix{netip.MustParsePrefix(cidr)} }
	r := startWith(t, node.Config{Rules: tenADay}, access.Policy{Token: token, Networks: networks("127.0.0.0/8")})
	for _, path := range []string{"/v1/check", "/v1/refund", "/v1/auth"} {
		r.post(path, call).expect(t, 401, "token is missing or wrong")
		r.post(path, call, "X-Tidegate-Token: "+token+"x").expect(t, 401)
		r.post(path, call, "X-Tidegate-Token: "+token).expect(t, 200)
	}
	r.post("/v1/check", call, "Authorization: bearer "+token).expect(t, 200)
	r.post("/v1/auth", "", "Authorization: Bearer "+token).expect(t, 401)
	r.post("/readyz", "").expect(t, 200)
	r.node.Drain()
	r.post("/readyz", "").expect(t, 503)

	r = startWith(t, node.Config{Rules: tenADay}, access.Policy{Token: token, Networks: networks("10.0.0.0/8")})
	r.post("/v1/check", call, "X-Tidegate-Token: "+token, "X-Forwarded-For: 10.0.0.1").expect(t, 403, "allowed networks")
}

func TestABodyThatIsNotReadIsNotTakenForACall(t *testing.T) {
	r := start(t, tenADay)
	const call = `{"rule": "api", "key": "a"}`
	inner := fmt.Sprintf("POST /v1/check HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", len(call), call)
	for skip := range 3 {
		r.post("/v1/auth", strings.Repeat("\n", skip)+inner).expect(t, 200)
	}
	r.post("/v1/check", call).expect(t, 200, `"remaining":9`)
}

func TestUsageKeepsEachCallersName(t *testing.T) {
	r := start(t, "rules: [{name: api, key: consumer, limit: 10/day}]")
	for _, name := range []string{"ann", "bob", "cat", "bob"} {
		r.post("/v1/check", `{"rule": "api", "key": "`+name+`", "plan": "`+name+`s"}`)
	}
	usage, err := r.node.Usage(t.Context(), node.UsageQuery{})
	must(t, err)
	var got []string
	for _, line := range usage.Lines {
		got = append(got, fmt.Sprint(line.Consumer, " ", line.Plan, " ", line.Requests))
	}
	if got := strings.Join(got, ", "); got != "ann anns 1, bob bobs 2, cat cats 1" {
		t.Error(got)
	}
}
