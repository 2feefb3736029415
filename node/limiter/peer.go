package limiter

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidegate/tidegate/crdt"
)

const (
	// silence is how long a peer may go unheard before it is taken to be dead or cut off.
	silence = 3 * second / 2

	// catchUp is how long it takes to learn what a peer spent while it was silent.
	catchUp = second / 2
)

// A Peer is another node of the fleet.
type Peer struct{ Name, Region string }

type peer struct {
	Peer
	origin  uint64 // 0 until it has spoken
	metAt   int64  // when it was first heard
	heardAt int64  // or when it became known
	silent  bool
	synced  bool  // by its own account
	liveAt  int64 // from when its deltas hold only recent spend
	lag     int64 // of its latest delta

	link
	inboxes []inbox
	acked   []ack
	backlog backlog
	stand   stand
	ledger  ledger
}

// PeerStatus is how well this node hears a peer.
type PeerStatus struct {
	Name, Region string
	RoundTrip    time.Duration // 0 until it has been measured
	Skew         time.Duration // how far the peer's clock is ahead
	Lag          time.Duration // how old the news from it is
	Silent       bool
}

// Peers returns the state of every peer, by region and name.
func (l *Limiter) Peers(now int64) []PeerStatus {
	g := &l.gossip
	g.mu.Lock()
	defer g.mu.Unlock()
	statuses := make([]PeerStatus, len(g.peers))
	for i, p := range g.peers {
		statuses[i] = PeerStatus{
			Name: p.Name, Region: p.Region, Silent: p.silent,
			RoundTrip: time.Duration(p.roundTrip),
			Skew:      time.Duration(p.skew),
			Lag:       time.Duration(p.lag + max(now-p.heardAt-heartbeat-tick, 0)),
		}
	}
	return statuses
}

// SetPeers says which other nodes there are. A peer that is left out stays while it is still heard.
func (l *Limiter) SetPeers(now int64, peers []Peer) {
	g := &l.gossip
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range g.peers {
		p.listed = false
	}
	for _, p := range peers {
		if p.Name != l.name {
			g.meet(now, p).listed = true
		}
	}
	g.watchPeers(now)
}

// SetRoster gives the fleet's membership as it is committed, this node included. Unlike the peers,
// it keeps the nodes on the far side of a partition.
func (l *Limiter) SetRoster(now int64, members []Peer) {
	g := &l.gossip
	g.mu.Lock()
	defer g.mu.Unlock()
	g.roster = slices.SortedFunc(slices.Values(members), func(a, b Peer) int { return cmp.Compare(a.Name, b.Name) })
	g.watchPeers(now)
}

// meet returns a peer, which it adds if it is new.
func (g *gossip) meet(now int64, who Peer) *peer {
	p := g.byName[who.Name]
	if p == nil || p.Region != who.Region {
		p = &peer{Peer: who, heardAt: now}
		p.backlog.add(beginning, false)
		g.byName[who.Name] = p
		g.arrangePeers()
		g.countFleet(now)
	}
	return p
}

func (g *gossip) arrangePeers() {
	g.peers, g.regions = g.peers[:0], g.regions[:0]
	for _, p := range g.byName {
		g.peers = append(g.peers, p)
	}
	slices.SortFunc(g.peers, func(a, b *peer) int {
		return cmp.Or(cmp.Compare(a.Region, b.Region), cmp.Compare(a.Name, b.Name))
	})
	start := 0
	for i, p := range g.peers {
		if i+1 == len(g.peers) || g.peers[i+1].Region != p.Region {
			g.regions, start = append(g.regions, g.peers[start:i+1]), i+1
		}
	}
}

// hear notes a message from a peer. It reports false for one from an earlier boot.
func (g *gossip) hear(now int64, p *peer, h *crdt.Header) bool {
	switch {
	case p.origin == h.Origin.ID:
	case p.origin == 0:
		p.origin, p.metAt = h.Origin.ID, now
	case now-p.heardAt < 2*heartbeat:
		return false
	default:
		g.recoverFrom(p)
		*p = peer{Peer: p.Peer, origin: h.Origin.ID, metAt: now, link: link{listed: p.listed}}
		p.backlog.add(beginning, false)
	}
	p.heardAt, p.synced = now, p.synced || h.Synced
	p.stand.note(h.Round, min(h.Sent-p.skew, now))
	if p.silent {
		p.silent, p.liveAt = false, now+catchUp
		g.countFleet(now)
	}
	return true
}

// watchPeers finds the peers that have fallen silent, and forgets those that are gone.
func (g *gossip) watchPeers(now int64) {
	for _, p := range g.peers {
		if !p.silent && now-p.heardAt > silence {
			p.silent = true
			g.recoverFrom(p)
		}
		// One on the roster may be across a partition, whose end a heartbeat finds long before gossip does.
		if p.silent && !p.listed && !slices.Contains(g.roster, p.Peer) {
			delete(g.byName, p.Name)
		}
	}
	if len(g.byName) != len(g.peers) {
		g.arrangePeers()
	}
	g.countFleet(now)
}

func (g *gossip) countFleet(now int64) {
	reachable, absent := 1, 0
	for _, p := range g.peers {
		switch {
		case !p.silent:
			reachable++
		case len(g.roster) == 0:
			absent++
		}
	}
	for _, member := range g.roster {
		if p := g.byName[member.Name]; member.Name != g.l.name && (p == nil || p.silent) {
			absent++
		}
	}
	f := fleet{peers: len(g.peers), inflation: float64(reachable+absent) / float64(reachable)}
	old := g.l.fleet.Load()
	if f.inflation >= old.inflation {
		g.partedAt = now
	} else if now < g.partedAt+catchUp {
		f.inflation, f.healing = old.inflation, true // or each side would spend the room that the other has used
	}
	if f != *old {
		g.l.fleet.Store(new(f))
	}
}
