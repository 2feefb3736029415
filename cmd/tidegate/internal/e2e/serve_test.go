package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

func TestServeWithNoFile(t *testing.T) {
	realProcesses(t)
	app := StartUpstream(t, "app")
	n := StartNode(t, "--upstream", app.URL, "--limit", "50/8760h", "--health-path", "/up")

	var admitted atomic.Int64
	var clients sync.WaitGroup
	for range 200 {
		clients.Go(func() { admitted.Add(int64(n.Admits(1, "/"))) })
	}
	clients.Wait()
	if admitted.Load() != 50 || app.Requests.Load() != 50 {
		t.Errorf("of 200 parallel requests %d passed and the app saw %d, want 50", admitted.Load(), app.Requests.Load())
	}

	refusal := n.Get("/")
	for _, name := range []string{"X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset", "RateLimit-Policy", "RateLimit", "Retry-After"} {
		if values := refusal.Header.Values(name); len(values) != 1 {
			t.Errorf("%s is %q, want one value", name, values)
		}
	}
	var problem struct {
		Violated []string `json:"violated-policies"`
	}
	if err := json.Unmarshal([]byte(refusal.Body), &problem); err != nil || len(problem.Violated) != 1 ||
		refusal.Status != http.StatusTooManyRequests || refusal.Header.Get("Content-Type") != "application/problem+json" {
		t.Errorf("the refusal is %+v (%v)", refusal, err)
	}
	if n.Admits(3, "/up") != 3 {
		t.Error("the health path is limited")
	}

	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/metrics": 200, "/v1/status": 401, "/v1/rules": 401} {
		answer, err := Send(http.MethodGet, n.AdminURL()+path, "")
		if err = answer.want(want, err); err != nil {
			t.Errorf("%s without the token: %v", path, err)
		}
	}
}

func TestShadowRefusesNothing(t *testing.T) {
	realProcesses(t)
	n := StartNode(t, "--upstream", StartUpstream(t, "app").URL, "--limit", "1/hour", "--shadow")
	wantAdmits(t, n, "ann", 5, 5)
}

func TestClientAddressBehindALoadBalancer(t *testing.T) {
	realProcesses(t)
	args := []string{"--upstream", StartUpstream(t, "app").URL, "--limit", "1/hour"}
	forwarded := func(n *Node, client string) int { return n.Admits(1, "/", "X-Forwarded-For", client) }
	proxied := func(n *Node, client string) int {
		conn, err := net.Dial("tcp", strings.TrimPrefix(n.ProxyURL(), "http://"))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprintf(conn, "PROXY TCP4 %s 192.0.2.99 1000 80\r\nGET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n", client)
		answer, _ := io.ReadAll(conn)
		return strings.Count(string(answer), "HTTP/1.1 200")
	}
	for _, c := range []struct {
		flag string
		send func(*Node, string) int
		want int
	}{
		{"--trusted-proxies=10.0.0.0/8", forwarded, 1},
		{"--trusted-proxies=10.0.0.0/8,127.0.0.1", forwarded, 2},
		{"--proxy-protocol=127.0.0.0/8", proxied, 2},
	} {
		n := StartNode(t, append(args, c.flag)...)
		if got := c.send(n, "192.0.2.1") + c.send(n, "192.0.2.2") + c.send(n, "192.0.2.1"); got != c.want {
			t.Errorf("with %s, %d passed, want %d", c.flag, got, c.want)
		}
	}
}

