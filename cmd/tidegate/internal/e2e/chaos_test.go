//go:build linux

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

var (
	chaosLength = flag.Duration("chaos", 0, "go on with TestChaos for this long, after one round of every fault")
	chaosSeed   = flag.Uint64("chaos.seed", 0, "the seed of TestChaos's faults; 0 for a random one")
)

const chaosRules = `rules:
  - {name: api, key: "header:X-Client", limit: 2/s}
  - {name: quota, key: "header:X-Client", limit: 100000/day}
`

// chaos is a fleet under load, and what befalls it.
type chaos struct {
	*Fleet
	t    *testing.T
	rand *rand.Rand
	// A node's epoch is odd while it is dead or frozen, and owes its clients nothing.
	epochs map[*Node]*atomic.Int64
	// The elder is never restarted, so that a leak has the whole run to show in it.
	elder *Node

	served atomic.Int64
}

var faults = []struct {
	name    string
	inflict func(c *chaos, leader *Node)
}{
	{"kill -9 of the leader", func(c *chaos, leader *Node) { c.crash(c.mortal(leader)) }},
	{"kill -9 of all but one", func(c *chaos, _ *Node) { c.crash(c.Nodes[1:]...) }},
	{"pause of the leader", func(c *chaos, leader *Node) { c.pause(leader) }},
	{"partition", func(c *chaos, leader *Node) { c.partition(leader, c.anyNode()) }},
	{"replacement with an empty disk", func(c *chaos, _ *Node) { c.replace(c.mortal(c.anyNode())) }},
}

// TestChaos inflicts one fault after another on five nodes, while clients send requests and
// editors race to change the rules. For a soak, add -chaos 20m -timeout 30m -v.
func TestChaos(t *testing.T) {
	realProcesses(t)
	c := newChaos(t)
	book := newLedger(c.Fleet)
	stop := c.inBackground(c.sendRequests, book.edit, book.edit, book.edit)
	defer stop()

	var footprints []footprint
	for began := time.Now(); len(footprints) == 0 || time.Since(began) < *chaosLength && !t.Failed(); {
		for _, i := range c.rand.Perm(len(faults)) {
			leader := c.AwaitSettled()
			footprints = append(footprints, measure(c.elder))
			t.Logf("%4.0fs %s (leader %s; %s has %v)", time.Since(began).Seconds(), faults[i].name, leader.Name, c.elder.Name, footprints[len(footprints)-1])
			faults[i].inflict(c, leader)
			book.awaitWrite(t)
		}
	}
	stop()

	c.AwaitSettled()
	t.Logf("%d requests served", c.served.Load())
	book.audit(t)
	wantFlat(t, append(footprints, measure(c.elder)))
}

func newChaos(t *testing.T) *chaos {
	seed := *chaosSeed
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("-chaos.seed %d", seed)
	f := StartFleet(t, FleetConfig{Rules: chaosRules, Regions: []string{"us", "us", "eu", "eu", "ap"}, Delay: 20 * time.Millisecond})
	c := &chaos{Fleet: f, t: t, rand: rand.New(rand.NewPCG(seed, 0)), epochs: map[*Node]*atomic.Int64{}, elder: f.Nodes[0]}
	for _, n := range f.Nodes {
		c.epochs[n] = new(atomic.Int64)
	}
	return c
}

// outage draws how long a fault lasts.
func (c *chaos) outage() time.Duration {
	longest := 3 * time.Second
	if *chaosLength > 0 && c.rand.IntN(4) == 0 {
		longest = 40 * time.Second // enough for the others to give a node up
	}
	return time.Second + time.Duration(c.rand.Int64N(int64(longest)))
}

// inBackground repeats each job until stop is called.
func (c *chaos) inBackground(jobs ...func()) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	for _, job := range jobs {
		running.Go(func() {
			for !stopped.Load() {
				job()
			}
		})
	}
	return func() {
		stopped.Store(true)
		running.Wait()
	}
}

// sendRequests offers a second of load, of which a node that is alive must answer all.
func (c *chaos) sendRequests() {
	const perSecond, clients = 100, 30
	Pace(perSecond, time.Second, func(i int) {
		n := c.Nodes[i%len(c.Nodes)]
		epoch := c.epochs[n].Load()
		if epoch%2 == 1 {
			return
		}
		answer, err := send(impatient, http.MethodGet, n.ProxyURL(), "", as(strconv.Itoa(rand.IntN(clients)))...)
		switch {
		case err == nil && (answer.Status == http.StatusOK || answer.Status == http.StatusTooManyRequests) && answer.Remaining() >= 0:
			c.served.Add(1)
		case c.epochs[n].Load() == epoch:
			c.t.Errorf("a request failed on %s, which is alive: %+v, %v", n.Name, answer, err)
		}
	})
}

func (c *chaos) anyNode() *Node { return c.Nodes[c.rand.IntN(len(c.Nodes))] }

// mortal returns n, or another node in place of the elder.
func (c *chaos) mortal(n *Node) *Node {
	for n == c.elder {
		n = c.anyNode()
	}
	return n
}

// takeDown keeps nodes out of service for the length of an outage.
func (c *chaos) takeDown(nodes []*Node, down, up func(*Node)) {
	for _, n := range nodes {
		c.epochs[n].Add(1)
		down(n)
	}
	time.Sleep(c.outage())
	for _, n := range nodes {
		up(n)
	}
	for _, n := range nodes {
		n.AwaitReady()
		c.epochs[n].Add(1)
	}
}

func (c *chaos) crash(nodes ...*Node) {
	c.takeDown(nodes, func(n *Node) { n.Kill() }, (*Node).Start)
}

func (c *chaos) pause(n *Node) {
	c.takeDown([]*Node{n}, func(n *Node) { n.Signal(syscall.SIGSTOP) }, func(n *Node) { n.Signal(syscall.SIGCONT) })
}

func (c *chaos) replace(n *Node) {
	n.Wipe()
	c.takeDown([]*Node{n}, (*Node).Stop, (*Node).Start)
}

func (c *chaos) partition(nodes ...*Node) {
	c.Cut(nodes...)
	time.Sleep(c.outage())
	c.Heal()
}

type footprint struct{ goroutines, files, heapMiB, residentMiB float64 }

func measure(n *Node) footprint {
	return footprint{
		n.Metric("go_goroutines"),
		n.Metric("process_open_fds"),
		n.Metric("go_memstats_next_gc_bytes") / 2 / (1 << 20), // what the last collection found alive
		n.Metric("process_resident_memory_bytes") / (1 << 20),
	}
}

func (f footprint) String() string {
	return fmt.Sprintf("%.0f goroutines, %.0f files, %.1f MiB heap, %.0f MiB resident", f.goroutines, f.files, f.heapMiB, f.residentMiB)
}

// wantFlat compares the run's first and last third by their least values: load and leadership come and go,
// but a leak raises the floor.
func wantFlat(t *testing.T, samples []footprint) {
	floor := func(samples []footprint) footprint {
		least := samples[0]
		for _, s := range samples {
			least = footprint{min(least.goroutines, s.goroutines), min(least.files, s.files), min(least.heapMiB, s.heapMiB), min(least.residentMiB, s.residentMiB)}
		}
		return least
	}
	third := len(samples) / 3
	early, late := floor(samples[1:1+third]), floor(samples[len(samples)-third:]) // the first is from before the load
	t.Logf("early: %v; late: %v", early, late)
	if late.goroutines > early.goroutines+60 || late.files > early.files+60 || late.heapMiB > early.heapMiB+16 || late.residentMiB > early.residentMiB+48 {
		t.Error("the node has grown")
	}
}
