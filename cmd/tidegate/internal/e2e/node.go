package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// Token is the admin token of every node.
const Token = "admin-token-of-the-tests"

// Node is one `tidegate serve`, through all its restarts. Its fields apply from the next Start.
type Node struct {
	*Process // the latest

	Name, Region string
	DataDir      string
	Args, Env    []string

	t     testing.TB
	relay *relay // nil for a node that stands alone
	ports atomic.Pointer[ports]
}

// ports is what a node logs once it has started.
type ports struct{ Proxy, Admin, Cluster string }

// NewNode prepares a node that stands alone, on free ports, with args as further flags of serve.
func NewNode(t testing.TB, args ...string) *Node {
	return &Node{
		Name: "solo", Region: "us", DataDir: t.TempDir(), Args: args, t: t,
		// As variables, so that a test can overrule them with flags.
		Env: []string{
			"TIDEGATE_TOKEN=" + Token,
			"TIDEGATE_ADMIN=127.0.0.1:0",
			"TIDEGATE_LISTEN=127.0.0.1:0",
			"TIDEGATE_LOG_FORMAT=json",
		},
	}
}

// StartNode starts a node that stands alone, and waits until it is ready.
func StartNode(t testing.TB, args ...string) *Node {
	t.Helper()
	n := NewNode(t, args...)
	n.Start()
	n.AwaitReady()
	return n
}

// Launch starts a process for the node, without waiting for it.
func (n *Node) Launch() {
	n.t.Helper()
	own := []string{"serve", "--name", n.Name, "--region", n.Region, "--data-dir", n.DataDir}
	n.Process = Spawn(n.t, n.Env, slices.Concat(own, n.Args)...)
}

// Start launches the node and waits until its ports are open.
func (n *Node) Start() {
	n.t.Helper()
	n.Launch()
	var p ports
	n.awaitRecord("started", &p)
	n.ports.Store(&p)
	if n.relay != nil {
		n.relay.backend.Store(&backend{n.cmd.Process.Pid, netip.MustParseAddrPort(p.Cluster)})
	}
}

// AwaitReady waits until the node would take traffic from a load balancer.
func (n *Node) AwaitReady() {
	n.t.Helper()
	n.AwaitOutput(`"msg":"ready"`, 1)
}

// Stop ends the node with SIGTERM, and fails the test unless it exits cleanly.
func (n *Node) Stop() {
	n.t.Helper()
	n.Signal(syscall.SIGTERM)
	if status := n.Wait(); status != 0 {
		n.t.Fatalf("%s stopped with status %d", n.Name, status)
	}
}

// Reload sends SIGHUP and waits until the node has dealt with it, for better or worse.
func (n *Node) Reload() {
	n.t.Helper()
	const mark = `"msg":"reloaded`
	before := strings.Count(n.Output(), mark)
	n.Signal(syscall.SIGHUP)
	n.AwaitOutput(mark, before+1)
}

// Wipe gives the node an empty disk.
func (n *Node) Wipe() { n.DataDir = n.t.TempDir() }

// ProxyURL is where the node takes traffic.
func (n *Node) ProxyURL() string { return n.ports.Load().Proxy }

// AdminURL is where the node has its admin API.
func (n *Node) AdminURL() string { return n.ports.Load().Admin }

// Try runs a command, such as "rules", "get", against the node.
func (n *Node) Try(args ...string) Result {
	n.t.Helper()
	return Run(n.t, []string{"TIDEGATE_TOKEN=" + Token}, append(args, "--admin", n.AdminURL())...)
}

// Do runs a command that must succeed against the node, and returns its standard output.
func (n *Node) Do(args ...string) string {
	n.t.Helper()
	result := n.Try(args...)
	if result.Status != 0 {
		n.t.Fatalf("tidegate %s on %s: status %d\n%s", strings.Join(args, " "), n.Name, result.Status, result.Stderr)
	}
	return result.Stdout
}

// Apply makes text the rules, through this node.
func (n *Node) Apply(text string) {
	n.t.Helper()
	n.Do("rules", "apply", WriteFile(n.t, n.t.TempDir(), "rules.yaml", text))
}

