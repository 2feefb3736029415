package proxy

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/node"
)

// plansByHeader takes consumer and plan from headers, with trusting.
const plansByHeader = "identity: {trusted: {consumer: header:X-User, plan: header:X-Plan}}\n"

var trusting = node.Config{TrustedProxies: loopback}

func (a answer) remaining() string {
	return strings.Join(a.header.Values("X-RateLimit-Remaining"), ",")
}

func TestTheClientGetsOneSetOfRateHeaders(t *testing.T) {
	t.Parallel()
	r := start(t, setup{rules: "{name: a, limit: 5/h}", upstream: answers(t,
		"HTTP/1.1 200 OK\nx-ratelimit-remaining: 77\nRateLimit-Reset: 9\nRateLimit: \"b\";r=77\nX-RateLimit-Scope: b\n\n")})
	got := r.get("/")
	equal(t, "remaining", got.remaining(), "4")
	equal(t, "RateLimit", len(got.header.Values("RateLimit")), 1)
	equal(t, "the upstream's reset", got.header.Get("RateLimit-Reset"), "")
	equal(t, "another of its headers", got.header.Get("X-RateLimit-Scope"), "b")
}

func TestExactlyTheLimitPassesOfParallelRequests(t *testing.T) {
	t.Parallel()
	a := newApp(t, says("ok"))
	r := start(t, setup{upstream: a.URL, rules: "{name: a, limit: 50/day}"})
	var clients sync.WaitGroup
	for range 100 {
		clients.Go(func() { r.statuses(5, "/") })
	}
	clients.Wait()
	equal(t, "requests at the upstream", a.requests.Load(), 50)
	eventually(t, "50 pass and 450 are refused", func() bool { return r.route().Responses == [5]uint64{1: 50, 3: 450} })
}

func TestKeysSurviveTheReuseOfBuffers(t *testing.T) {
	t.Parallel()
	w := start(t, setup{upstream: newApp(t, says("ok")).URL, rules: "{name: a, key: header:K, limit: 3/h}"}).dial()
	for round, want := range []int{200, 200, 200, 429, 429} {
		for key := 100; key < 200; key++ {
			equal(t, fmt.Sprint("round ", round, ", key ", key), w.send(fmt.Sprintf("GET / HTTP/1.1\nHost: h\nk: %d\n\n", key)).answer().status, want)
		}
	}
}

func TestNoSpellingGetsPastARule(t *testing.T) {
	t.Parallel()
	r := start(t, setup{upstream: newApp(t, says("ok")).URL, rules: "{name: a, match: {path: /api/login, host: h}, limit: 0/s}"})
	for _, first := range []string{
		"GET //api/login HTTP/1.1\nHost: h", "GET /api//Login/ HTTP/1.1\nHost: h", "GET /x/../api/%6cogin?a HTTP/1.1\nHost: h",
		"GET /api/login HTTP/1.1\nhOST: H:80", "GET http://h/api/login HTTP/1.1\nHost: other",
	} {
		equal(t, first, r.dial().send(first+"\n\n").answer().status, 429)
	}
}

func TestARefusedBodyGoesNowhere(t *testing.T) {
	t.Parallel()
	a := newApp(t, func(w http.ResponseWriter, r *http.Request) { io.WriteString(w, r.URL.Path) })
	r := start(t, setup{upstream: a.URL, rules: "{name: a, match: {methods: [POST]}, limit: 0/s}"})
	served := int64(0)
	for _, size := range []int{0, 1, 8 << 10, 64 << 10, 1 << 20} {
		body := strings.Repeat("x", size) + "GET /smuggled HTTP/1.1\r\nHost: h\r\n\r\n"
		for _, framed := range []string{
			fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body),
			fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(body), body),
		} {
			w := r.dial()
			go io.WriteString(w, "POST / HTTP/1.1\r\nHost: h\r\n"+framed+"GET /real HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n")
			equal(t, "status", w.answer().status, 429)
			if rest := w.rest(); rest != "" { // the body was discarded, where it might have closed the connection
				served++
				equal(t, "what followed is the real request", strings.HasSuffix(rest, "\n\n/real") && !strings.Contains(rest, "smuggled"), true)
			}
		}
	}
	equal(t, "requests at the upstream", a.requests.Load(), served)
}

