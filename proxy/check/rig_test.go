package check_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy/access"
	"github.com/tidegate/tidegate/proxy/check"
)

const token = "the-token-of-the-tests"

// A rig is a node whose clock stands at the start of a day, behind a check port.
type rig struct {
	t      testing.TB
	node   *node.Node
	server *check.Server
	addr   string
}

func start(t testing.TB, rules string) *rig {
	return startWith(t, node.Config{Rules: rules}, access.Policy{})
}

func startWith(t testing.TB, config node.Config, policy access.Policy) *rig {
	t.Helper()
	config.Logger = slog.New(slog.DiscardHandler)
	config.Now = func() time.Time { return time.Date(2030, 1, 7, 0, 0, 0, 0, time.UTC) }
	n, err := node.New(config)
	must(t, err)
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r := &rig{t, n, check.New(check.Config{Node: n, Access: policy}), ln.Addr().String()}
	go r.server.Serve(ln)
	t.Cleanup(func() { r.stop(); n.Close() })
	return r
}

func (r *rig) stop() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	r.server.Shutdown(ctx)
}

// addConsumer makes a consumer whose API key is "key-" and its name.
func (r *rig) addConsumer(name, plan string) {
	consumer := store.Consumer{Name: name, Plan: plan}.WithKeys(store.Key{Hash: store.HashAPIKey([]byte("key-" + name))})
	_, err := r.node.Propose(context.Background(), "test", store.AddConsumer{Consumer: consumer})
	must(r.t, err)
}

func (r *rig) used(rule, key string) int64 {
	r.t.Helper()
	state, err := r.node.Key(rule, key, "")
	must(r.t, err)
	return state.Used
}

func (r *rig) post(path, body string, headers ...string) answer {
	r.t.Helper()
	return send(r.t, "POST", "http://"+r.addr+path, body, headers...)
}

type answer struct {
	status int
	header http.Header
	body   string
}

// send takes headers as "Name: value".
func send(t testing.TB, method, url, body string, headers ...string) answer {
	t.Helper()
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	must(t, err)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			req.Host = value
		} else {
			req.Header.Add(name, value)
		}
	}
	resp, err := http.DefaultClient.Do(req)
	must(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	must(t, err)
	return answer{resp.StatusCode, resp.Header, string(text)}
}

// expect looks for each text in the body or, if it reads "Name: value", among the headers.
func (a answer) expect(t testing.TB, status int, texts ...string) {
	t.Helper()
	if a.status != status {
		t.Errorf("status %d, want %d: %s", a.status, status, a.body)
	}
	for _, text := range texts {
		name, value, isHeader := strings.Cut(text, ": ")
		if isHeader && !strings.ContainsAny(name, ` "`) {
			if got := strings.Join(a.header.Values(name), "|"); got != value {
				t.Errorf("%s is %q, want %q", name, got, value)
			}
		} else if !strings.Contains(a.body, text) {
			t.Errorf("the body lacks %s: %s", text, a.body)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
