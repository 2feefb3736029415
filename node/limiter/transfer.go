package limiter

import (
	"errors"
	"slices"

	"github.com/tidegate/tidegate/crdt"
)

// An ask is a request to every other holder for more of a counter's rights.
type ask struct {
	id       uint64
	terms    *terms
	units    crdt.Escrow
	at       int64
	sent     bool
	deadline int64
	awaited  []uint64 // the origins that have yet to answer
	unasked  bool     // some holder was silent
}

// takeAsk turns what a counter wants into an ask, to be sent once its shard is unlocked.
func (g *gossip) takeAsk(now int64, c *counter) {
	e := c.escrow
	if e.wanted > 0 {
		e.askedAt = max(now, e.askedAt+1) // it names the ask
		g.asks = append(g.asks, ask{id: c.id, terms: c.terms, units: crdt.Escrow{Wanted: e.wanted, Needed: e.needed}, at: e.askedAt})
		if e.needed > 0 {
			e.urgentAt = e.askedAt
		}
		e.wanted, e.needed = 0, 0
	}
}

func (g *gossip) sendAsks(now int64, out Sender) {
	for i := len(g.asks) - 1; i >= 0 && !g.asks[i].sent; i-- {
		a := &g.asks[i]
		a.sent, a.deadline = true, now
		h := g.header(crdt.Ask, now)
		h.Echo, h.Escrow = a.at, a.units
		g.encoder.Begin(h)
		g.encoder.Add(crdt.Record{ID: a.id, Terms: a.terms.encoded})
		for _, m := range g.muster.proposed {
			switch p := g.byName[m.name]; {
			case m.origin == g.l.origin || !a.terms.reaches(g.l.origin.Region, m.origin.Region):
			case p == nil || p.silent || p.origin != m.origin.ID:
				a.unasked = true
			default:
				a.awaited = append(a.awaited, p.origin)
				a.deadline = max(a.deadline, now+min(p.roundTrip*3/2+reordering, silence))
				g.send(p, g.encoder.Bytes(), out)
			}
		}
	}
}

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
		g.answered(now, id, m.Echo, p.origin)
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

func (g *gossip) answered(now int64, id uint64, at int64, by uint64) {
	i := slices.IndexFunc(g.asks, func(a ask) bool { return a.id == id && a.at == at })
	if i < 0 {
		return
	}
	a := &g.asks[i]
	if a.awaited = slices.DeleteFunc(a.awaited, func(origin uint64) bool { return origin == by }); len(a.awaited) == 0 {
		g.finishAsk(now, a)
		g.asks = slices.Delete(g.asks, i, i+1)
	}
}

// finishAsk lets go of the requests that the ask did not find enough for.
func (g *gossip) finishAsk(now int64, a *ask) {
	s := g.l.shardOf(a.id)
	var woken []waiter
	s.mu.Lock()
	if c, ok := s.find(a.id); ok && c.escrow != nil {
		e := c.escrow
		e.outOfReach = a.unasked || len(a.awaited) > 0 && a.units.Needed > 0
		if a.units.Needed > 0 {
			woken = e.release(now, func(w waiter) bool { return w.ask <= a.at })
			e.backOff(now, a.terms, len(woken) > 0)
		}
		if a.at == e.urgentAt {
			e.urgentAt, e.covered = 0, 0
		}
	}
	s.mu.Unlock()
	wake(woken)
}

// chaseTransfers ends the asks that are overdue, and repeats the grants that are not confirmed.
func (g *gossip) chaseTransfers(now int64, out Sender) {
	g.asks = slices.DeleteFunc(g.asks, func(a ask) bool {
		if now >= a.deadline {
			g.finishAsk(now, &a)
		}
		return now >= a.deadline
	})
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
