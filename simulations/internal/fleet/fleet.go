// Package fleet runs real limiters on a virtual clock and network.
//
// It stands in for what surrounds a limiter in a node: the clock, the transport, gossip membership
// and the Raft roster. All of it runs on the caller's goroutine and draws on one seed, so a run
// repeats exactly.
package fleet

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
)

// Epoch is the true time, in Unix nanoseconds, at which a fleet is ready: 2030-01-01 00:00 UTC.
const Epoch int64 = 1_893_456_000 * int64(time.Second)

// Birth is when a fleet's nodes begin to start. They are idle until the Epoch.
const Birth = Epoch - int64(3*time.Second)

// Config describes a fleet.
type Config struct {
	Members    []limiter.Peer
	Latency    func(from, to string) time.Duration // one way, between regions or inside one
	Skews      map[int]time.Duration               // how far wall clocks are ahead from the start, by node
	Network    Network
	Membership Membership
	MaxKeys    int
	Rule       *rules.Rule
	Holder     limiter.Holder
}

// A Fleet is a set of nodes and the network between them.
type Fleet struct {
	Nodes []*Node

	// Delivered, if set, is called after a node has received a packet, which it must not keep.
	Delivered func(*Packet)

	config Config
	now    int64
	random *rand.Rand
	queue  queue
	byName map[string]*Node
	links  [][]link // by sender, then receiver
	spare  []*Packet
	roster roster
	err    error
}

// New starts a fleet and runs it up to the Epoch.
func New(config Config, seed uint64) *Fleet {
	f := &Fleet{
		config: config,
		now:    Birth,
		random: rand.New(rand.NewPCG(seed, 0)),
		byName: make(map[string]*Node),
		roster: roster{version: 1, members: config.Members},
	}
	for i, member := range config.Members {
		node := &Node{Peer: member, Index: i, fleet: f, skew: config.Skews[i]}
		f.Nodes = append(f.Nodes, node)
		f.byName[node.Name] = node
	}
	f.connect()
	for _, node := range f.Nodes {
		// Nodes that started together would tick in step, as real ones never do.
		f.After(time.Duration(f.random.Int64N(int64(time.Second))), node.Start)
	}
	f.After(0, f.watchMembers)
	f.RunUntil(Epoch)
	return f
}

// Now returns the true time, which no node can see.
func (f *Fleet) Now() int64 { return f.now }

// Err returns the first error with which a limiter refused what another had written.
func (f *Fleet) Err() error { return f.err }

// After calls do once delay has passed.
func (f *Fleet) After(delay time.Duration, do func()) {
	f.queue.push(event{at: f.now + int64(delay), call: do})
}

// Run lets time pass.
func (f *Fleet) Run(d time.Duration) { f.RunUntil(f.now + int64(d)) }

// RunUntil lets everything happen that is due by the true time end.
func (f *Fleet) RunUntil(end int64) {
	for f.queue.due(end) {
		e := f.queue.pop()
		f.now = e.at
		switch {
		case e.call != nil:
			e.call()
		case e.packet != nil:
			f.deliver(e.packet)
		case e.node.nextTick == e.at:
			e.node.tick()
		}
	}
	f.now = end
}

func (f *Fleet) fail(node *Node, err error) {
	if err != nil && f.err == nil {
		f.err = fmt.Errorf("%s at %v: %w", node.Name, time.Duration(f.now-Epoch), err)
	}
}
