package fleet

import (
	"math"
	"slices"
	"time"

	"github.com/tidegate/tidegate/node/clock"
	"github.com/tidegate/tidegate/node/limiter"
)

const (
	never = math.MaxInt64

	// timerGrain is the shortest sleep between two ticks.
	timerGrain = 100 * time.Microsecond
)

// A Node is one machine. Its limiter is replaced each time that it starts.
type Node struct {
	limiter.Peer
	Index   int
	Limiter *limiter.Limiter // nil while the node is down

	fleet    *Fleet
	door     *Door
	clock    *clock.Clock
	skew     time.Duration // of the wall clock
	nextTick int64
	synced   bool
	disk     [][]byte
	view     view
}

// Now returns the time as the node's limiter is told it.
func (n *Node) Now() int64 { return n.clock.Now() }

// StepClock moves the machine's wall clock at once.
func (n *Node) StepClock(by time.Duration) {
	if n.skew += by; n.clock != nil {
		n.clock.Adjust()
	}
}

// Ready reports whether a load balancer would send requests to the node.
func (n *Node) Ready() bool {
	if !n.synced && n.Limiter != nil {
		n.synced = n.Limiter.Synced()
	}
	return n.synced
}

// Start boots a node that is down, with the counts that it last saved.
func (n *Node) Start() {
	if n.Limiter != nil {
		return
	}
	f := n.fleet
	n.nextTick = never
	n.clock = clock.New(
		func() time.Time { return time.Unix(0, f.now).Add(n.skew) },
		func() time.Duration { return time.Duration(f.now - Birth) },
	)
	n.Limiter = limiter.New(limiter.Config{
		Name:      n.Name,
		Region:    n.Region,
		Boot:      f.random.Uint64() | 1,
		MaxKeys:   f.config.MaxKeys,
		Clustered: true,
		Wake:      func() { n.tickBy(f.now) },
	}, n.Now())
	n.door = NewDoor(n.Limiter, f.config.Rule, f.config.Holder)
	for _, page := range n.disk {
		f.fail(n, n.Limiter.Import(n.Now(), page))
	}
	if n.disk == nil && n.view.member != nil {
		n.Limiter.CountsLost(n.Now()) // it has run before
	}
	n.disk = nil
	n.join()
	n.tickBy(f.now)
}

// Save writes the node's counts to its disk, for its next start.
func (n *Node) Save() {
	if n.Limiter == nil {
		return
	}
	n.disk = nil
	n.fleet.fail(n, n.Limiter.Export(n.Now(), false, func(page []byte) error {
		n.disk = append(n.disk, slices.Clone(page))
		return nil
	}))
}

// Crash stops the node without a word to anyone.
func (n *Node) Crash() {
	n.Limiter, n.door, n.synced, n.nextTick = nil, nil, false, never
}

// tickBy makes sure of a tick by the true time at. The event of a later tick stays queued, and is
// ignored when it comes.
func (n *Node) tickBy(at int64) {
	if n.Limiter != nil && at < n.nextTick {
		n.nextTick = at
		n.fleet.queue.push(event{at: at, node: n})
	}
}

func (n *Node) tick() {
	n.nextTick = never
	now := n.Now()
	sleep := time.Duration(n.Limiter.Tick(now, n) - now)
	n.tickBy(n.fleet.now + int64(min(max(sleep, timerGrain), time.Hour)))
}
