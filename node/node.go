package node

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/cluster"
	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node/clock"
	"github.com/tidegate/tidegate/node/internal/forwarded"
	"github.com/tidegate/tidegate/node/internal/ledger"
	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
)

// ErrClosed is what WaitReady returns once the node is closing.
var ErrClosed = errors.New("the node is closed")

// A Node decides on requests. It is safe for concurrent use.
type Node struct {
	cfg     Config
	clock   *clock.Clock
	proxies *forwarded.Proxies
	limiter *limiter.Limiter
	cluster *cluster.Cluster
	view    atomic.Pointer[view]

	decisions sync.Pool // of *Decision
	tallies   tallies
	busiest   busiest
	recent    recent
	notes     *notes
	warnings  warnings
	counters  *counterFile
	ledger    *ledger.Ledger

	changing  sync.Mutex // held to replace the view
	reloading sync.Mutex // held to adopt initial rules
	initial   atomic.Pointer[initialRules]

	wake    chan struct{} // the limiter wants a tick
	started chan struct{} // closed once cluster and view are set
	ready   chan struct{} // closed once the node has the fleet's state
	closing chan struct{}

	life  context.Context // of the background work
	stop  context.CancelFunc
	work  sync.WaitGroup
	drain func()
	close func() error
}

// New starts a node. It enforces its rules and saved counts at once, and finds its fleet in the
// background: see [Node.WaitReady].
func New(cfg Config) (*Node, error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	initial, err := readInitialRules(&cfg)
	if err != nil {
		return nil, err
	}
	n := assemble(cfg)
	if n.cluster, err = cluster.Start(n.clusterConfig()); err != nil {
		n.stop()
		return nil, err
	}
	if err := errors.Join(n.counters.load(), n.openLedger()); err != nil {
		n.stop()
		return nil, errors.Join(err, n.cluster.Close())
	}
	if n.counters != nil {
		_ = n.counters.save() // from here on a crash shows in the file; saveCounters reports a failure
	}
	_ = n.adopt(n.life, initial) // a store that cannot be written is a warning, not a reason to stay down
	close(n.started)

	for _, task := range []func(){n.followStore, n.tickLimiter, n.keepHouse, n.keepRecent, n.saveCounters, n.saveUsage, n.copyUsage, n.writeNotes} {
		n.work.Go(task)
	}
	if cfg.standsAlone() {
		close(n.ready)
	} else {
		n.work.Go(n.awaitFleet)
	}
	return n, nil
}

func assemble(cfg Config) *Node {
	n := &Node{
		cfg:      cfg,
		clock:    clock.System(),
		proxies:  forwarded.Trust(cfg.TrustedProxies),
		notes:    newNotes(cfg.Logger),
		warnings: warnings{log: cfg.Logger, current: map[topic]string{}},
		wake:     make(chan struct{}, 1),
		started:  make(chan struct{}),
		ready:    make(chan struct{}),
		closing:  make(chan struct{}),
	}
	n.life, n.stop = context.WithCancel(context.Background())
	n.close = sync.OnceValue(n.shutDown)
	n.drain = sync.OnceFunc(func() { close(n.closing) })
	n.tallies.init()
	n.decisions.New = func() any { return new(Decision) }
	n.limiter = limiter.New(limiter.Config{
		Name:      cfg.Name,
		Region:    cfg.Region,
		Boot:      rand.Uint64() | 1,
		MaxKeys:   cfg.MaxKeys,
		Clustered: !cfg.standsAlone(),
		Wake:      n.wakeLimiter,
	}, n.now())
	n.counters = newCounterFile(n)
	return n
}

// Drain makes the node stop being ready, so that load balancers turn away from it. It goes on deciding.
func (n *Node) Drain() { n.drain() }

// Close hands the node's counts to its peers and its disk, and leaves the fleet. Stop sending it
// requests first: it still decides on them, but tells nobody.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	n.Drain()
	n.handOver()
	n.stop()
	n.work.Wait()
	err := errors.Join(n.counters.close(), n.closeUsage(), n.cluster.Close())
	n.view.Load().book.retire(nil)
	return err
}

// Ready reports whether the node has the rules and counts of its fleet and is not closing.
func (n *Node) Ready() bool { return isClosed(n.ready) && !isClosed(n.closing) }

// WaitReady waits until the node is ready.
func (n *Node) WaitReady(ctx context.Context) error {
	select {
	case <-n.ready:
	case <-n.closing:
	case <-ctx.Done():
		return ctx.Err()
	}
	if !n.Ready() {
		return ErrClosed
	}
	return nil
}

// Name is the node's name in its fleet.
func (n *Node) Name() string { return n.cfg.Name }

// Region is where the node serves.
func (n *Node) Region() string { return n.cfg.Region }

// Now is the time by the node's clock, which follows the machine's but never steps.
func (n *Node) Now() time.Time { return time.Unix(0, n.now()) }

func (n *Node) now() int64 {
	if n.cfg.Now != nil {
		return n.cfg.Now().UnixNano()
	}
	return n.clock.Now()
}

// Cluster is the node's part in its fleet.
func (n *Node) Cluster() *cluster.Cluster { return n.cluster }

// State is the store as the node enforces it.
func (n *Node) State() *store.State { return n.view.Load().state }

// Rules returns the rules in force and their version, which is 0 until the store has them.
func (n *Node) Rules() (*rules.Set, uint64) {
	v := n.view.Load()
	return v.book.set, v.version
}

// Propose changes the fleet's store, and returns once this node enforces the change. The errors are
// those of [cluster.Cluster.Propose].
func (n *Node) Propose(ctx context.Context, by string, op store.Op) (store.Result, error) {
	result, err := n.cluster.Propose(ctx, store.NewCommand(by, n.Now(), op))
	n.refresh()
	return result, err
}

// keepHouse does what is due once a second.
func (n *Node) keepHouse() {
	const tolerable = 2 * time.Second
	for sleep(n.life, time.Second) == nil {
		n.busiest.tick(n.now())
		n.collectUsage()
		if gap := n.clock.Adjust(); gap.Abs() > tolerable {
			n.warnings.set(clockStepped, "the machine's clock has stepped by "+gap.Round(time.Second).String()+
				"; the node follows it slowly, or at once if it is restarted")
		} else {
			n.warnings.clear(clockStepped)
		}
	}
}

func (n *Node) log() *slog.Logger { return n.cfg.Logger }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
