package sim

import (
	"cmp"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/simulations/internal/fleet"
)

// syncInterval is how often the nodes of the periodic model tell each other what they spent.
const syncInterval = 100 * time.Millisecond

// A model stands in for another way to limit across regions. Each is built from real limiters that
// know no peers, and suffers no loss, crash or skew, so it shows that way at its best.
type model struct {
	name  string
	start func(*trial) decider
}

// A decider fills in the fate of a request.
type decider func(*request)

var models = []model{
	{"ideal", func(*trial) decider { return asIdeal }},
	{"model: per node", func(t *trial) decider { return t.perNode(t.Fleet.Holder) }},
	{"model: limit / N", (*trial).divided},
	{"model: central store", (*trial).centralStore},
	{"model: periodic sync", (*trial).periodicSync},
}

// alone returns the door to a limiter that has no peers and a true clock.
func (t *trial) alone(region string, holder limiter.Holder) *fleet.Door {
	l := fleet.Alone(region, t.Fleet.MaxKeys, fleet.Birth)
	var tick func()
	tick = func() {
		l.Tick(t.fleet.Now(), fleet.Nobody{})
		t.fleet.After(time.Second, tick)
	}
	tick()
	return fleet.NewDoor(l, t.Fleet.Rule, holder)
}

// idealDoors returns, for each node, the door to the ideal limiter: one limiter with no distance to
// anyone, for all the nodes that share a count.
func (t *trial) idealDoors() []*fleet.Door {
	doors := make([]*fleet.Door, len(t.fleet.Nodes))
	shared := make(map[limiter.Peer]*fleet.Door)
	for i, node := range t.fleet.Nodes {
		var scope limiter.Peer
		switch policy := t.Fleet.Rule.Policy(node.Region, t.Fleet.Holder.Plan); policy.Scope {
		case rules.ScopeRegion:
			scope.Region = cmp.Or(policy.Home, node.Region)
		case rules.ScopeNode:
			scope = node.Peer
		}
		if shared[scope] == nil {
			shared[scope] = t.alone(scope.Region, t.Fleet.Holder)
		}
		doors[i] = shared[scope]
	}
	return doors
}

func asIdeal(r *request) { r.settle(r.ideal) }

func (t *trial) doorPerNode(holder limiter.Holder) []*fleet.Door {
	doors := make([]*fleet.Door, len(t.fleet.Nodes))
	for i, node := range t.fleet.Nodes {
		doors[i] = t.alone(node.Region, holder)
	}
	return doors
}

func (t *trial) perNode(holder limiter.Holder) decider {
	doors := t.doorPerNode(holder)
	return func(r *request) { r.settle(doors[r.node.Index].Decide(r.At, r.key, r.Cost)) }
}

func (t *trial) divided() decider {
	holder, share := t.Fleet.Holder, t.Policy().Limit
	share.Count = max(share.Count/int64(len(t.fleet.Nodes)), 1)
	holder.Limit = &share
	return t.perNode(holder)
}

// centralStore keeps the counts beside the first node. It is as exact as the ideal, a round trip
// later, and refuses what cannot reach it.
func (t *trial) centralStore() decider {
	store, door := t.fleet.Nodes[0], t.alone("", t.Fleet.Holder)
	return func(r *request) {
		if t.fleet.Linked(r.node, store) {
			r.settle(door.Decide(r.At, r.key, r.Cost))
			r.Waited = 2 * t.fleet.Latency(r.node, store)
		}
	}
}

// periodicSync subtracts what peers report, down to zero: overshoot is forgotten.
func (t *trial) periodicSync() decider {
	doors := t.doorPerNode(t.Fleet.Holder)
	return func(r *request) {
		r.settle(doors[r.node.Index].Decide(r.At, r.key, r.Cost))
		if !r.Admitted {
			return
		}
		key, cost := r.key, r.Cost
		untilSync := syncInterval - time.Duration(r.At)%syncInterval
		for i, peer := range t.fleet.Nodes {
			if peer != r.node && t.fleet.Linked(r.node, peer) {
				t.fleet.After(untilSync+t.fleet.Latency(r.node, peer), func() { doors[i].Subtract(t.fleet.Now(), key, cost) })
			}
		}
	}
}
