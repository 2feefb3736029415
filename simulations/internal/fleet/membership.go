package fleet

import (
	"slices"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
)

// Membership says how far gossip membership lags behind the truth.
type Membership struct {
	Forget time.Duration // how long a peer that is out of touch stays a member
	Rejoin time.Duration // how long a forgotten peer is back in touch before it is a member again
}

// watchInterval is how often nodes revise their members and their roster.
const watchInterval = 250 * time.Millisecond

// A roster is the membership as committed in Raft.
type roster struct {
	version uint64
	members []limiter.Peer
}

// A view is what one node believes about the fleet.
type view struct {
	member   []bool
	met      []bool          // has been a member, so its address is known
	wrongFor []time.Duration // how long each belief has been out of date
	roster   roster          // outlives a crash, like the Raft log
}

func (n *Node) knows(peer *Node) bool { return peer != nil && n.view.member[peer.Index] }

func (n *Node) hasMet(peer *Node) bool { return peer != nil && n.view.met[peer.Index] }

// join gives a starting node the members that it can reach. Before the Epoch that is all of them,
// since a fleet is founded only once it is whole.
func (n *Node) join() {
	f := n.fleet
	n.view.member = make([]bool, len(f.Nodes))
	n.view.met = make([]bool, len(f.Nodes))
	n.view.wrongFor = make([]time.Duration, len(f.Nodes))
	for i, peer := range f.Nodes {
		n.view.member[i] = peer != n && (f.now < Epoch || f.inTouch(n, peer))
		if n.view.member[i] && peer.Limiter != nil && !peer.knows(n) {
			peer.view.member[n.Index] = true
			peer.announcePeers()
		}
	}
	n.announcePeers()
	if n.view.roster.version == 0 {
		n.view.roster = f.roster
	}
	n.announceRoster()
}

func (n *Node) announcePeers() {
	var peers []limiter.Peer
	for _, peer := range n.fleet.Nodes {
		if n.knows(peer) {
			peers = append(peers, peer.Peer)
			n.view.met[peer.Index] = true
		}
	}
	n.Limiter.SetPeers(n.Now(), peers)
}

func (n *Node) announceRoster() {
	n.Limiter.SetRoster(n.Now(), slices.Clone(n.view.roster.members))
}

// SetOnRoster commits a node's entry to the roster, or its removal. Each node hears of it once it is
// in touch with a majority.
func (f *Fleet) SetOnRoster(node *Node, listed bool) {
	members := slices.DeleteFunc(slices.Clone(f.roster.members), func(p limiter.Peer) bool { return p == node.Peer })
	if listed {
		members = append(members, node.Peer)
	}
	if len(members) > 0 && len(members) != len(f.roster.members) {
		f.roster = roster{version: f.roster.version + 1, members: members}
	}
}

func (f *Fleet) watchMembers() {
	for _, node := range f.Nodes {
		if node.Limiter == nil || f.now < Epoch {
			continue
		}
		node.reviseMembers()
		// By chance, so that nodes disagree about the roster for a while.
		if node.view.roster.version < f.roster.version && node.hasQuorum() && f.chance(0.5) {
			node.view.roster = f.roster
			node.announceRoster()
		}
	}
	f.After(watchInterval, f.watchMembers)
}

func (n *Node) reviseMembers() {
	f, changed := n.fleet, false
	for i, peer := range f.Nodes {
		inTouch := peer != n && f.inTouch(n, peer)
		if inTouch == n.view.member[i] {
			n.view.wrongFor[i] = 0
			continue
		}
		lag := f.config.Membership.Forget
		if inTouch {
			lag = f.config.Membership.Rejoin
		}
		if n.view.wrongFor[i] += watchInterval; n.view.wrongFor[i] >= lag {
			n.view.member[i], n.view.wrongFor[i], changed = inTouch, 0, true
		}
	}
	if changed {
		n.announcePeers()
	}
}

func (n *Node) hasQuorum() bool {
	f, reached := n.fleet, 0
	for _, member := range f.roster.members {
		if f.inTouch(n, f.byName[member.Name]) {
			reached++
		}
	}
	return 2*reached > len(f.roster.members)
}
