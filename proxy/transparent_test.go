package proxy

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/node"
)

const (
	forwarded = "X-Forwarded-For: 127.0.0.1\nX-Forwarded-Proto: http\nX-Forwarded-Host: h\n"
	emptyOK   = "HTTP/1.1 200 OK\nContent-Length: 0\n\n"
)

var loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}

// recorder is an upstream that reports the head of each request.
func recorder(t *testing.T) (url string, heads chan string) {
	heads = make(chan string, 10)
	return rawApp(t, func(w *wire) {
		heads <- w.head()
		w.send("HTTP/1.1 200 OK\nContent-Length: 0\nConnection: close\n\n")
		io.Copy(io.Discard, w.reader)
	}), heads
}

func TestRequestsArriveAsSent(t *testing.T) {
	t.Parallel()
	url, heads := recorder(t)
	r := start(t, setup{upstream: url, rules: `{name: a, key: [cookie:a, query:q], limit: 99/h}`})
	large := "Large: " + strings.Repeat("x", 32<<10) + "\n"
	odd := "x-lower: 1\nCookie: a=%41;b = \"c\"\nX-Twice: 1\nEmpty: \nX-Twice: 2\ncookie: d\nUser-Agent: a\nUser-Agent: b\n"
	for name, c := range map[string]struct{ sent, want string }{
		"target":        {"GET //a/../%2e/b%2Fc;d?q=%41+b&&q2&u=a://b HTTP/1.1\nHost: h\n", ""},
		"bad escapes":   {"GET /%zz/\xff?%=% HTTP/1.1\nHost: h\n", ""},
		"empty query":   {"GET /? HTTP/1.1\nHost: h\n", ""},
		"URL in a path": {"GET /http://elsewhere/ HTTP/1.1\nHost: h\n", ""},
		"any method":    {"PROPFIND / HTTP/1.1\nHost: h\n", ""},
		"no body":       {"POST / HTTP/1.1\nHost: h\n", ""},
		"asterisk":      {"OPTIONS * HTTP/1.1\nHost: h\n", ""},
		"odd headers":   {"GET / HTTP/1.1\nHost: h\n" + odd, ""},
		"32 KiB":        {"GET / HTTP/1.1\nHost: h\n" + large, ""},
		"absolute":      {"GET http://h?a HTTP/1.1\nHost: other\n", "GET /?a HTTP/1.1\nHost: h\n"},
		"HTTP/1.0":      {"GET / HTTP/1.0\nHost: h\n", "GET / HTTP/1.1\nHost: h\n"},
		"hop by hop": {
			"GET / HTTP/1.1\nHost: h\nConnection: X-Hop\nx-hop: 1\nKeep-Alive: 5\nTE: trailers\nProxy-Authorization: x\n",
			"GET / HTTP/1.1\nHost: h\n",
		},
		"upgrade to HTTP/2": {
			"GET / HTTP/1.1\nHost: h\nConnection: Upgrade, HTTP2-Settings\nUpgrade: h2c\nHTTP2-Settings: AA\n",
			"GET / HTTP/1.1\nHost: h\n",
		},
		"forged": {
			"GET / HTTP/1.1\nHost: h\nX-Forwarded-For: 192.0.2.1\nx_forwarded_proto: https\nX-Forwarded-Host: x\n" +
				"X-Tidegate-Plan: pro\nX_TIDEGATE_CONSUMER: boss\nConnection: X-Forwarded-For\n",
			"GET / HTTP/1.1\nHost: h\n",
		},
	} {
		if c.want == "" {
			c.want = c.sent
		}
		if status := r.dial().send(c.sent + "\n").answer().status; status != 200 {
			t.Errorf("%s: status %d", name, status)
			continue
		}
		equal(t, name, receive(t, heads), c.want+forwarded+"\n")
	}
}

