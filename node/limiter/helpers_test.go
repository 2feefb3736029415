package limiter_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
)

// epoch is 2027-01-01T00:00:00Z, where every short window begins.
const epoch = 1798761600 * int64(time.Second)

// fataler is the part of testing.TB that rapid.T has too.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// parseRule reads the fields of a rule, as in "limit: 5/s, burst: 2".
func parseRule(t fataler, fields string) *rules.Rule {
	t.Helper()
	set, err := rules.Parse("rules.yaml", []byte("rules: [{name: r, "+fields+"}]"))
	if err != nil {
		t.Fatalf("%v", err)
	}
	return set.Rules[0]
}

// A network is a few limiters whose messages take a fixed time, unless a link is cut.
type network struct {
	t        testing.TB
	now      int64
	nodes    []*node
	inFlight []packet
	lose     func(from, to *node, msg []byte) bool
}

type packet struct {
	due int64
	to  string
	msg []byte
}

type node struct {
	*limiter.Limiter
	limiter.Peer
	net  *network
	skew int64
	next int64
}

const flight = 20 * time.Millisecond

// newNetwork starts a node in each of the regions, named a, b, c and so on.
func newNetwork(t testing.TB, regions ...string) *network {
	net := &network{t: t, now: epoch - int64(5*time.Second)}
	for i, region := range regions {
		net.nodes = append(net.nodes, &node{Peer: limiter.Peer{Name: string(rune('a' + i)), Region: region}, net: net})
	}
	for _, n := range net.nodes {
		n.boot(0)
	}
	net.pass(5 * time.Second)
	return net
}

func alone(t testing.TB) *node { return newNetwork(t, "us").nodes[0] }

func (n *node) boot(maxKeys int) {
	cfg := limiter.Config{Name: n.Name, Region: n.Region, Boot: uint64(n.now()), MaxKeys: maxKeys, Wake: func() { n.next = 0 }}
	cfg.Clustered = len(n.net.nodes) > 1
	n.Limiter, n.next = limiter.New(cfg, n.now()), 0
	var peers []limiter.Peer
	for _, other := range n.net.nodes {
		peers = append(peers, other.Peer)
	}
	n.SetPeers(n.now(), peers)
	n.SetRoster(n.now(), peers)
}

func (n *node) now() int64 { return n.net.now + n.skew }

func (net *network) node(name string) *node {
	return net.nodes[slices.IndexFunc(net.nodes, func(n *node) bool { return n.Name == name })]
}

func (n *node) Send(to string, msg []byte) {
	if n.net.lose == nil || !n.net.lose(n, n.net.node(to), msg) {
		n.net.inFlight = append(n.net.inFlight, packet{n.net.now + int64(flight), to, slices.Clone(msg)})
	}
}

func (n *node) SendReliable(to string, msg []byte) { n.Send(to, msg) }

// isolate cuts every link of a node, or mends them all if it is nil.
func (net *network) isolate(n *node) {
	net.lose = func(from, to *node, _ []byte) bool { return from == n || to == n }
}

func (net *network) pass(d time.Duration) {
	for end := net.now + int64(d); ; {
		for len(net.inFlight) > 0 && net.inFlight[0].due <= net.now {
			p := net.inFlight[0]
			net.inFlight = net.inFlight[1:]
			to := net.node(p.to)
			if err := to.Receive(to.now(), p.msg, to); err != nil {
				net.t.Fatal(err)
			}
		}
		next := end
		for _, n := range net.nodes {
			if n.next <= n.now() {
				n.next = n.Tick(n.now(), n)
			}
			next = min(next, max(n.next-n.skew, net.now+1))
		}
		if net.now == end {
			return
		}
		if len(net.inFlight) > 0 {
			next = min(next, net.inFlight[0].due)
		}
		net.now = next
	}
}

func (n *node) charge(rule *rules.Rule, key limiter.Key, cost int64) *limiter.Charge {
	return &limiter.Charge{Allowance: n.Allowance(rule, limiter.Holder{}), Key: key, Cost: cost}
}

func (n *node) decide(c *limiter.Charge) limiter.Charge {
	charges := []limiter.Charge{*c}
	n.Decide(n.now(), charges)
	return charges[0]
}

func (n *node) ask(rule *rules.Rule, cost int64) limiter.Charge {
	return n.decide(n.charge(rule, 1, cost))
}

// expect offers requests all at once, and checks how many pass.
func (n *node) expect(rule *rules.Rule, offered, want int) {
	n.net.t.Helper()
	passed := 0
	for range offered {
		if n.ask(rule, 1).Outcome.Passes() {
			passed++
		}
	}
	if passed != want {
		n.net.t.Fatalf("at %v, node %s passed %d of %d, want %d", time.Duration(n.net.now-epoch), n.Name, passed, offered, want)
	}
}

// eachAlgorithm runs a test under a limit with each algorithm that refuses at once.
func eachAlgorithm(t *testing.T, fields string, test func(t *testing.T, rule *rules.Rule)) {
	for _, algorithm := range []string{"token-bucket", "fixed-window", "sliding-window", "sliding-log"} {
		t.Run(algorithm, func(t *testing.T) { test(t, parseRule(t, fields+", algorithm: "+algorithm)) })
	}
}
