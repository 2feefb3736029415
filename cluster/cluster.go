// Package cluster joins nodes into a fleet. It tracks who is there, carries their messages, and keeps
// the store the same on all of them. A node that stands alone is a fleet of one with no port.
//
// Three or five nodes vote in Raft, and the leader chooses which (lead.go). Every other node copies
// the committed commands from a voter (follow.go). Any node takes writes, and passes them to the
// leader (propose.go).
package cluster

import (
	"cmp"
	"context"
	crand "crypto/rand"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/cluster/internal/datadir"
	"github.com/tidegate/tidegate/cluster/internal/health"
	"github.com/tidegate/tidegate/cluster/internal/pause"
	"github.com/tidegate/tidegate/cluster/internal/replica"
	"github.com/tidegate/tidegate/cluster/internal/wire"
	"github.com/tidegate/tidegate/cluster/store"
)

// A Cluster is one node's part in a fleet. It is safe for concurrent use.
type Cluster struct {
	config    Config
	dir       *datadir.Dir
	health    *health.Board
	replica   *replica.Replica
	network   *network      // nil if the node stands alone
	firstKey  store.HashKey // for a store that has none
	started   time.Time
	presented atomic.Pointer[wire.Node]

	tending  sync.Mutex // held to change the next three
	identity identity
	server   atomic.Pointer[replica.Server] // nil while its files cannot be opened
	pledge   pledge

	hearsay  atomic.Pointer[council] // from the node that this one follows
	waiting  atomic.Pointer[string]  // why there is no fleet yet
	caughtUp atomic.Bool             // a poll has been answered
	synced   atomic.Bool

	life  context.Context
	stop  context.CancelFunc
	work  sync.WaitGroup
	close func() error
}

// Start opens the data directory and, in a fleet, the port. It does not wait for a fleet's leader:
// the store holds what the node last knew.
func Start(config Config) (*Cluster, error) {
	config.fillDefaults()
	if err := config.check(); err != nil {
		return nil, err
	}
	c := &Cluster{config: config, health: health.NewBoard(config.Logger), started: time.Now()}
	c.life, c.stop = context.WithCancel(context.Background())
	c.close = sync.OnceValue(c.shutDown)
	c.hearsay.Store(new(council))
	c.waiting.Store(new(lookingForFleet))
	err := c.load()
	if err == nil && config.Listen != "" {
		err = c.connect()
	}
	if err != nil {
		c.stop()
		return nil, errors.Join(err, c.dir.Close())
	}

	c.work.Go(func() { c.replica.KeepSaved(c.life) })
	c.every(tendInterval, c.tend)
	c.every(leadInterval, c.lead)
	if c.network == nil {
		c.awaitLead()
		c.synced.Store(true)
	} else {
		c.work.Go(c.watchMembers)
		c.work.Go(c.found)
		c.work.Go(c.follow)
		c.work.Go(c.arrive)
	}
	return c, nil
}

func (c *Cluster) load() (err error) {
	if c.dir, err = datadir.Open(c.config.DataDir); err != nil {
		return err
	}
	c.identity, err = loadIdentity(c.dir, c.config.Logger)
	if err = errors.Join(err, c.identity.suits(&c.config)); err != nil {
		return err
	}
	if c.replica, err = replica.Open(c.dir, c.config.Logger, c.health); err != nil {
		return err
	}
	// With its identity lost, the node would otherwise carry this store into whichever fleet it met first.
	lineage := cmp.Or(c.identity.Lineage, wire.Lineage{Fleet: c.Store().State().Fleet})
	c.presented.Store(&wire.Node{Name: c.config.Name, Region: c.config.Region, Boot: rand.Uint64(), Lineage: lineage})
	crand.Read(c.firstKey[:])
	return nil
}

// every runs task now, and then in the background at intervals.
func (c *Cluster) every(interval time.Duration, task func()) {
	task()
	c.work.Go(func() {
		for pause.For(c.life, interval) {
			task()
		}
	})
}

// Store is the replicated state. Change it only by Propose.
func (c *Cluster) Store() *store.Machine { return c.replica.Machine }

// HashKey is the store's hash key or, until it has one, the key that this node would found it with.
// It changes at most once, with the store's state: when a new node joins after the secret was rotated.
func (c *Cluster) HashKey() store.HashKey {
	if key := c.Store().State().HashKey; key != (store.HashKey{}) {
		return key
	}
	return c.firstKey
}

// Close leaves the fleet, saves the store and unlocks the data directory.
func (c *Cluster) Close() error { return c.close() }

func (c *Cluster) shutDown() (err error) {
	c.stop()
	c.work.Wait()
	if c.network != nil {
		c.resign()
		c.network.members.Leave()
	}
	c.tending.Lock()
	defer c.tending.Unlock()
	err = c.closeServer()
	if c.network != nil {
		err = errors.Join(err, c.network.close())
	}
	return errors.Join(err, c.replica.Save(), c.dir.Close())
}
