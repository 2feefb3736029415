package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy"
)

// Node collects a node's decisions, keys and view of its fleet, for a program that embeds one.
func Node(n *node.Node) prometheus.Collector {
	return collector{n.Region(), func(s scrape) {
		status := n.Status()
		s.status(status)
		s.decisions(n.Tallies())
		for rule, fullness := range n.Fullness() {
			s.histogram("limit_used_ratio", "How much of its allowance a key had used once a request was admitted, rounded up to a tenth.",
				asHistogram(fullness), "rule", rule)
		}
		s.limiter(n)
		s.members(status)
		s.cluster(n)
	}}
}

func (s scrape) status(status node.Status) {
	s.gauge("node_info", "The node's name.", 1, "node", status.Node)
	s.flag("ready", "Whether the node has its fleet's state and is not stopping.", status.Ready)
	s.flag("shadow", "Whether the node runs with --shadow, and so refuses nothing.", status.Shadow)
	s.gauge("warnings", "Warnings that `tidegate status` shows.", float64(len(status.Warnings)))
	s.gauge("rules", "Rules in force.", float64(status.Rules))
	s.gauge("rules_version", "The version of the rules in force, or 0 until the store has them.", float64(status.RulesVersion))
	s.gauge("consumers", "Consumers in the store.", float64(status.Consumers))
}

func (s scrape) decisions(tallies []node.Tally) {
	counts := map[[3]string]uint64{}
	for _, t := range tallies {
		plan := validLabel(t.Plan)
		counts[[3]string{t.Rule, plan, t.Outcome}] += t.Count
		if t.Rule != "" {
			// increase() sees a first refusal only if the series was there before it.
			counts[[3]string{t.Rule, plan, "refused"}] += 0
			counts[[3]string{t.Rule, plan, "admitted"}] += 0
		}
	}
	for key, count := range counts {
		s.counter("decisions_total", "What each rule made of requests.", count, "rule", key[0], "plan", key[1], "outcome", key[2])
	}
}

func asHistogram(fullness node.Fullness) proxy.Histogram {
	h := proxy.Histogram{Buckets: map[float64]uint64{}}
	for i, count := range fullness {
		ratio := float64(i+1) / float64(len(fullness))
		h.Count += count
		h.Sum += ratio * float64(count)
		switch ratio {
		case 0.2, 0.5, 0.8, 0.9:
			h.Buckets[ratio] = h.Count
		}
	}
	return h
}

func (s scrape) limiter(n *node.Node) {
	stats := n.Stats()
	s.gauge("keys", "Counters in memory, one for each rule and key.", float64(stats.Keys))
	s.gauge("max_keys", "The most counters that the node keeps.", float64(n.MaxKeys()))
	s.counter("key_evictions_total", "Counters dropped to make room.", stats.Evictions)
	s.counter("key_overflows_total", "Times that a new key found no room.", stats.Overflows)
	s.gauge("debt", "Requests admitted past a limit in races between nodes, and not yet repaid.", stats.Debt)
	s.duplex("gossip_bytes_total", "Bytes of counts exchanged with peers.", stats.BytesSent, stats.BytesReceived)
	s.duplex("gossip_packets_total", "Packets of counts exchanged with peers.", stats.PacketsSent, stats.PacketsReceived)
	s.counter("gossip_resends_total", "Packets sent again for a peer that missed them.", stats.Resends)
	s.counter("gossip_pulls_total", "Pages of counts fetched from peers.", stats.Pulls)
}

func (s scrape) duplex(name, help string, sent, received uint64) {
	s.counter(name, help, sent, "direction", "sent")
	s.counter(name, help, received, "direction", "received")
}

func (s scrape) members(status node.Status) {
	states := map[string]float64{"alive": 0, "dead": 0, "left": 0}
	var voters, voting float64
	for _, m := range status.Members {
		states[string(m.State)]++
		if m.Voter {
			voters++
		}
		if m.Voter && m.State == "alive" {
			voting++
		}
		if m.Name != status.Node && m.State != "left" {
			s.peer(m)
		}
	}
	for state, count := range states {
		s.gauge("members", "Nodes of the fleet as this one sees them, itself included.", count, "state", state)
	}
	s.gauge("raft_voters", "Members that vote.", voters)
	s.gauge("raft_voters_alive", "Members that vote and that this node can reach.", voting)
	s.flag("raft_has_leader", "Whether the node knows a leader, without which nothing can be changed.", status.Leader != "")
	s.flag("raft_is_leader", "Whether the node is the leader.", status.Leader == status.Node)
}

func (s scrape) peer(m node.Member) {
	labels := []string{"peer", m.Name, "peer_region", m.Region}
	s.flag("peer_up", "Whether the peer is alive and its counts arrive.", m.State == "alive" && !m.Silent, labels...)
	if m.State == "alive" {
		s.gauge("peer_lag_seconds", "How old the latest counts from the peer are.", m.LagMS/1000, labels...)
		s.gauge("peer_round_trip_seconds", "The round trip to the peer, or 0 until it is measured.", m.RoundTripMS/1000, labels...)
		s.gauge("peer_clock_skew_seconds", "How far the peer's clock is ahead.", m.SkewMS/1000, labels...)
	}
}

func (s scrape) cluster(n *node.Node) {
	status := n.Cluster().Status()
	traffic, raft := status.Traffic, status.Raft
	s.duplex("cluster_bytes_total", "Bytes on the cluster port.", traffic.BytesSent, traffic.BytesReceived)
	s.counter("cluster_dropped_total", "Messages not sent to a peer.", traffic.Dropped)
	s.counter("cluster_rejected_total", "Connections without the secret, and whatever came from another fleet.", traffic.Rejected)
	s.gauge("raft_term", "The Raft term, which rises with each election; 0 on a node that does not vote.", float64(raft.Term))
	s.gauge("raft_commit_index", "The last entry known to be committed; 0 on a node that does not vote.", float64(raft.CommitIndex))
	s.gauge("raft_applied_index", "The last entry that the node has applied.", float64(raft.AppliedIndex))
}