func TestHangupReloadsRoutesRulesAndLog(t *testing.T) {
	realProcesses(t)
	dir := t.TempDir()
	configure := func(app *Upstream, more, rules string) string {
		WriteFile(t, dir, "rules.yaml", rules)
		return WriteFile(t, dir, "tidegate.yaml",
			"rules: rules.yaml\naccess_log: access.log\nroutes:\n  - upstreams: ["+app.URL+"]\n"+more)
	}
	blue, green := StartUpstream(t, "blue"), StartUpstream(t, "green")
	n := StartNode(t, "--config", configure(blue, "", tenAYear))
	want := func(path, app string, remaining int) {
		t.Helper()
		if answer := n.Get(path, as("ann")...); answer.Body != app || answer.Remaining() != remaining {
			t.Fatalf("got %q with %d left, want %q with %d", answer.Body, answer.Remaining(), app, remaining)
		}
	}
	want("/first", "blue", 9)

	if err := os.Rename(filepath.Join(dir, "access.log"), filepath.Join(dir, "access.log.1")); err != nil {
		t.Fatal(err)
	}
	configure(green, "max_keys: 5000\n", byClient("limit: 15/8760h"))
	n.Reload()
	want("/second", "green", 13)
	n.AwaitOutput(`only after a restart","settings":["max_keys"]`, 1)

	configure(blue, "    upstraems: []\n", byClient("limit: lots"))
	n.Reload()
	want("/third", "green", 12)
	n.AwaitOutput("tidegate.yaml:5:", 1)
	n.AwaitOutput("rules.yaml:2:", 1)

	n.Stop()
	if log, err := os.ReadFile(filepath.Join(dir, "access.log")); !strings.Contains(string(log), "/third") {
		t.Errorf("the new access log lacks the last request: %q (%v)", log, err)
	}
}

// stuckRequest starts a node and a request through it that lasts until release is called.
func stuckRequest(t *testing.T, args ...string) (n *Node, release func(), result <-chan error) {
	arrived, released, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	app := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stuck" {
			close(arrived)
			<-released
		}
	}))
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(app.Close)
	t.Cleanup(release)
	n = StartNode(t, slices.Concat([]string{"--upstream", app.URL, "--limit", "100/s", "--health-path", "/up"}, args)...)
	go func() {
		answer, err := Send(http.MethodGet, n.ProxyURL()+"/stuck", "")
		done <- answer.want(http.StatusOK, err)
	}()
	<-arrived
	n.Signal(syscall.SIGTERM)
	n.AwaitOutput("stopping", 1)
	return n, release, done
}

func TestTerminationFinishesRequestsInFlight(t *testing.T) {
	realProcesses(t)
	n, release, result := stuckRequest(t)
	Eventually(t, func() error {
		if _, err := Send(http.MethodGet, n.ProxyURL(), ""); err == nil {
			return fmt.Errorf("%s still takes connections", n.Name)
		}
		return nil
	})
	release()
	if err, status := <-result, n.Wait(); err != nil || status != 0 {
		t.Errorf("the request ended with %v and the node with status %d", err, status)
	}
}

func TestDrainTimeoutCutsARequestThatNeverEnds(t *testing.T) {
	realProcesses(t)
	n, _, result := stuckRequest(t, "--drain-timeout", "100ms")
	if err, status := <-result, n.Wait(); err == nil || status != 0 || !strings.Contains(n.Output(), "--drain-timeout") {
		t.Errorf("the request ended with %v and the node with status %d", err, status)
	}
}

func TestDrainDelayFailsHealthChecksButServes(t *testing.T) {
	realProcesses(t)
	n, _, _ := stuckRequest(t, "--drain-delay", "1h")
	for _, url := range []string{n.ProxyURL() + "/up", n.AdminURL() + "/readyz"} {
		Eventually(t, func() error {
			answer, err := Send(http.MethodGet, url, "")
			return answer.want(http.StatusServiceUnavailable, err)
		})
	}
	wantAdmits(t, n, "ann", 1, 1)
	n.Signal(syscall.SIGTERM)
	if status := n.Wait(); status != -1 {
		t.Errorf("after a second signal the status is %d, want death by that signal", status)
	}
}

func TestSecondNodeSaysWhatIsTaken(t *testing.T) {
	realProcesses(t)
	first := StartNode(t, "--upstream", StartUpstream(t, "app").URL)
	for want, args := range map[string][]string{
		"give --admin another address": {"--admin", strings.TrimPrefix(first.AdminURL(), "http://")},
		first.DataDir:                  {"--data-dir", first.DataDir},
	} {
		second := NewNode(t, args...)
		second.Launch()
		if status := second.Wait(); status != 1 || !strings.Contains(second.Output(), want) {
			t.Errorf("with %v: status %d, want 1 and %q", args, status, want)
		}
	}
}