// Admin calls the admin API with the token.
func (n *Node) Admin(method, path, body string, header ...string) (Answer, error) {
	return Send(method, n.AdminURL()+path, body, append(header, "Authorization", "Bearer "+Token)...)
}

// Status is what the design promises of GET /v1/status.
type Status struct {
	Node, Region, Leader string
	RulesVersion         uint64 `json:"rules_version"`
	Members              []struct {
		Name, Region, State string
		Voter               bool
	}
	Keys     int
	Warnings []string
}

// Status asks the node for its view of the fleet.
func (n *Node) Status() (Status, error) {
	var status Status
	answer, err := n.Admin(http.MethodGet, "/v1/status", "")
	if err = answer.want(http.StatusOK, err); err != nil {
		return status, err
	}
	return status, json.Unmarshal([]byte(answer.Body), &status)
}

// Metric reads one sample without labels from /metrics.
func (n *Node) Metric(name string) float64 {
	n.t.Helper()
	answer, err := n.Admin(http.MethodGet, "/metrics", "")
	sample := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(answer.Body)
	if sample == nil {
		n.t.Fatalf("%s has no metric %s (%v)", n.Name, name, err)
	}
	value, _ := strconv.ParseFloat(sample[1], 64)
	return value
}

// Answer is an HTTP response, read to its end.
type Answer struct {
	Status int
	Header http.Header
	Body   string
}

// Remaining is the X-RateLimit-Remaining header, or -1.
func (a Answer) Remaining() int {
	remaining, err := strconv.Atoi(a.Header.Get("X-RateLimit-Remaining"))
	if err != nil {
		return -1
	}
	return remaining
}

func (a Answer) want(status int, err error) error {
	if err == nil && a.Status != status {
		return fmt.Errorf("status %d, want %d: %s", a.Status, status, a.Body)
	}
	return err
}

var client = &http.Client{Timeout: Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

// Send makes a request with the given header names and values.
func Send(method, url, body string, header ...string) (Answer, error) {
	return send(client, method, url, body, header...)
}

func send(client *http.Client, method, url, body string, header ...string) (Answer, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return Answer{}, err
	}
	for pair := range slices.Chunk(header, 2) {
		request.Header.Add(pair[0], pair[1])
	}
	response, err := client.Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return Answer{response.StatusCode, response.Header, string(text)}, err
}

// Get sends a request through the node's proxy, and fails the test if it gets no answer.
func (n *Node) Get(path string, header ...string) Answer {
	n.t.Helper()
	answer, err := Send(http.MethodGet, n.ProxyURL()+path, "", header...)
	if err != nil {
		n.t.Fatalf("GET %s on %s: %v", path, n.Name, err)
	}
	return answer
}

// Admits sends so many requests, one after another, and returns how many passed.
func (n *Node) Admits(count int, path string, header ...string) (admitted int) {
	n.t.Helper()
	for range count {
		switch answer := n.Get(path, header...); answer.Status {
		case http.StatusOK:
			admitted++
		case http.StatusTooManyRequests:
		default:
			n.t.Fatalf("GET %s on %s: status %d: %s", path, n.Name, answer.Status, answer.Body)
		}
	}
	return admitted
}

// AwaitRemaining waits, without spending anything, until the node knows that a key has so much left.
func (n *Node) AwaitRemaining(rule, key string, want int) {
	n.t.Helper()
	Eventually(n.t, func() error {
		got, err := n.Remaining(rule, key)
		if err == nil && got != want {
			return fmt.Errorf("on %s, %s has %d left under %s, want %d", n.Name, key, got, rule, want)
		}
		return err
	})
}

// Remaining looks up what a key has left, as far as this node knows.
func (n *Node) Remaining(rule, key string) (int, error) {
	var state struct{ Remaining int }
	answer, err := n.Admin(http.MethodPost, "/v1/keys/get", fmt.Sprintf(`{"rule": %q, "key": %q}`, rule, key))
	if err = answer.want(http.StatusOK, err); err != nil {
		return 0, err
	}
	err = json.Unmarshal([]byte(answer.Body), &state)
	return state.Remaining, err
}
