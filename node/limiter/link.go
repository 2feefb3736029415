package limiter

import (
	"slices"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/rules"
)

// pingsPerTick bounds the pings of a large fleet. In a small one each peer gets one a second.
const pingsPerTick = 2

// A link is what round trips have shown of a peer.
type link struct {
	listed    bool // by SetPeers
	owesPong  bool
	roundTrip int64
	skew      int64
	pingedAt  int64
	timedAt   int64
}

// time takes in a round trip that began at asked and was answered at the peer's time answered.
func (k *link) time(now, asked, answered int64) {
	roundTrip := max(now-asked, 1)
	if asked > now || asked <= k.timedAt || roundTrip > 2*horizon {
		return // repeated or replayed
	}
	// The skew is within half a round trip of this, so a slow one is believed only where it must be.
	skew := answered - (asked + roundTrip/2)
	if k.roundTrip == 0 || roundTrip <= k.roundTrip {
		k.skew = skew
	} else {
		doubt := (roundTrip - k.roundTrip) / 2
		k.skew = min(max(k.skew, skew-doubt), skew+doubt)
	}
	if k.roundTrip == 0 {
		k.roundTrip = roundTrip
	}
	k.roundTrip += (roundTrip - k.roundTrip) / 4
	k.timedAt = asked
}

// An ack is how far a peer has all of one of this node's streams.
type ack struct {
	audience audience
	seq      uint64
}

func (g *gossip) ping(now int64, out Sender) {
	budget := pingsPerTick
	for range g.peers {
		g.pingTurn++
		p := g.peers[g.pingTurn%len(g.peers)]
		switch {
		case g.draining:
			for _, s := range g.streams {
				if g.awaits(p, s) {
					g.sendPing(now, p, s, out)
				}
			}
		case p.roundTrip == 0 && !p.silent && now-p.pingedAt >= 2*heartbeat:
			g.sendPing(now, p, g.streams[0], out)
		case now-p.pingedAt >= second:
			if !p.silent && p.roundTrip > 0 {
				g.lossRate.note(p.owesPong)
			}
			g.sendPing(now, p, g.streams[0], out)
			if budget--; budget == 0 {
				return
			}
		}
	}
}

func (g *gossip) sendPing(now int64, p *peer, s *stream, out Sender) {
	p.pingedAt, p.owesPong = now, !p.silent && p.roundTrip > 0 // one that has yet to start loses nothing
	h := s.header(g, now, s.sealed)
	h.Kind = crdt.Ping
	g.tell(p, h, out)
}

func (g *gossip) answerPing(now int64, p *peer, ping *crdt.Header, out Sender) {
	h := g.header(crdt.Pong, now)
	h.Echo, h.Stream = ping.Sent, ping.Stream
	if !p.backlog.due && !p.backlog.fetching {
		h.Seq = p.inbox(audience(ping.Stream)).complete()
	}
	g.tell(p, h, out)
}

func (p *peer) takePong(now int64, pong *crdt.Header) {
	p.owesPong = false
	p.time(now, pong.Echo, pong.Sent)
	seen := ack{audience(pong.Stream), pong.Seq}
	if i := slices.IndexFunc(p.acked, func(a ack) bool { return a.audience == seen.audience }); i >= 0 {
		p.acked[i].seq = max(p.acked[i].seq, seen.seq)
	} else {
		p.acked = append(p.acked, seen)
	}
}

// awaits reports whether a peer has yet to acknowledge the end of a stream.
func (g *gossip) awaits(p *peer, s *stream) bool {
	return !p.silent && s.audience.includes(g.l.origin.Region, p.Region) &&
		!slices.Contains(p.acked, ack{s.audience, s.sealed})
}

// Drain makes the limiter flush everything at each tick, and ask its peers to acknowledge.
func (l *Limiter) Drain(now int64) {
	g := &l.gossip
	g.mu.Lock()
	g.draining, g.nextTick = true, now
	g.mu.Unlock()
	l.alarm.set(0, now)
}

// Drained reports whether every peer that can be heard has all that this node spent.
func (l *Limiter) Drained() bool {
	g := &l.gossip
	g.mu.Lock()
	defer g.mu.Unlock()
	for i := range l.shards {
		if l.shards[i].hasUnsentSpend() {
			return false
		}
	}
	for _, p := range g.peers {
		if g.muster.countsOn(p) || slices.ContainsFunc(g.streams, func(s *stream) bool { return g.awaits(p, s) }) {
			return false
		}
	}
	return g.muster.left
}

func (s *shard) hasUnsentSpend() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	unsent := func(id uint64) bool {
		c, ok := s.find(id)
		return ok && c.unsent > 0 && c.terms.kind() != rules.Concurrency
	}
	return slices.ContainsFunc(s.lazy, unsent) || slices.ContainsFunc(s.prompt, unsent)
}
