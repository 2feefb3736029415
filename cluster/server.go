package cluster

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidegate/tidegate/cluster/internal/gossip"
	"github.com/tidegate/tidegate/cluster/internal/replica"
	"github.com/tidegate/tidegate/cluster/internal/wire"
)

const (
	tendInterval  = 100 * time.Millisecond
	maxRemembered = 32
	serverTopic   = "starting Raft"
)

// tend keeps a Raft server running, in the lineage that the node has learnt of.
func (c *Cluster) tend() {
	c.tending.Lock()
	defer c.tending.Unlock()
	_ = c.health.Report(serverTopic, c.runServer())
	if c.network != nil {
		c.rememberPeers()
		c.network.members.Publish(c.card())
	}
}

func (c *Cluster) runServer() error {
	lineage := c.self().Lineage
	if lineage.Generation != c.identity.Generation {
		c.config.Logger.Info("the fleet has been recovered from a lost quorum; taking its log")
		if err := errors.Join(c.closeServer(), c.replica.Discard()); err != nil {
			return err
		}
	}
	if alone := c.network == nil; lineage != c.identity.Lineage || c.identity.Alone && !alone {
		_ = c.remember(func(id *identity) { id.Lineage, id.Alone = lineage, alone }) // peers would tell it again
	}
	if c.server.Load() == nil {
		if err := c.startServer(nil); err != nil {
			return err
		}
	}
	// A node that stands alone needs nobody's leave to begin anew: at first, renamed, or with its log lost.
	if server := c.server.Load(); c.network == nil && !slices.Equal(server.Voters(), []replica.ID{server.ID}) {
		return c.beginLog(newLineage(), nil)
	}
	return nil
}

func (c *Cluster) startServer(seed *replica.Seed) error {
	server, err := c.replica.Start(c.config.Name, c.dialServer, seed)
	if err != nil {
		return err
	}
	if seed != nil || len(server.Voters()) == 1 {
		server.Campaign()
	}
	c.server.Store(server)
	return nil
}

func (c *Cluster) closeServer() error {
	if server := c.server.Swap(nil); server != nil {
		return server.Close()
	}
	return nil
}

func newLineage() wire.Lineage { return wire.Lineage{Fleet: rand.Uint64() | 1} }

// beginLog replaces the server with one whose log starts from all that this node has of the store.
func (c *Cluster) beginLog(lineage wire.Lineage, others []replica.ID) error {
	if server := c.server.Load(); server != nil {
		if err := errors.Join(server.ApplyTail(), c.replica.Save()); err != nil {
			return err
		}
	}
	if err := c.closeServer(); err != nil {
		return err
	}
	// A store never goes back, so a new generation starts above any index that an older one reached.
	index := max(c.replica.Index(), lineage.Generation<<32) + 1
	return c.startServer(&replica.Seed{Index: index, Others: others, Sown: func() error {
		self := c.self()
		self.Lineage = lineage
		c.presented.Store(&self)
		return c.remember(func(id *identity) { id.Lineage, id.Alone = lineage, c.network == nil })
	}})
}

func (c *Cluster) card() gossip.Card {
	card := gossip.Card{Region: c.config.Region, Lineage: c.identity.Lineage, Expect: c.config.Expect}
	if server := c.server.Load(); server != nil {
		card.Disk = server.ID.Disk()
	}
	return card
}

// rememberPeers notes where to look after a restart, in case --join has gone out of date.
func (c *Cluster) rememberPeers() {
	var contacts []gossip.Contact
	for _, m := range c.network.members.Members() {
		if m.Name != c.config.Name && len(contacts) < maxRemembered && (m.Alive || slices.Contains(c.identity.Peers, m.Contact)) {
			contacts = append(contacts, m.Contact)
		}
	}
	if len(contacts) > 0 && !slices.Equal(contacts, c.identity.Peers) {
		_ = c.remember(func(id *identity) { id.Peers = contacts }) // reported, and only a convenience
	}
}