func TestCostsComeFromTheAnswer(t *testing.T) {
	t.Parallel()
	const (
		fromJSON = "{response_json: usage.total_tokens, reserve: 100}"
		usage    = `{"usage": {"total_tokens": 40}}`
	)
	for name, c := range map[string]struct{ cost, contentType, body, want string }{
		"a header":        {"{response_header: X-Cost}", "text/plain", "", "970"},
		"JSON":            {fromJSON, "application/json", usage, "960"},
		"long JSON":       {fromJSON, "application/json", `{"text": "` + strings.Repeat("x", 200<<10) + `",` + usage[1:], "960"},
		"an event stream": {fromJSON, "text/event-stream", "data: {\"usage\": null}\n\ndata: " + usage + "\n\ndata: [DONE]\n\n", "960"},
		"no stated cost":  {fromJSON, "application/json", "{}", "900"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/free" {
					w.WriteHeader(http.StatusNoContent)
					return
				}
				equal(t, "may be compressed", r.Header.Get("Accept-Encoding") != "", c.cost != fromJSON)
				w.Header().Set("Content-Type", c.contentType)
				w.Header().Set("X-Cost", "30")
				for _, half := range []string{c.body[:len(c.body)*3/4], c.body[len(c.body)*3/4:]} {
					io.WriteString(w, half)
					http.NewResponseController(w).Flush()
				}
			})
			r := start(t, setup{upstream: a.URL, rules: "{name: a, limit: 1000/year, count: {status: [200]}, cost: " + c.cost + "}"})
			equal(t, "body", r.get("/", "Accept-Encoding: gzip").body, c.body)
			equal(t, "remaining", r.get("/free").remaining(), c.want)
		})
	}
}

func TestOnlyFailedLoginsCountAgainstTheAccountInTheBody(t *testing.T) {
	t.Parallel()
	a := newApp(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), "right") {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	for key, c := range map[string]struct{ format, contentType string }{
		"json:user": {`{"password": %[2]q, "user": %[1]q}`, "application/json"},
		"form:user": {"user=%s&password=%s", "application/x-www-form-urlencoded"},
	} {
		r := start(t, setup{upstream: a.URL, rules: "{name: a, key: " + key + ", limit: 2/h, count: {status: [401]}}"})
		var got []int
		for _, try := range []string{"ann right", "ann right", "ann right", "ann wrong", "ann wrong", "ann right", "bob right"} {
			user, password, _ := strings.Cut(try, " ")
			got = append(got, r.do("POST", "/", strings.NewReader(fmt.Sprintf(c.format, user, password)), "Content-Type: "+c.contentType).status)
		}
		equal(t, key, fmt.Sprint(got), "[200 200 200 401 401 429 200]")
	}
}

func TestDelayPacesRequests(t *testing.T) {
	t.Parallel()
	r := start(t, setup{upstream: newApp(t, says("ok")).URL, rules: "{name: a, limit: 10/s, burst: 1, action: delay}"})
	began := time.Now()
	equal(t, "statuses", r.statuses(4, "/"), "200 200 200 200")
	if took := time.Since(began); took < 290*time.Millisecond {
		t.Errorf("four requests at 10 a second took only %v", took)
	}
}

func TestADelayedClientThatLeavesGivesUpItsTurn(t *testing.T) {
	t.Parallel()
	a := newApp(t, says("ok"))
	r := start(t, setup{upstream: a.URL, rules: "{name: a, match: {path: /paced}, limit: 1/m, action: delay, max_delay: 90s}, {name: b, limit: 100/year, count: {status: [500]}}"})
	r.get("/paced")
	w := r.dial().send("GET /paced HTTP/1.1\nHost: h\n\n")
	eventually(t, "it waits", func() bool { return r.get("/").remaining() == "99" })
	equal(t, "one more than fits in max_delay", r.get("/paced").status, 429)
	w.Close()
	eventually(t, "it is refunded", func() bool { return r.get("/").remaining() == "100" })
}

func TestDropSaysNothing(t *testing.T) {
	t.Parallel()
	r := start(t, setup{upstream: deadURL(t), rules: "{name: a, limit: 0/s, action: drop}"})
	for _, rest := range []string{"\n", "Expect: 100-continue\nContent-Length: 1\n\n"} {
		equal(t, "answer", r.dial().send("POST / HTTP/1.1\nHost: h\n"+rest).rest(), "")
	}
}

func TestASlotComesBackHoweverTheRequestEnds(t *testing.T) {
	t.Parallel()
	for want, url := range map[int]string{
		200: newApp(t, says("ok")).URL,
		201: answers(t, "HTTP/1.1 201 Cut Short\nContent-Length: 9\n\nhi"),
		502: deadURL(t),
	} {
		r := start(t, setup{upstream: url, rules: oneAtATime, route: "max_in_flight: 1, queue: {size: 0}"})
		equal(t, "statuses", r.statuses(3, "/"), fmt.Sprint(want, want, want))
	}
}

