package limiter

import (
	"slices"

	"github.com/tidegate/tidegate/crdt"
)

// A stand is what a peer has said of the rounds.
type stand struct {
	round   uint64
	saidAt  int64 // by our clock, at the latest when it was in that round
	said    crdt.Escrow
	ready   bool // said is from that round
	leaving bool
}

// note takes in the round that every header names.
func (s *stand) note(round uint64, sent int64) {
	if round > s.round {
		s.round, s.saidAt, s.ready = round, sent, false
	} else if round == s.round {
		s.saidAt = max(s.saidAt, sent)
	}
}

func (s *stand) agrees(m *muster) bool {
	return s.round == m.round && s.ready && !s.leaving && s.said.Members == digest(m.proposed)
}

func digest(members []member) (sum uint64) {
	for _, m := range members {
		sum += mix(m.origin.ID)
	}
	return sum
}

// claimed is the round for headers to name. A node that has left names none, so that it renews no lease.
func (m *muster) claimed() uint64 {
	if m.left {
		return 0
	}
	return m.round
}

func (m *muster) includes(p *peer) bool { return hasOrigin(m.proposed, p.origin) }

// countsOn reports whether a peer has yet to learn that this node is leaving.
func (m *muster) countsOn(p *peer) bool {
	return !p.silent && !p.stand.leaving && m.includes(p) && p.stand.round <= m.round
}

// word is this node's own stand.
func (g *gossip) word() crdt.Escrow {
	m := &g.muster
	return crdt.Escrow{Members: digest(m.proposed), Veteran: m.held > 0, Leaving: g.draining, Marks: m.marks, Losses: m.losses}
}

func (g *gossip) announce(now int64, out Sender) {
	for _, p := range g.peers {
		if g.muster.includes(p) {
			g.sendMuster(now, p, out)
		}
	}
}

func (g *gossip) sendMuster(now int64, p *peer, out Sender) {
	h := g.header(crdt.Muster, now)
	h.Round, h.Own, h.Escrow = g.muster.round, g.l.tenure.isOpen(), g.word()
	g.tell(p, h, out)
}

func (g *gossip) takeMuster(now int64, p *peer, h *crdt.Header, out Sender) {
	if h.Round != p.stand.round || p.stand.leaving && !h.Escrow.Leaving {
		return
	}
	p.stand.said, p.stand.ready, p.stand.leaving = h.Escrow, true, h.Escrow.Leaving
	for i := range p.stand.said.Losses {
		p.stand.said.Losses[i].At -= p.skew
	}
	for _, mark := range h.Escrow.Marks {
		if a := audience(mark.Stream); a.includes(p.Region, g.l.origin.Region) {
			p.expect(now, p.inbox(a), mark.Seq)
		}
	}
	switch open := g.l.tenure.isOpen(); {
	case h.Round != g.muster.round || g.draining:
	case open && !h.Own && !h.Escrow.Leaving:
		g.sendMuster(now, p, out) // it has yet to open the round, perhaps for want of our word
	case !open && g.muster.marks != nil:
		g.tryToOpen()
	}
}

// caughtUp reports whether this node has all that a peer had spent when it took its stand.
func (g *gossip) caughtUp(p *peer) bool {
	return !p.backlog.due && !p.backlog.fetching && !slices.ContainsFunc(p.stand.said.Marks, func(mark crdt.Mark) bool {
		a := audience(mark.Stream)
		return a.includes(p.Region, g.l.origin.Region) && p.inbox(a).complete() < mark.Seq
	})
}

func (g *gossip) peerOf(origin uint64) *peer {
	if i := slices.IndexFunc(g.peers, func(p *peer) bool { return p.origin == origin }); i >= 0 {
		return g.peers[i]
	}
	return nil
}
