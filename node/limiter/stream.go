package limiter

import (
	"slices"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/region"
	"github.com/tidegate/tidegate/rules"
)

const (
	// packetSize leaves room for encryption within the MTU of any path.
	packetSize = 1200

	// keptPackets bounds what a stream holds for peers that missed some. They pull what is older.
	keptPackets = 2048

	heartbeat = second / 4
)

// An audience is the peers that may hear of a count: everyone, the sender's region, or the regions
// under an override, whose name is then as long as the audience's number less one.
type audience uint8

const (
	everyone audience = iota
	ownRegion
)

func audienceOf(t *terms) audience {
	if t.scope() == rules.ScopeGlobal {
		return everyone
	}
	return ownRegion + audience(min(len(t.Home), region.MaxName))
}

func (a audience) includes(from, to string) bool {
	if a <= ownRegion {
		return a == everyone || from == to
	}
	return region.Covers(from[:min(int(a-ownRegion), len(from))], to)
}

// A stream is this node's numbered deltas to one audience.
type stream struct {
	audience audience
	sealed   uint64   // the number of the latest packet
	sent     uint64   // and of the latest that has left
	packets  [][]byte // the latest, each at its number less one, modulo keptPackets
	repeats  []repeat
	open     bool
	packet   crdt.Encoder
	spokeAt  int64
	turn     int // picks the relays
}

func (g *gossip) stream(a audience) *stream {
	i := slices.IndexFunc(g.streams, func(s *stream) bool { return s.audience == a })
	if i < 0 {
		i, g.streams = len(g.streams), append(g.streams, &stream{audience: a})
	}
	return g.streams[i]
}

func (s *stream) add(g *gossip, now int64, r crdt.Record) {
	if s.open && !s.packet.Fits(r, packetSize) {
		s.seal()
	}
	if !s.open {
		s.open = true
		s.packet.Begin(s.header(g, now, s.sealed+1))
	}
	s.packet.Add(r)
}

func (s *stream) header(g *gossip, now int64, seq uint64) crdt.Header {
	h := g.header(crdt.Delta, now)
	h.Stream, h.Seq = uint8(s.audience), seq
	return h
}

func (s *stream) seal() {
	if len(s.packets) < keptPackets {
		s.packets = append(s.packets, nil)
	}
	kept := &s.packets[s.sealed%keptPackets]
	*kept = append((*kept)[:0], s.packet.Bytes()...)
	s.sealed++
	s.open = false
}

// kept returns a packet that was sent, or nil if it is gone.
func (s *stream) kept(seq uint64) []byte {
	if seq == 0 || seq > s.sealed || s.sealed-seq >= keptPackets {
		return nil
	}
	return s.packets[(seq-1)%keptPackets]
}

// sendPackets sends the packets that are full. It runs with no shard locked.
func (g *gossip) sendPackets(now int64, out Sender) {
	for _, s := range g.streams {
		for s.sent < s.sealed {
			s.sent++
			if packet := s.kept(s.sent); packet != nil {
				g.broadcast(now, s, packet, out)
			}
		}
	}
}

// finishPackets sends the rest, and a heartbeat on each stream that has been quiet.
func (g *gossip) finishPackets(now int64, out Sender) {
	for _, s := range g.streams {
		if s.open {
			s.seal()
		}
	}
	g.sendPackets(now, out)
	for _, s := range g.streams {
		if now-s.spokeAt >= heartbeat {
			g.encoder.Begin(s.header(g, now, s.sealed))
			g.broadcast(now, s, g.encoder.Bytes(), out)
		}
	}
}

// broadcast sends a packet to each peer in this region, and to one in each other, which passes it on.
func (g *gossip) broadcast(now int64, s *stream, packet []byte, out Sender) {
	s.spokeAt = now
	s.turn++
	here := g.l.origin.Region
	for _, peers := range g.regions {
		switch there := peers[0].Region; {
		case !s.audience.includes(here, there):
		case there == here:
			g.sendToAll(peers, packet, out)
		default:
			crdt.SetKind(packet, crdt.Relay)
			g.send(relayAmong(peers, s.turn, now), packet, out)
			crdt.SetKind(packet, crdt.Delta)
		}
	}
}

// relayAmong takes a region's nodes in turn, so that no bad link loses every packet, and passes
// over those that have been quiet for longer than the others.
func relayAmong(peers []*peer, turn int, now int64) *peer {
	for i := range peers {
		if p := peers[(turn+i)%len(peers)]; now-p.heardAt < 3*heartbeat {
			return p
		}
	}
	return peers[turn%len(peers)]
}

func (g *gossip) sendToAll(peers []*peer, packet []byte, out Sender) {
	for _, p := range peers {
		g.send(p, packet, out)
	}
}
