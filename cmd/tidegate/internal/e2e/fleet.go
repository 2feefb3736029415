package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Secret is what every fleet is founded with.
const Secret = "first-secret-of-the-tests"

// Upstream is an app that answers 200 with its name, and counts what reaches it.
type Upstream struct {
	URL      string
	Requests atomic.Int64
}

// StartUpstream starts an app that lasts as long as the test.
func StartUpstream(t testing.TB, name string) *Upstream {
	upstream := &Upstream{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		upstream.Requests.Add(1)
		_, _ = io.WriteString(w, name)
	}))
	t.Cleanup(server.Close)
	upstream.URL = server.URL
	return upstream
}

// FleetConfig describes a fleet.
type FleetConfig struct {
	Rules   string        // the --rules file of every node
	Regions []string      // one node in each; by default us, eu and ap
	Delay   time.Duration // one way, between any two nodes
}

// Fleet is nodes in front of one upstream.
type Fleet struct {
	Nodes      []*Node
	Upstream   *Upstream
	SecretFile string // shared by the nodes

	t         testing.TB
	network   *network
	rulesFile string
}

// StartFleet founds a fleet and waits until it has settled.
func StartFleet(t testing.TB, config FleetConfig) *Fleet {
	t.Helper()
	if config.Regions == nil {
		config.Regions = []string{"us", "eu", "ap"}
	}
	dir := t.TempDir()
	f := &Fleet{
		Upstream:   StartUpstream(t, "app"),
		SecretFile: WriteFile(t, dir, "secret", Secret+"\n"),
		t:          t,
		network:    &network{delay: config.Delay},
		rulesFile:  WriteFile(t, dir, "rules.yaml", config.Rules),
	}
	for i, region := range config.Regions {
		f.Nodes = append(f.Nodes, f.newNode(region+"-"+strconv.Itoa(i+1), region))
	}
	for _, n := range f.Nodes {
		n.Args = append(n.Args, "--join", f.seeds(), "--expect", strconv.Itoa(len(f.Nodes)))
		n.Start()
	}
	f.AwaitSettled()
	return f
}

// Newcomer prepares a node that will join the fleet when it is started. It is not one of Nodes.
func (f *Fleet) Newcomer(name, region string) *Node {
	n := f.newNode(name, region)
	n.Args = append(n.Args, "--join", f.seeds())
	return n
}

func (f *Fleet) newNode(name, region string) *Node {
	relay := f.network.addRelay(f.t)
	n := NewNode(f.t, "--upstream", f.Upstream.URL, "--rules", f.rulesFile,
		"--cluster", "127.0.0.1:0", "--advertise", relay.addr(), "--secret-file", f.SecretFile)
	n.Name, n.Region, n.relay = name, region, relay
	return n
}

func (f *Fleet) seeds() string {
	var addrs []string
	for _, n := range f.Nodes {
		addrs = append(addrs, n.relay.addr())
	}
	return strings.Join(addrs, ",")
}

// AwaitSettled waits until all nodes are ready, see each other alive, and agree on a leader and
// on the stored rules. It returns the leader.
func (f *Fleet) AwaitSettled() (leader *Node) {
	f.t.Helper()
	for _, n := range f.Nodes {
		n.AwaitReady()
	}
	Eventually(f.t, func() (err error) {
		leader, err = f.settled()
		return err
	})
	return leader
}

func (f *Fleet) settled() (*Node, error) {
	first, err := f.Nodes[0].Status()
	if err != nil {
		return nil, err
	}
	leader := slices.IndexFunc(f.Nodes, func(n *Node) bool { return n.Name == first.Leader })
	for _, n := range f.Nodes {
		status, err := n.Status()
		if err != nil {
			return nil, err
		}
		alive, voters := status.count()
		agrees := status.Leader == first.Leader && status.RulesVersion == first.RulesVersion
		if !agrees || leader < 0 || status.RulesVersion == 0 || alive != len(f.Nodes) || voters < quorumSize(alive) {
			return nil, fmt.Errorf("the fleet has not settled: %+v beside %+v", status, first)
		}
	}
	return f.Nodes[leader], nil
}

// quorumSize is the least number of voters that a fleet of this size chooses.
func quorumSize(nodes int) int {
	if nodes < 3 {
		return 1
	}
	return 3
}

func (s Status) count() (alive, voters int) {
	for _, member := range s.Members {
		if member.State == "alive" {
			alive++
			if member.Voter {
				voters++
			}
		}
	}
	return alive, voters
}

// AwaitRemaining waits until every node knows that a key has so much left.
func (f *Fleet) AwaitRemaining(rule, key string, want int) {
	f.t.Helper()
	for _, n := range f.Nodes {
		n.AwaitRemaining(rule, key, want)
	}
}

// Cut puts the nodes on the far side of a partition. Clients still reach them.
func (f *Fleet) Cut(nodes ...*Node) {
	if !canPartition {
		f.t.Skip("partitions need Linux")
	}
	for _, n := range nodes {
		n.relay.cut.Store(true)
	}
}

// Heal ends the partition.
func (f *Fleet) Heal() {
	for _, n := range f.Nodes {
		n.relay.cut.Store(false)
	}
}

// Pace calls send at an even rate for the given time, without waiting for earlier calls, and
// returns when all have finished.
func Pace(perSecond int, length time.Duration, send func(i int)) {
	var calls sync.WaitGroup
	defer calls.Wait()
	began := time.Now()
	for i := range int(length.Seconds() * float64(perSecond)) {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / time.Duration(perSecond))))
		calls.Go(func() { send(i) })
	}
}