func TestATrustedProxyIsBelieved(t *testing.T) {
	t.Parallel()
	url, heads := recorder(t)
	r := start(t, setup{
		upstream: url, route: "upstream_host: inner", node: node.Config{TrustedProxies: loopback},
		rules: "identity: {trusted: {consumer: header:X-User, plan: header:X-Plan}}\nrules: [{name: a, key: consumer, limit: 9/h}]",
	})
	r.dial().send("GET / HTTP/1.1\nHost: h\nX-Forwarded-For: 192.0.2.1\nX-Forwarded-Proto: https\nX-Forwarded-For: 192.0.2.2\n" +
		"X-User: ann\nX-Plan: pro\nX-Tidegate-Plan: gold\n\n")
	equal(t, "head", receive(t, heads), "GET / HTTP/1.1\nHost: inner\nX-User: ann\nX-Plan: pro\n"+
		"X-Forwarded-For: 192.0.2.1, 192.0.2.2, 127.0.0.1\nX-Forwarded-Proto: https\nX-Forwarded-Host: h\n"+
		"X-Tidegate-Consumer: ann\nX-Tidegate-Plan: pro\n\n")
}

func TestAnswersArriveAsSent(t *testing.T) {
	t.Parallel()
	const (
		closing = "Connection: close\n\n"
		chunks  = "Transfer-Encoding: chunked\n"
		odd     = "HTTP/1.1 299 Fine, thanks\nset-cookie: a=1\nDate: Mon, 01 Jan 2001 00:00:00 GMT\nSet-Cookie: a=2\n" +
			"Content-Encoding: a\nContent-Encoding: b\nX-RateLimit-Limit: 7\nContent-Length: 2\n"
	)
	large := "HTTP/1.1 200 OK\nLarge: " + strings.Repeat("x", 32<<10) + "\nContent-Length: 0\n"
	for name, c := range map[string]struct{ request, sent, want string }{
		"odd headers": {"GET / HTTP/1.1", odd + "\nhi", odd + closing + "hi"},
		"32 KiB":      {"GET / HTTP/1.1", large + "\n", large + closing},
		"HEAD":        {"HEAD / HTTP/1.1", "HTTP/1.1 200 OK\nContent-Length: 9\n\n", "HTTP/1.1 200 OK\nContent-Length: 9\n" + closing},
		"HEAD chunks": {"HEAD / HTTP/1.1", "HTTP/1.1 200 OK\n" + chunks + "\n", "HTTP/1.1 200 OK\n" + closing},
		"204":         {"GET / HTTP/1.1", "HTTP/1.1 204 No Content\n\n", "HTTP/1.1 204 No Content\n" + closing},
		"304":         {"GET / HTTP/1.1", "HTTP/1.1 304 Same\nContent-Length: 9\n\n", "HTTP/1.1 304 Same\nContent-Length: 9\n" + closing},
		"hop by hop": {
			"GET / HTTP/1.1", "HTTP/1.1 204 x\nConnection: a\nA: 1\nKeep-Alive: timeout=5\nUpgrade: h2\n\n", "HTTP/1.1 204 x\n" + closing,
		},
		"trailer": {
			"GET / HTTP/1.1", "HTTP/1.1 200 OK\nTrailer: Sum\n" + chunks + "\n1\na\n0\nSum: 1\n\n",
			"HTTP/1.1 200 OK\nTrailer: Sum\n" + chunks + closing + "1\na\n0\nSum: 1\n\n",
		},
		"until the close": {"GET / HTTP/1.1", "HTTP/1.0 200 OK\n\nhi", "HTTP/1.1 200 OK\n" + chunks + closing + "2\nhi\n0\n\n"},
		"to HTTP/1.0":     {"GET / HTTP/1.0", "HTTP/1.1 200 OK\n" + chunks + "\n2\nhi\n0\n\n", "HTTP/1.1 200 OK\n" + closing + "hi"},
		"early hints": {
			"GET / HTTP/1.1", "HTTP/1.1 100 Continue\n\nHTTP/1.1 103 Hints\nLink: </a>\n\nHTTP/1.1 204 x\n\n",
			"HTTP/1.1 103 Hints\nLink: </a>\n\nHTTP/1.1 204 x\n" + closing,
		},
		"cut short": {"GET / HTTP/1.1", "HTTP/1.1 200 OK\n" + chunks + "\n2\nhi\n", "HTTP/1.1 200 OK\n" + chunks + closing + "2\nhi\n"},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, setup{upstream: answers(t, c.sent)})
			equal(t, "answer", r.dial().send(c.request+"\nHost: h\n"+closing).rest(), c.want)
		})
	}
}

