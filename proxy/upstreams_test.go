package proxy

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// bodies sends n requests in turn, and returns the bodies of their answers.
func (r *rig) bodies(n int, target string, headers ...string) (all string) {
	for range n {
		all += r.get(target, headers...).body
	}
	return all
}

func TestTheFirstMatchingRouteTakesTheRequest(t *testing.T) {
	t.Parallel()
	r := start(t, setup{routes: fmt.Sprintf(
		"{match: {host: api.example.com, path: /v1/*}, upstreams: [%q]}, {match: {host: '*.example.com'}, upstreams: [%q]}",
		newApp(t, says("v1")).URL, newApp(t, says("rest")).URL)})
	equal(t, "both match", r.get("/v1/a", "Host: API.example.com:8080").body, "v1")
	equal(t, "another path", r.get("/v2", "Host: api.example.com").body, "rest")
	equal(t, "another host", r.get("/v1/a", "Host: www.example.com").body, "rest")
	equal(t, "no route", r.get("/v1/a", "Host: example.org").status, 404)
}

func TestUpstreamsShareEvenlyAndADeadOneFailsNoRequest(t *testing.T) {
	t.Parallel()
	r := start(t, setup{routes: fmt.Sprintf("{upstreams: [%q, %q, %q]}", newApp(t, says("a")).URL, deadURL(t), newApp(t, says("b")).URL)})
	equal(t, "a POST that meets the dead one", r.do("POST", "/", strings.NewReader("x")).status, 200)
	all := r.bodies(20, "/")
	equal(t, "shares of "+all, fmt.Sprint(strings.Count(all, "a"), strings.Count(all, "b")), "10 10")
	equal(t, "the dead one is healthy", r.route().Upstreams[1].Healthy, false)
}

// moody is an upstream that answers its name, with the status that it is given.
func moody(t *testing.T, name string) (*app, *atomic.Int64) {
	var status atomic.Int64
	status.Store(http.StatusOK)
	return newApp(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(int(status.Load()))
		io.WriteString(w, name)
	}), &status
}

func TestHealthChecksTakeAnUpstreamOutAndBringItBack(t *testing.T) {
	t.Parallel()
	a, aStatus := moody(t, "a")
	b, bStatus := moody(t, "b")
	r := start(t, setup{routes: fmt.Sprintf("{upstreams: [%q, %q], health: {path: /up, interval: 20ms}}", a.URL, b.URL)})
	healthy := func(want string) {
		eventually(t, "health is "+want, func() bool { s := r.route().Upstreams; return fmt.Sprint(s[0].Healthy, s[1].Healthy) == want })
	}
	aStatus.Store(500)
	healthy("false true")
	equal(t, "one fails", r.bodies(4, "/"), "bbbb")
	bStatus.Store(500)
	healthy("false false")
	equal(t, "both fail, so both are tried", strings.Count(r.bodies(4, "/"), "a"), 2)
	aStatus.Store(200)
	healthy("true false")
	equal(t, "one is back", r.bodies(4, "/"), "aaaa")
}

func TestAnOpenBreakerSparesTheUpstreamAndTheAllowance(t *testing.T) {
	t.Parallel()
	a, status := moody(t, "a")
	r := start(t, setup{upstream: a.URL, route: "breaker: {failures: 2, open_for: 1h}", rules: "{name: a, limit: 10/year}"})
	status.Store(500)
	equal(t, "the application's own errors", r.statuses(3, "/"), "500 500 500")
	status.Store(502)
	equal(t, "failures", r.statuses(4, "/"), "502 502 503 503")
	got := r.get("/")
	equal(t, "remaining", got.remaining(), "5")
	equal(t, "Retry-After is about an hour", len(got.header.Get("Retry-After")), len("3600"))
	equal(t, "requests at the upstream", a.requests.Load(), 5)
}

func TestOneProbeAtATimeClosesTheBreaker(t *testing.T) {
	t.Parallel()
	h := newHolder()
	r := start(t, setup{route: "breaker: {failures: 1, open_for: 50ms}", upstream: newApp(t, func(w http.ResponseWriter, r *http.Request) {
		if h.serve(w, r); r.URL.Path == "/fail" {
			w.WriteHeader(http.StatusGatewayTimeout)
		}
	}).URL})
	for range 2 { // the second is a probe that fails
		equal(t, "failure", r.get("/fail").status, 504)
		eventually(t, "it is half open", func() bool { return r.route().Upstreams[0].Breaker == "half-open" })
	}
	probe := r.getLater("/hold")
	receive(t, h.arrived)
	equal(t, "beside the probe", r.get("/").status, 503)
	close(h.letGo)
	equal(t, "the probe", receive(t, probe).status, 200)
	equal(t, "state", r.route().Upstreams[0].Breaker, "closed")
}

func TestEachUpstreamHasItsOwnBreaker(t *testing.T) {
	t.Parallel()
	a, status := moody(t, "a")
	status.Store(503)
	r := start(t, setup{routes: fmt.Sprintf("{upstreams: [%q, %q], breaker: {failures: 2, open_for: 1h}}", a.URL, newApp(t, says("b")).URL)})
	equal(t, "answers of the failing one", strings.Count(r.bodies(20, "/"), "a"), 2)
}

func TestAConnectionClosedWhileIdleFailsNoRequest(t *testing.T) {
	t.Parallel()
	closed := make(chan int64)
	r := start(t, setup{upstream: rawApp(t, func(w *wire) {
		req, err := http.ReadRequest(w.reader)
		if err != nil {
			return
		}
		n, _ := io.Copy(io.Discard, req.Body)
		w.send(emptyOK).Close()
		closed <- n
	})})
	for _, method := range []string{"GET", "POST", "PUT"} {
		for _, size := range []int64{0, 10, smallBody + 1} {
			equal(t, fmt.Sprint(method, " of ", size), r.do(method, "/", strings.NewReader(strings.Repeat("x", int(size)))).status, 200)
			equal(t, "bytes received", receive(t, closed), size)
		}
	}
}

func TestOnlySafeRequestsAreSentAgain(t *testing.T) {
	t.Parallel()
	for method, want := range map[string]string{"GET": "200, seen 2", "POST": "502, seen 1", "PUT": "502, seen 1", "DELETE": "502, seen 1"} {
		var seen atomic.Int64
		r := start(t, setup{upstream: rawApp(t, func(w *wire) { // dies on the second request of a connection
			if strings.Contains(w.head(), "/again") {
				seen.Add(1)
			}
			if w.send(emptyOK).head() != "" {
				seen.Add(1)
			}
		})})
		r.get("/")
		status := r.do(method, "/again", nil).status
		equal(t, method, fmt.Sprint(status, ", seen ", seen.Load()), want)
	}
}

func TestWhatAnUpstreamSaysUnaskedReachesNoClient(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		method  string
		pause   time.Duration
		answer  string
		unasked string
	}{
		{"HEAD", 0, "", "a body after all"},
		{"GET", 20 * time.Millisecond, "hi", "HTTP/1.1 408 Request Timeout\nContent-Length: 0\n\n"},
	} {
		answered := make(chan *wire, 10)
		r := start(t, setup{upstream: rawApp(t, func(w *wire) {
			for w.head() != "" {
				answered <- w.send("HTTP/1.1 200 OK\nContent-Length: 2\n\n" + c.answer)
			}
		})})
		for range 3 {
			equal(t, c.method, r.do(c.method, "/", nil).status, 200)
			time.Sleep(c.pause)
			receive(t, answered).send(c.unasked)
		}
	}
}
