package proxy

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/node"
)

// patience bounds every wait in these tests. Only a failing test uses it up.
const patience = 20 * time.Second

var quiet = slog.New(slog.DiscardHandler)

// rig is a node and a proxy on a loopback port.
type rig struct {
	*Proxy
	t      testing.TB
	addr   string
	client *http.Client
}

// setup describes a rig. In routes, UP stands for the upstream's URL.
type setup struct {
	rules    string // the items of the rules list, or a whole file
	route    string // more fields for the one route
	routes   string // in place of route
	upstream string
	config   Config
	node     node.Config
	listen   string
}

func start(t testing.TB, s setup) *rig {
	t.Helper()
	if s.node.Rules = s.rules; strings.HasPrefix(s.rules, "{") {
		s.node.Rules = "rules: [" + s.rules + "]"
	}
	s.node.Logger, s.config.Logger = quiet, quiet
	n, err := node.New(s.node)
	must(t, err)
	t.Cleanup(func() { n.Close() })
	if s.routes == "" {
		s.routes = "{upstreams: [UP], " + s.route + "}"
	}
	s.config.Node, s.config.Routes = n, routes(t, strings.ReplaceAll(s.routes, "UP", fmt.Sprintf("%q", s.upstream)))
	p, err := New(s.config)
	must(t, err)
	if s.listen == "" {
		s.listen = "127.0.0.1:0"
	}
	ln, err := net.Listen("tcp", s.listen)
	must(t, err)
	go p.Serve(ln)
	transport := &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 100}
	t.Cleanup(func() {
		transport.CloseIdleConnections()
		now, cancel := context.WithCancel(context.Background())
		cancel()
		p.Shutdown(now)
		if panics := p.Stats().Panics; panics > 0 && !strings.Contains(t.Name(), "Panic") {
			t.Errorf("%d requests panicked", panics)
		}
	})
	return &rig{Proxy: p, t: t, addr: ln.Addr().String(), client: &http.Client{Transport: transport, Timeout: patience}}
}

func routes(t testing.TB, items string) []Route {
	t.Helper()
	parsed, err := ParseRoutes("test.yaml", []byte("routes: ["+items+"]"))
	must(t, err)
	return parsed
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.500q, want %.500q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func receive[T any](t testing.TB, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatal("nothing was received")
	}
	return value
}

// app is an upstream that counts its requests.
type app struct {
	*httptest.Server
	requests atomic.Int64
}

func newApp(t testing.TB, handler http.HandlerFunc) *app {
	a := &app{}
	a.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.requests.Add(1)
		handler(w, r)
	}))
	t.Cleanup(a.Close)
	return a
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, text) }
}

func echo(w http.ResponseWriter, r *http.Request) {
	http.NewResponseController(w).EnableFullDuplex()
	io.Copy(w, r.Body)
}

// holder is a handler that keeps each request for /hold until it is let go.
type holder struct {
	arrived, left chan string
	letGo         chan struct{}
}

func newHolder() *holder {
	return &holder{arrived: make(chan string, 100), left: make(chan string, 100), letGo: make(chan struct{})}
}

func (h *holder) serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/hold" {
		return
	}
	h.arrived <- r.URL.RawQuery
	select {
	case <-h.letGo:
	case <-r.Context().Done():
		h.left <- r.URL.RawQuery
	}
}

// rawApp is an upstream that deals in bytes. It returns its URL.
func rawApp(t testing.TB, serve func(*wire)) string {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { ln.Close() })
	go func() {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(newWire(t, conn))
			}()
		}
	}()
	return "http://" + ln.Addr().String()
}

// answers is a rawApp that gives every request the same bytes, and then closes.
func answers(t testing.TB, text string) string {
	return rawApp(t, func(w *wire) {
		w.head()
		w.send(text)
	})
}

// deadURL is an upstream that refuses connections. Its port is the near end of
// an open connection, so no other listener can be given it.
func deadURL(t testing.TB) string {
	url := rawApp(t, func(w *wire) { io.Copy(io.Discard, w.Conn) })
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.Dial("tcp", strings.TrimPrefix(url, "http://"))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return "http://" + conn.LocalAddr().String()
}

// wire is one end of a connection. Text sent on it has \n for CRLF.
type wire struct {
	net.Conn
	t      testing.TB
	reader *bufio.Reader
}

func newWire(t testing.TB, conn net.Conn) *wire {
	conn.SetDeadline(time.Now().Add(patience))
	return &wire{Conn: conn, t: t, reader: bufio.NewReader(conn)}
}

func (r *rig) dial() *wire {
	r.t.Helper()
	conn, err := net.Dial("tcp", r.addr)
	must(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	return newWire(r.t, conn)
}

func (w *wire) send(text string) *wire {
	io.WriteString(w.Conn, strings.ReplaceAll(text, "\n", "\r\n"))
	return w
}

// head reads up to an empty line, or as much as there is.
func (w *wire) head() (text string) {
	for {
		line, err := w.reader.ReadString('\n')
		if text += strings.ReplaceAll(line, "\r\n", "\n"); err != nil || line == "\r\n" {
			return text
		}
	}
}

// rest reads until the other end closes.
func (w *wire) rest() string {
	w.t.Helper()
	text, err := io.ReadAll(w.reader)
	must(w.t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func (w *wire) answer() answer {
	w.t.Helper()
	resp, err := http.ReadResponse(w.reader, nil)
	must(w.t, err)
	return readAnswer(resp)
}

type answer struct {
	status int // 0 if there was none
	header http.Header
	body   string
	err    error
}

func readAnswer(resp *http.Response) answer {
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, string(body), err}
}

// do sends a request. Headers are written "Name: value".
func (r *rig) do(method, target string, body io.Reader, headers ...string) answer {
	req, err := http.NewRequest(method, "http://"+r.addr+target, body)
	if err != nil {
		return answer{err: err}
	}
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			req.Host = value
		} else {
			req.Header.Add(name, value)
		}
	}
	resp, err := r.client.Do(req)
	if err != nil {
		return answer{err: err}
	}
	return readAnswer(resp)
}

func (r *rig) get(target string, headers ...string) answer {
	return r.do(http.MethodGet, target, nil, headers...)
}

func (r *rig) getLater(target string, headers ...string) <-chan answer {
	c := make(chan answer, 1)
	go func() { c <- r.get(target, headers...) }()
	return c
}

// statuses sends n requests in turn, and returns a list such as "200 429".
func (r *rig) statuses(n int, target string, headers ...string) string {
	var list []string
	for range n {
		list = append(list, fmt.Sprint(r.get(target, headers...).status))
	}
	return strings.Join(list, " ")
}

func (r *rig) route() RouteStats { return r.Stats().Routes[0] }