func TestAnUpstreamThatGivesNoValidAnswer(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		url, route string
		want       int
	}{
		"dead":            {url: deadURL(t), want: 502},
		"hangs up":        {url: answers(t, ""), want: 502},
		"not HTTP":        {url: answers(t, "hello\n\n"), want: 502},
		"ambiguous":       {url: answers(t, "HTTP/1.1 200 OK\nContent-Length: 1\nTransfer-Encoding: chunked\n\n"), want: 502},
		"unasked upgrade": {url: answers(t, "HTTP/1.1 101 x\nConnection: upgrade\nUpgrade: websocket\n\n"), want: 502},
		"silent":          {url: rawApp(t, func(w *wire) { io.Copy(io.Discard, w.reader) }), route: "timeout: 50ms", want: 504},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, setup{upstream: c.url, route: c.route, rules: "{name: a, limit: 5/h}"})
			got := r.get("/")
			equal(t, "status", got.status, c.want)
			equal(t, "type", got.header.Get("Content-Type"), "application/problem+json")
			equal(t, "remaining", got.header.Get("X-RateLimit-Remaining"), "4")
			equal(t, "errors", r.route().Upstreams[0].Errors, 1)
		})
	}
}

func TestUnclearRequestsAreRefused(t *testing.T) {
	t.Parallel()
	a := newApp(t, echo)
	r := start(t, setup{upstream: a.URL})
	const post, next = "POST / HTTP/1.1\nHost: h\n", "\n0\n\nGET / HTTP/1.1\nHost: h\n\n"
	for text, want := range map[string]int{
		post + "Content-Length: 5\nTransfer-Encoding: chunked\n": 400,
		post + "Transfer-Encoding: chunked\nContent-Length: 5\n": 400,
		post + "Content-Length: 5\nContent-Length: 6\n":          400,
		post + "Content-Length: -5\n":                            400,
		post + "Content-Length : 5\n":                            400,
		post + "Transfer-Encoding: identity\n":                   400,
		post + "Transfer-Encoding: gzip, chunked\n":              400,
		post + "Transfer-Encoding:\n chunked\n":                  400,
		post + "Two Words: a\n":                                  400,
		post + "Host: second\n":                                  400,
		"POST / HTTP/1.0\nTransfer-Encoding: chunked\n":          400,
		"GET /login#a HTTP/1.1\nHost: h\n":                       400,
		"GET / HTTP/1.1\n":                                       400,
		"CONNECT h:1 HTTP/1.1\nHost: h:1\n":                      400,
		post + "Large: " + strings.Repeat("x", 41<<10) + "\n":    431,
		post + strings.Repeat("A: b\n", 1025):                    431,
	} {
		w := r.dial().send(text + next)
		name := fmt.Sprintf("%.80q", text)
		equal(t, name, w.answer().status, want)
		equal(t, "after "+name, w.rest(), "")
	}
	equal(t, "requests at the upstream", a.requests.Load(), 0)
}

func TestBodiesArriveWhole(t *testing.T) {
	t.Parallel()
	r := start(t, setup{upstream: newApp(t, echo).URL, rules: "{name: a, match: {path: /keyed}, key: json:user, limit: 999/h}"})
	for _, size := range []int{0, 1, 2, 4096, smallBody - 1, smallBody, smallBody + 1, smallBody + 2, 3 << 20} {
		text := strings.Repeat("0123456789abcdefg", size/17+1)[:size]
		for _, path := range []string{"/", "/keyed"} {
			for framing, body := range map[string]io.Reader{"length": strings.NewReader(text), "chunks": io.MultiReader(strings.NewReader(text))} {
				if got := r.do("PUT", path, body); got.body != text || got.err != nil {
					t.Errorf("%d bytes to %s by %s: status %d with %d bytes, %v", size, path, framing, got.status, len(got.body), got.err)
				}
			}
		}
	}
}

