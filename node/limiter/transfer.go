package limiter

import (
	"errors"
	"slices"

	"github.com/tidegate/tidegate/crdt"
)

// takeTransfer handles an ask or a grant.
func (g *gossip) takeTransfer(now int64, p *peer, m *crdt.Message, out Sender) error {
	if len(m.Records) != 1 {
		return errors.New("a transfer of rights must name one counter")
	}
	t, err := g.l.terms.get(m.Records[0].Terms)
	if d := g.l.tenure.division.Load(); err != nil || d == nil || d.round != m.Round || !g.muster.includes(p) {
		return err
	}
	id, k := m.Records[0].ID, p.ledger.in(m.Round)
	s := g.l.shardOf(id)
	var woken []waiter
	s.mu.Lock()
	if c, ok := s.open(id, t, now, g.l.origin.ID); ok {
		c.advance(now, g.l.origin.ID)
		if c.terms != t && (m.Kind == crdt.Ask || c.escrow == nil) {
			c.adopt(t)
		}
		switch e := g.l.rights(s, c, now); {
		case e == nil:
		case m.Kind == crdt.Ask:
			g.grant(now, p, c, e.spare(now, s, c.terms, m.Escrow, p.roundTrip), m.Echo, out)
		case m.Seq != 0 && !k.seen(m.Seq):
			k.receive(m.Seq)
			unneeded := len(e.waiters) == 0
			woken = g.l.accept(now, s, c, p.origin, m)
			// Every holder answers an ask. If all went short for it, each would have to ask in turn.
			if units := min(m.Escrow.Needed, e.free(now, s, c.terms)); unneeded && units > 0 {
				g.grant(now, p, c, crdt.Escrow{Granted: units}, 0, out)
			}
		}
		s.save(c)
	}
	s.mu.Unlock()
	wake(woken)

	if m.Kind == crdt.Grant {
		if m.Seq != 0 && k.seen(m.Seq) {
			h := g.header(crdt.Receipt, now)
			h.Seq = m.Seq
			g.tell(p, h, out)
		}
		g.answered(now, id, m.Echo, p.origin, out)
	}
	return nil
}

// grant gives a peer units, which may be none, and goes on sending them until they are confirmed.
func (g *gossip) grant(now int64, p *peer, c *counter, units crdt.Escrow, echo int64, out Sender) {
	h := g.header(crdt.Grant, now)
	h.Echo, h.Since, h.Escrow = echo, c.escrow.spent.at, units
	k := p.ledger.in(h.Round)
	if units.Granted > 0 {
		c.escrow.lend(p.origin, units.Granted)
		k.sent++
		h.Seq = k.sent
	}
	g.encoder.Begin(h)
	g.encoder.Add(crdt.Record{ID: c.id, Terms: c.terms.encoded})
	if units.Granted > 0 {
		k.unconfirmed = append(k.unconfirmed, transfer{h.Seq, slices.Clone(g.encoder.Bytes()), now})
	}
	g.send(p, g.encoder.Bytes(), out)
}

// accept adds granted units, and returns the waiting requests that they make room for.
func (l *Limiter) accept(now int64, s *shard, c *counter, from uint64, m *crdt.Message) []waiter {
	e, t := c.escrow, c.terms
	if t.isWindow() {
		// The units are free in the giver's window. In an earlier one they may not be.
		c.advance(t.windowStart(m.Since), l.origin.ID)
		l.rights(s, c, now)
	}
	e.lend(from, -m.Escrow.Granted)
	s.scale(c)
	room := s.scaled.capacity - e.used(s) - e.promised(now) + t.epsilon
	return e.release(now, func(w waiter) bool {
		room -= w.cost
		return room >= 0
	})
}

// repeatGrants sends again those that are not confirmed.
func (g *gossip) repeatGrants(now int64, out Sender) {
	for _, p := range g.peers {
		k := p.ledger.in(g.muster.round)
		for i := range k.unconfirmed {
			if t := &k.unconfirmed[i]; !p.silent && now-t.sentAt > p.roundTrip+reordering {
				t.sentAt = now
				g.send(p, t.packet, out)
			}
		}
	}
}

// settle gives back what an idle counter has borrowed, and reports whether its escrow is as new.
func (g *gossip) settle(now int64, s *shard, c *counter, out Sender) bool {
	e, t := g.l.rights(s, c, now), c.terms
	if !g.l.tenure.isOpen() {
		return e.round == 0 && e.idle(now, t)
	}
	if !e.idle(now, t) {
		return false
	}
	for _, b := range slices.Clone(e.balances) {
		if p, units := g.peerOf(b.origin), min(-b.lent, e.free(now, s, t)); units > 0 && p != nil && !p.silent {
			g.grant(now, p, c, crdt.Escrow{Granted: units}, 0, out)
		}
	}
	return len(e.balances) == 0 && len(e.waiters) == 0 && (e.used(s) <= t.epsilon || e.held(t) == 0)
}
