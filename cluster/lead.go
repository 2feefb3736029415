package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/tidegate/tidegate/cluster/internal/gossip"
	"github.com/tidegate/tidegate/cluster/internal/pause"
	"github.com/tidegate/tidegate/cluster/internal/replica"
	"github.com/tidegate/tidegate/cluster/internal/voters"
	"github.com/tidegate/tidegate/cluster/store"
)

const (
	leadInterval  = 100 * time.Millisecond
	dutyTimeout   = 10 * time.Second
	resignTimeout = 2 * time.Second
)

// lead does the leader's duties, if this node is the leader. What fails is tried again next time.
func (c *Cluster) lead() {
	server := c.server.Load()
	if server == nil || !server.Leading() {
		return
	}
	ctx, cancel := context.WithTimeout(c.life, dutyTimeout)
	defer cancel()
	for _, op := range c.chores() {
		if command, err := store.NewCommand(c.config.Name, time.Now(), op).Encode(); err == nil {
			_, _ = server.Commit(ctx, command)
		}
	}
	switch change := voters.Next(c.candidates(), server.Voters(), server.ID); {
	case change.Add != "":
		c.logSeat("a node now votes", change.Add, server.Add(ctx, change.Add))
	case change.Remove != "":
		c.logSeat("a node no longer votes", change.Remove, server.Remove(ctx, change.Remove))
	}
}

func (c *Cluster) logSeat(event string, id replica.ID, err error) {
	if err == nil {
		c.config.Logger.Info(event, "peer", id.Node())
	}
}

// chores are the commands that would give the store the fleet's ID, a hash key and the present roster.
func (c *Cluster) chores() (ops []store.Op) {
	state := c.Store().State()
	if fleet := c.self().Fleet; state.Fleet != fleet {
		ops = append(ops, store.SetFleet{ID: fleet})
	}
	if state.HashKey == (store.HashKey{}) {
		ops = append(ops, store.SetHashKey{Key: c.firstKey})
	}
	if roster := c.nextRoster(state.Roster.Members); !slices.Equal(roster, state.Roster.Members) {
		ops = append(ops, store.SetRoster{Members: roster})
	}
	return ops
}

// resign spares the fleet an election when its leader stops. An only voter gives its seat away too.
func (c *Cluster) resign() {
	server := c.server.Load()
	if server == nil || !server.Leading() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), resignTimeout)
	defer cancel()
	seated := server.Voters()
	// A node that has just joined is ready a moment before its card says that it can vote.
	for len(seated) == 1 && len(c.candidates()) == 1 && slices.ContainsFunc(c.live(), c.isStayingPeer) {
		if !pause.For(ctx, tendInterval/2) {
			return
		}
	}
	for _, heir := range c.candidates() {
		switch {
		case heir.ID == server.ID:
		case len(seated) == 1:
			if server.Add(ctx, heir.ID) == nil {
				_ = server.Remove(ctx, server.ID) // or else both vote
			}
			return
		case slices.Contains(seated, heir.ID) && server.HandOver(ctx, heir.ID) == nil:
			return
		}
	}
}

func (c *Cluster) isStayingPeer(m gossip.Member) bool { return m.Name != c.config.Name && !m.Leaving }

// awaitLead waits until this node, the only voter, has done a leader's first duties. A store that
// cannot be written is reported, and no reason to stay down.
func (c *Cluster) awaitLead() {
	server, began := c.server.Load(), time.Now()
	for server != nil && !server.Leading() && time.Since(began) < dutyTimeout && len(c.health.Faults()) == 0 {
		time.Sleep(time.Millisecond)
	}
	c.lead()
}