func TestARequestsTrailerArrivesButCannotNameAPlan(t *testing.T) {
	t.Parallel()
	r := start(t, setup{upstream: newApp(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, string(body), " ", r.Trailer)
	}).URL})
	w := r.dial().send("POST / HTTP/1.1\nHost: h\nTrailer: Sum\nTransfer-Encoding: chunked\n\n2\nhi\n0\nSum: 7\nX-Tidegate-Plan: pro\n\n")
	equal(t, "answer", w.answer().body, "hi map[Sum:[7]]")
}

func TestABrokenBodyIsNotPassedOffAsWhole(t *testing.T) {
	t.Parallel()
	whole := make(chan bool, 10)
	a := newApp(t, func(_ http.ResponseWriter, r *http.Request) {
		_, err := io.ReadAll(r.Body)
		whole <- err == nil
	})
	r := start(t, setup{upstream: a.URL, route: "breaker: {failures: 1}"})
	for _, rest := range []string{
		"Transfer-Encoding: chunked\n\n2\nhi\nzz\n",
		"Transfer-Encoding: chunked\n\n2\nhi\n",
		"Content-Length: 100000\n\nhi",
	} {
		w := r.dial().send("POST / HTTP/1.1\nHost: h\n" + rest)
		w.Conn.(interface{ CloseWrite() error }).CloseWrite()
		equal(t, "taken as whole: "+rest, receive(t, whole), false)
	}
	equal(t, "the upstream is not blamed", r.get("/").status, 200)
}

func TestExpectIsAnsweredAfterTheDecision(t *testing.T) {
	t.Parallel()
	a := newApp(t, echo)
	r := start(t, setup{upstream: a.URL, rules: "{name: a, match: {path: /a}, limit: 1/h}, {name: b, match: {path: /b}, key: form:u, limit: 1/h}"})
	for _, path := range []string{"/a", "/b"} {
		w := r.dial().send("POST " + path + " HTTP/1.1\nHost: h\nExpect: 100-continue\nContent-Length: 3\n\n")
		equal(t, "first", w.head(), "HTTP/1.1 100 Continue\n\n")
		equal(t, "then", w.send("u=1").answer().body, "u=1")
	}
	w := r.dial().send("POST /a HTTP/1.1\nHost: h\nExpect: 100-continue\nContent-Length: 3\n\n")
	equal(t, "over the limit", w.answer().status, 429)
	equal(t, "requests at the upstream", a.requests.Load(), 2)
}

func TestPipelinedAnswersKeepTheirOrder(t *testing.T) {
	t.Parallel()
	r := start(t, setup{upstream: newApp(t, echo).URL, rules: "{name: a, match: {path: /no}, limit: 0/s}"})
	const yes, no = "POST / HTTP/1.1\nHost: h\nContent-Length: 2\n\nhi", "GET /no HTTP/1.1\nHost: h\n\n"
	w := r.dial().send(no + yes + no + no + yes + yes)
	for _, want := range []int{429, 200, 429, 429, 200, 200} {
		equal(t, "status", w.answer().status, want)
	}
}

func TestAnOldClientCanKeepAliveAndNeedsNoHost(t *testing.T) {
	t.Parallel()
	a := newApp(t, func(w http.ResponseWriter, r *http.Request) { io.WriteString(w, "http://"+r.Host) })
	w := start(t, setup{upstream: a.URL}).dial()
	for range 2 {
		got := w.send("GET / HTTP/1.0\nConnection: keep-alive\n\n").answer()
		equal(t, "answer", got.header.Get("Connection")+" "+got.body, "keep-alive "+a.URL)
	}
}
