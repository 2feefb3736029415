package cluster

import (
	"slices"
	"time"

	"github.com/tidegate/tidegate/cluster/internal/pause"
	"github.com/tidegate/tidegate/cluster/internal/replica"
	"github.com/tidegate/tidegate/cluster/internal/voters"
	"github.com/tidegate/tidegate/cluster/store"
)

// arrivalPatience is how long a node that has a store waits for its fleet to settle.
const arrivalPatience = 15 * time.Second

// Synced reports whether the node has finished arriving: it has looked for its peers and told OnPeers,
// and it has its fleet's store. Once true it stays so.
func (c *Cluster) Synced() bool { return c.synced.Load() }

func (c *Cluster) arrive() {
	since := time.Now()
	for pause.For(c.life, 20*time.Millisecond) {
		if !c.network.members.Looked() || c.Store().State().HashKey == (store.HashKey{}) {
			since = time.Now()
			continue
		}
		if slices.Equal(c.Peers(), *c.network.told.Load()) && (c.settled() || time.Since(since) > arrivalPatience) {
			c.synced.Store(true)
			return
		}
	}
}

// settled reports whether the leader has done all that this node's coming calls for. A rolling
// restart goes on when a node is ready, and would lose the quorum if a seat were still empty.
func (c *Cluster) settled() bool {
	council := c.council()
	if council.Leader == "" {
		return c.quorumLoss(council) != nil && (c.caughtUp.Load() || len(c.Peers()) == 0) ||
			len(council.Voters) == 0 && len(c.Peers()) == 0
	}
	server := c.server.Load()
	seated := slices.ContainsFunc(council.Voters, func(id replica.ID) bool { return id.Node() == c.config.Name })
	return slices.Contains(c.Store().State().Roster.Members, store.Member{Name: c.config.Name, Region: c.config.Region}) &&
		voters.Next(c.candidates(), council.Voters, council.Leader) == voters.Change{} &&
		(!seated || server != nil && server.CaughtUp())
}
