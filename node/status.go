package node

import (
	"cmp"
	"time"

	"github.com/tidegate/tidegate/cluster"
	"github.com/tidegate/tidegate/node/limiter"
)

// Status is a node's view of itself and its fleet.
type Status struct {
	Node         string   `json:"node"`
	Region       string   `json:"region"`
	Leader       string   `json:"leader"` // a name; "" if none is known
	RulesVersion uint64   `json:"rules_version"`
	Rules        int      `json:"rules"`
	Consumers    int      `json:"consumers"`
	Keys         int      `json:"keys"`
	Ready        bool     `json:"ready"`
	Shadow       bool     `json:"shadow"`
	Members      []Member `json:"members"`  // sorted by name, this node included
	Warnings     []string `json:"warnings"` // what an operator should look at, a sentence each
}

// A Member is a node of the fleet, and this node's link to it.
type Member struct {
	cluster.Member
	RoundTripMS float64 `json:"round_trip_ms"`
	LagMS       float64 `json:"lag_ms"`  // of the counts
	SkewMS      float64 `json:"skew_ms"` // of its clock
	Silent      bool    `json:"silent"`  // its counts have stopped coming, whatever gossip says
}

// Status describes the node and its fleet. It asks no peer.
func (n *Node) Status() Status {
	v, fleet := n.view.Load(), n.cluster.Status()
	s := Status{
		Node:         n.cfg.Name,
		Region:       n.cfg.Region,
		Leader:       fleet.Leader,
		RulesVersion: v.version,
		Rules:        len(v.book.rules),
		Consumers:    v.state.Consumers.Len(),
		Keys:         n.limiter.Stats().Keys,
		Ready:        n.Ready(),
		Shadow:       n.cfg.Shadow,
		Warnings:     append(n.warnings.list(), fleet.Problems...),
	}
	links := map[string]limiter.PeerStatus{}
	for _, link := range n.limiter.Peers(n.now()) {
		links[link.Name] = link
	}
	ms := func(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
	for _, m := range fleet.Members {
		link := links[m.Name]
		s.Members = append(s.Members, Member{m, ms(link.RoundTrip), ms(link.Lag), ms(link.Skew), link.Silent})
	}
	return s
}

// Stats are the figures of the node's table of keys and of its counter traffic.
func (n *Node) Stats() limiter.Stats { return n.limiter.Stats() }

// MaxKeys is the most keys that the node tracks at once.
func (n *Node) MaxKeys() int { return cmp.Or(n.cfg.MaxKeys, limiter.DefaultMaxKeys) }
