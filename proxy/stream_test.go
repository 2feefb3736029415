package proxy

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/websocket"
)

// zeros is an endless body.
type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

// The test is not parallel, so that all it counts was allocated for this request.
// That bounds the peak whatever the collector does.
func TestAGibibytePassesInLittleMemory(t *testing.T) {
	size := int64(1 << 30)
	if testing.Short() {
		size = 64 << 20
	}
	r := start(t, setup{route: "cache: {size: 1MiB}", upstream: newApp(t, func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.CopyBuffer(struct{ io.Writer }{io.Discard}, r.Body, make([]byte, 256<<10))
		w.Header().Set("Received", strconv.FormatInt(n, 10))
		w.Header().Set("Cache-Control", "max-age=60")
		if r.Method == http.MethodGet {
			io.CopyBuffer(struct{ io.Writer }{w}, io.LimitReader(zeros{}, size), make([]byte, 256<<10))
		}
	}).URL})
	r.client.Timeout = 5 * time.Minute
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)

	equal(t, "uploaded", r.do("PUT", "/", io.LimitReader(zeros{}, size)).header.Get("Received"), fmt.Sprint(size))
	resp, err := r.client.Get("http://" + r.addr)
	must(t, err)
	defer resp.Body.Close()
	downloaded, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, resp.Body, make([]byte, 256<<10))
	must(t, err)
	equal(t, "downloaded", downloaded, size)

	runtime.ReadMemStats(&after)
	allocated := after.TotalAlloc - before.TotalAlloc
	if t.Logf("client, proxy and upstream allocated %d KiB", allocated>>10); allocated >= 32<<20 {
		t.Error("want under 32 MiB")
	}
}

// events is an upstream that sends each text from the channel as an event.
func events(texts <-chan string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Cache-Control", "no-cache")
		for {
			http.NewResponseController(w).Flush()
			select {
			case text := <-texts:
				fmt.Fprintf(w, "data: %s\n", text)
			case <-r.Context().Done():
				return
			}
		}
	}
}

// subscribe returns once the head of the answer has arrived.
func (r *rig) subscribe() *bufio.Reader {
	r.t.Helper()
	resp, err := http.ReadResponse(r.dial().send("GET / HTTP/1.1\nHost: h\n\n").reader, nil)
	must(r.t, err)
	equal(r.t, "status", resp.StatusCode, 200)
	return bufio.NewReader(resp.Body)
}

func TestEventsArriveOneByOneAndOutliveTheTimeout(t *testing.T) {
	t.Parallel()
	texts := make(chan string)
	stream := start(t, setup{upstream: newApp(t, events(texts)).URL, route: "timeout: 1s"}).subscribe()
	for _, pause := range []time.Duration{0, 0, 1500 * time.Millisecond} {
		time.Sleep(pause)
		texts <- pause.String()
		line, err := stream.ReadString('\n')
		must(t, err)
		equal(t, "event", line, "data: "+pause.String()+"\n")
	}
}

func TestASilentStreamIsCutAndSeenToBe(t *testing.T) {
	t.Parallel()
	_, err := io.ReadAll(start(t, setup{upstream: newApp(t, events(nil)).URL, route: "idle_timeout: 50ms"}).subscribe())
	equal(t, "error", err, io.ErrUnexpectedEOF)
}

func TestStreamsDoNotUseUpAnAutomaticLimit(t *testing.T) {
	t.Parallel()
	r := start(t, setup{upstream: newApp(t, events(nil)).URL, route: "max_in_flight: auto"})
	for range 3 * r.route().Gate.Limit {
		r.subscribe()
	}
}

func TestASlowUploadOutlivesTheTimeout(t *testing.T) {
	t.Parallel()
	r := start(t, setup{route: "timeout: 1s", upstream: newApp(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Write(body)
	}).URL})
	w := r.dial().send("POST / HTTP/1.1\nHost: h\nTransfer-Encoding: chunked\n\n1\na\n")
	time.Sleep(1500 * time.Millisecond)
	equal(t, "answer", w.send("1\nb\n0\n\n").answer().body, "ab")
}

func TestAnUpstreamCanRefuseAnUploadEarly(t *testing.T) {
	t.Parallel()
	r := start(t, setup{upstream: rawApp(t, func(w *wire) {
		w.head()
		w.send("HTTP/1.1 413 Too Large\nContent-Length: 0\n\n")
		io.Copy(io.Discard, w.reader)
	})})
	w := r.dial().send("PUT / HTTP/1.1\nHost: h\nContent-Length: 9999999\n\nthe start")
	equal(t, "answer", w.rest(), "HTTP/1.1 413 Too Large\nContent-Length: 0\nConnection: close\n\n")
}