func TestASlotComesBackIfAnExpectedBodyNeverDoes(t *testing.T) {
	t.Parallel()
	r := start(t, setup{upstream: newApp(t, echo).URL, rules: oneAtATime})
	w := r.dial().send("POST / HTTP/1.1\nHost: h\nExpect: 100-continue\nContent-Length: 3\n\n")
	w.head()
	equal(t, "while it is there", r.get("/").status, 429)
	w.Close()
	eventually(t, "the slot is free", func() bool { return r.get("/").status == 200 })
}

func TestAPageCanReadItsRefusal(t *testing.T) {
	t.Parallel()
	const page = "https://app.example.com"
	a := newApp(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Access-Control-Allow-Origin", page) })
	r := start(t, setup{upstream: a.URL, rules: "cors: {origins: [" + page + "]}\nrules: [{name: a, limit: 2/h}]"})
	for _, want := range []int{200, 200, 429} {
		equal(t, "preflight", r.do("OPTIONS", "/", nil, "Origin: "+page, "Access-Control-Request-Method: POST").status, 200)
		got := r.do("POST", "/", nil, "Origin: "+page)
		equal(t, "status", got.status, want)
		equal(t, "allowed origins", fmt.Sprint(got.header.Values("Access-Control-Allow-Origin")), "["+page+"]")
		exposed := got.header.Get("Access-Control-Expose-Headers")
		equal(t, "exposes "+exposed, strings.Contains(exposed, "Retry-After") && strings.Contains(exposed, "X-RateLimit-Remaining"), true)
	}
	equal(t, "another page", r.do("POST", "/", nil, "Origin: https://other.example").header.Get("Access-Control-Allow-Origin"), "")
}

func TestAPageCanReadTheProxysOwnAnswers(t *testing.T) {
	t.Parallel()
	const page = "https://app.example.com"
	a := newApp(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	r := start(t, setup{upstream: a.URL, route: "breaker: {failures: 1, open_for: 1h}", rules: "cors: {origins: [" + page + "]}\nrules: [{name: a, limit: 9/h}]"})
	for _, want := range []int{502, 503} {
		got := r.get("/", "Origin: "+page)
		equal(t, "status", got.status, want)
		equal(t, "allowed origin", got.header.Get("Access-Control-Allow-Origin"), page)
	}
}

func TestTheQueueServesPlansInOrderAndRefundsTheShed(t *testing.T) {
	t.Parallel()
	h := newHolder()
	r := start(t, setup{
		upstream: newApp(t, h.serve).URL, node: trusting, rules: plansByHeader + "rules: [{name: a, key: consumer, limit: 10/year}]",
		route: "max_in_flight: 1, queue: {size: 2, max_wait: 1m}, priority: [pro, free]",
	})
	ask := func(user, plan string) <-chan answer {
		return r.getLater("/hold?"+user, "X-User: "+user, "X-Plan: "+plan)
	}
	queued := func(n int) { eventually(t, "it is queued", func() bool { return r.route().Gate.Queued == n }) }
	ask("first", "free")
	receive(t, h.arrived)
	early := ask("early", "free")
	queued(1)
	late := ask("late", "free")
	queued(2)
	paying := ask("paying", "pro")

	shed := receive(t, late)
	equal(t, "shed", strconv.Itoa(shed.status)+" "+shed.header.Get("Retry-After")+" "+shed.remaining(), "503 1 10")
	close(h.letGo)
	equal(t, "order", receive(t, h.arrived)+" "+receive(t, h.arrived), "paying early")
	equal(t, "statuses", fmt.Sprint(receive(t, paying).status, receive(t, early).status), "200 200")
	equal(t, "what the shed client has left", receive(t, ask("late", "free")).remaining(), "9")
}

func TestAQueuedClientThatLeavesIsNotSentOn(t *testing.T) {
	t.Parallel()
	h := newHolder()
	a := newApp(t, h.serve)
	r := start(t, setup{upstream: a.URL, route: "max_in_flight: 1, queue: {max_wait: 1m}"})
	first := r.getLater("/hold")
	receive(t, h.arrived)
	w := r.dial().send("GET / HTTP/1.1\nHost: h\n\n")
	eventually(t, "it is queued", func() bool { return r.route().Gate.Queued == 1 })
	w.Close()
	eventually(t, "it has left", func() bool { return r.route().Gate.Queued == 0 })
	close(h.letGo)
	receive(t, first)
	equal(t, "requests at the upstream", a.requests.Load(), 1)
}
