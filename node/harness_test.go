package node_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/rules"
)

// epoch opens a minute, an hour and a day.
var epoch = time.Date(2030, time.January, 15, 0, 0, 0, 0, time.UTC)

const defaultClient = "192.0.2.1"

// A rig is a node on a clock that the test sets.
type rig struct {
	*node.Node
	t    testing.TB
	cfg  node.Config
	time atomic.Int64
	logs syncBuffer
}

func start(t testing.TB, source string) *rig { return startWith(t, node.Config{Rules: source}) }

func startWith(t testing.TB, cfg node.Config) *rig {
	t.Helper()
	r := &rig{t: t, cfg: cfg}
	r.setTime(epoch)
	r.cfg.Now = func() time.Time { return time.Unix(0, r.time.Load()) }
	r.cfg.Logger = slog.New(slog.NewTextHandler(&r.logs, nil))
	r.boot()
	return r
}

func (r *rig) boot() {
	r.t.Helper()
	n, err := node.New(r.cfg)
	r.must(err)
	r.Node = n
	r.t.Cleanup(func() { n.Close() })
}

func (r *rig) restart() {
	r.t.Helper()
	r.must(r.Close())
	r.boot()
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) setTime(t time.Time)  { r.time.Store(t.UnixNano()) }
func (r *rig) pass(d time.Duration) { r.time.Add(int64(d)) }

func (r *rig) propose(op store.Op) {
	r.t.Helper()
	_, err := r.Propose(r.t.Context(), "test", op)
	r.must(err)
}

func (r *rig) apply(source string) { r.propose(store.SetRules{Source: []byte(source)}) }

// addConsumer gives the consumer the API key "key-" and its name.
func (r *rig) addConsumer(c store.Consumer) {
	r.propose(store.AddConsumer{Consumer: c.WithKeys(store.Key{Hash: store.HashAPIKey([]byte("key-" + c.Name))})})
}

// request builds a request from parts, in any order: "POST", "/path?query", "from ADDRESS",
// "body TEXT", "attr NAME=VALUE" and "Header: value".
func request(parts ...string) *rules.Request {
	req := &rules.Request{Method: []byte("GET"), Path: []byte("/"), Addr: netip.MustParseAddr(defaultClient)}
	field := func(text, separator string) rules.Field {
		name, value, _ := strings.Cut(text, separator)
		return rules.Field{Name: []byte(name), Value: []byte(strings.TrimSpace(value))}
	}
	for _, part := range parts {
		switch word, rest, _ := strings.Cut(part, " "); {
		case part[0] == '/':
			req.SetTarget([]byte(part))
		case word == "from":
			req.Addr = netip.MustParseAddr(rest)
		case word == "body":
			req.Body = []byte(rest)
		case word == "attr":
			req.Attrs = append(req.Attrs, field(rest, "="))
		case strings.Contains(part, ":"):
			req.Headers = append(req.Headers, field(part, ":"))
		default:
			req.Method = []byte(part)
		}
	}
	return req
}

// decide leaves the request in flight.
func (r *rig) decide(parts ...string) *node.Decision {
	d := new(node.Decision)
	r.Decide(request(parts...), d)
	return d
}

// send is a whole request, which the upstream answers with 200.
func (r *rig) send(parts ...string) *node.Decision {
	d := r.decide(parts...)
	d.Answered(http.StatusOK, nil)
	d.Done()
	return d
}

// expect sends one request for each status in want, as in "200 200 429".
func (r *rig) expect(want string, parts ...string) {
	r.t.Helper()
	var got []string
	for range strings.Fields(want) {
		got = append(got, fmt.Sprint(r.send(parts...).Status()))
	}
	if strings.Join(got, " ") != want {
		r.t.Errorf("%q: got %v, want %s", parts, got, want)
	}
}

func (r *rig) admitted(count int, parts ...string) (passed int) {
	for range count {
		if r.send(parts...).Allowed() {
			passed++
		}
	}
	return passed
}

func (r *rig) check(items ...node.Item) *node.Decision {
	r.t.Helper()
	d := new(node.Decision)
	r.must(r.Check(items, d))
	return d
}

func (r *rig) used(rule, key string) int64 {
	r.t.Helper()
	state, err := r.Key(rule, key, "")
	r.must(err)
	return state.Used
}

// tallies gives them as "rule/plan outcome=count", joined by commas.
func (r *rig) tallies() string {
	var all []string
	for _, t := range r.Tallies() {
		all = append(all, fmt.Sprintf("%s %s=%d", strings.TrimSuffix(t.Rule+"/"+t.Plan, "/"), t.Outcome, t.Count))
	}
	return strings.Join(all, ", ")
}

func (r *rig) warnings() string { return strings.Join(r.Status().Warnings, "\n") }

func headersOf(d *node.Decision) http.Header {
	headers := http.Header{}
	for _, h := range d.Headers() {
		headers.Add(string(h.Name), string(h.Value))
	}
	return headers
}

// expectHeaders takes "Name: value", or "Name:" for one that must be absent.
func expectHeaders(t testing.TB, got http.Header, want ...string) {
	t.Helper()
	for _, line := range want {
		name, value, _ := strings.Cut(line, ":")
		if values := strings.Join(got.Values(name), " | "); values != strings.TrimSpace(value) {
			t.Errorf("%s is %q, want %q", name, values, strings.TrimSpace(value))
		}
	}
}

func resetAt(t time.Time) string { return fmt.Sprint("X-RateLimit-Reset: ", t.Unix()) }

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q is not in %q", want, text)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(60 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type syncBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