const oneAtATime = "{name: slots, concurrency: 1}"

func TestAVanishedClientFreesAllThatItHeld(t *testing.T) {
	t.Parallel()
	const head = " / HTTP/1.1\nHost: h\n"
	for name, c := range map[string]struct{ request, answer string }{
		"awaiting the answer": {"GET" + head + "\n", ""},
		"in a quiet stream":   {"GET" + head + "\n", "HTTP/1.1 200 OK\n\na"},
		"in an upload":        {"PUT" + head + "Content-Length: 9999999\n\nthe start", ""},
		"in a WebSocket":      {"GET" + head + upgrade + "\n", switched},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			steps := make(chan string, 4)
			r := start(t, setup{rules: oneAtATime, route: "max_in_flight: 1, breaker: {failures: 1}", upstream: rawApp(t, func(w *wire) {
				if strings.HasPrefix(w.head(), "GET /next") {
					w.send("HTTP/1.1 200 OK\nConnection: close\n\n")
					return
				}
				w.send(c.answer)
				steps <- "asked"
				_, err := io.Copy(io.Discard, w.reader)
				steps <- fmt.Sprint("closed, ", err)
			})})
			w := r.dial().send(c.request)
			receive(t, steps)
			equal(t, "while it is there", r.get("/next").status, 429)
			w.Close()
			equal(t, "the upstream's connection", receive(t, steps), "closed, <nil>")
			eventually(t, "the next request passes", func() bool { return r.get("/next").status == 200 })
			equal(t, "errors of the upstream", r.route().Upstreams[0].Errors, 0)
		})
	}
}

const (
	upgrade  = "Connection: keep-alive, Upgrade\nUpgrade: WebSocket\n"
	switched = "HTTP/1.1 101 Switching Protocols\nConnection: Upgrade\nUpgrade: websocket\n\n"
)

var echoMessages = websocket.Handler(func(ws *websocket.Conn) {
	for message := []byte(nil); websocket.Message.Receive(ws, &message) == nil; {
		websocket.Message.Send(ws, message)
	}
})

func checkEchoes(t *testing.T, ws *websocket.Conn) {
	t.Helper()
	ws.SetDeadline(time.Now().Add(patience))
	for _, size := range []int{1, 125, 126, 70_000, 2 << 20} {
		sent, got := strings.Repeat("0123456789a", size/11+1)[:size], ""
		must(t, websocket.Message.Send(ws, sent))
		must(t, websocket.Message.Receive(ws, &got))
		equal(t, "echo", got, sent)
	}
}

func TestWebSocketsPassThroughAndAreNotInFlight(t *testing.T) {
	t.Parallel()
	r := start(t, setup{upstream: newApp(t, echoMessages.ServeHTTP).URL, rules: "{name: a, limit: 2/h}", route: "max_in_flight: 1"})
	for range 2 {
		ws, err := websocket.Dial("ws://"+r.addr, "", "http://"+r.addr)
		must(t, err)
		t.Cleanup(func() { ws.Close() })
		checkEchoes(t, ws)
	}
	equal(t, "a third handshake", r.dial().send("GET / HTTP/1.1\nHost: h\n"+upgrade+"\n").answer().status, 429)
}

func TestATunnelKeepsEarlyBytesAndEndsWhenIdle(t *testing.T) {
	t.Parallel()
	r := start(t, setup{route: "idle_timeout: 2s", upstream: rawApp(t, func(w *wire) {
		w.head()
		w.send(switched + "hello, ")
		io.Copy(w.Conn, w.reader)
	})})
	equal(t, "all that arrives", r.dial().send("GET / HTTP/1.1\nHost: h\n"+upgrade+"\nworld").rest(), switched+"hello, world")
}

func TestADeclinedUpgradeOpensNoTunnel(t *testing.T) {
	t.Parallel()
	r := start(t, setup{upstream: newApp(t, says("no")).URL, rules: "{name: a, limit: 1/h}"})
	w := r.dial().send("GET / HTTP/1.1\nHost: h\n" + upgrade + "\nGET / HTTP/1.1\nHost: h\n\n")
	equal(t, "the handshake", w.answer().body, "no")
	equal(t, "the request behind it", w.answer().status, 429)
}
