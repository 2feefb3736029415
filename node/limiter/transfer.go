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
	share    int64
	urgent   bool
	at       int64
	sent     bool
	deadline int64
	awaited  []uint64 // the origins that have yet to answer
	unasked  bool     // some holder was silent
}

// A ledger makes the transfers between this node and a peer happen exactly once within a round.
type ledger struct {
	round       uint64
	sent        uint64
	unconfirmed []transfer
	received    uint64   // all up to this
	ahead       []uint64 // and these
}

type transfer struct {
	seq    uint64
	packet []byte
	sentAt int64
}

func (k *ledger) in(round uint64) *ledger {
	if k.round != round {
		*k = ledger{round: round}
	}
	return k
}

func (k *ledger) seen(seq uint64) bool { return seq <= k.received || slices.Contains(k.ahead, seq) }

func (k *ledger) receive(seq uint64) {
	k.ahead = append(k.ahead, seq)
	for i := slices.Index(k.ahead, k.received+1); i >= 0; i = slices.Index(k.ahead, k.received+1) {
		k.ahead = slices.Delete(k.ahead, i, i+1)
		k.received++
	}
}

func (k *ledger) receipt(h *crdt.Header) {
	if i := slices.IndexFunc(k.unconfirmed, func(t transfer) bool { return t.seq == h.Seq }); i >= 0 && h.Round == k.round {
		k.unconfirmed = slices.Delete(k.unconfirmed, i, i+1)
	}
}

// takeAsk turns what a counter wants into an ask, to be sent once its shard is unlocked.
func (g *gossip) takeAsk(now int64, c *counter) {
	e := c.escrow
	if e.wanted > 0 {
		e.askedAt = max(now, e.askedAt+1) // it names the ask
		g.asks = append(g.asks, ask{id: c.id, terms: c.terms, share: e.wanted, urgent: e.urgent, at: e.askedAt})
		if e.urgent {
			e.asking++
		}
		e.wanted, e.urgent = 0, false
	}
}

func (g *gossip) sendAsks(now int64, out Sender) {
	for i := len(g.asks) - 1; i >= 0 && !g.asks[i].sent; i-- {
		a := &g.asks[i]
		a.sent, a.deadline = true, now
		h := g.header(crdt.Ask, now)
		h.Echo, h.Escrow = a.at, crdt.Escrow{Share: a.share, Urgent: a.urgent}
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
	if d := g.l.tenure.division.Load(); err != nil || d == nil || d.round != m.Round || !t.Strict || !g.muster.includes(p) {
		return err
	}
	id, k := m.Records[0].ID, p.ledger.in(m.Round)
	s := g.l.shardOf(id)
	var woken []waiter
	s.mu.Lock()
	if c, ok := s.open(id, t, now, g.l.origin.ID); ok && c.terms.Strict {
		c.advance(now, g.l.origin.ID)
		if c.terms != t {
			c.adopt(t)
		}
		g.l.rights(s, c, now, g.l.fleet.Load())
		switch {
		case m.Kind == crdt.Ask:
			g.grant(now, p, c, min(m.Escrow.Share, c.spare(now, s, m.Escrow.Urgent)), m.Echo, out)
		case m.Seq != 0 && !k.seen(m.Seq):
			k.receive(m.Seq)
			woken = g.l.accept(now, s, c, p.origin, m)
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

// spare is the share that this node can do without. It keeps what it is likely to need, unless the
// asker's requests are waiting and its own are not being refused.
func (c *counter) spare(now int64, s *shard, urgent bool) int64 {
	e := c.escrow
	if e.promised > 0 {
		return 0
	}
	spare := e.free(s, c.terms)
	if !urgent || now < e.quietUntil {
		spare = min(spare, e.share-e.need(now, s, c.terms))
	}
	return max(spare, 0)
}

// grant gives a peer a share, which may be none, and goes on sending it until it is confirmed.
func (g *gossip) grant(now int64, p *peer, c *counter, share, echo int64, out Sender) {
	h := g.header(crdt.Grant, now)
	h.Echo, h.Since, h.Escrow.Share = echo, c.escrow.spent.at, share
	k := p.ledger.in(h.Round)
	if share > 0 {
		c.escrow.lend(p.origin, share)
		k.sent++
		h.Seq = k.sent
	}
	g.encoder.Begin(h)
	g.encoder.Add(crdt.Record{ID: c.id, Terms: c.terms.encoded})
	if share > 0 {
		k.unconfirmed = append(k.unconfirmed, transfer{h.Seq, slices.Clone(g.encoder.Bytes()), now})
	}
	g.send(p, g.encoder.Bytes(), out)
}

// accept adds a granted share, and returns the waiting requests that it makes room for.
func (l *Limiter) accept(now int64, s *shard, c *counter, from uint64, m *crdt.Message) (woken []waiter) {
	e, t := c.escrow, c.terms
	if t.isWindow() {
		// The share is free in the giver's window. In an earlier one it may not be.
		c.advance(t.windowStart(m.Since), l.origin.ID)
		l.rights(s, c, now, l.fleet.Load())
	}
	e.lend(from, -m.Escrow.Share)
	s.scale(c)
	room := s.scaled.capacity - e.used(s) + t.epsilon
	n := 0
	for ; n < len(e.waiters) && e.waiters[n].cost <= room; n++ {
		room -= e.waiters[n].cost
	}
	return e.release(n)
}

// release takes the first n waiters off the list.
func (e *escrow) release(n int) (woken []waiter) {
	woken, e.waiters = e.waiters[:n:n], e.waiters[n:]
	for _, w := range woken {
		take(&e.promised, w.cost)
	}
	return woken
}

func wake(woken []waiter) {
	for _, w := range woken {
		w.wake()
	}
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
		e.outOfReach = a.unasked || a.urgent && len(a.awaited) > 0
		if a.urgent {
			n := 0
			for n < len(e.waiters) && e.waiters[n].since <= a.at {
				n++
			}
			if woken = e.release(n); n > 0 {
				e.quietUntil = now + quietTime
			}
			if e.asking = max(e.asking-1, 0); e.asking == 0 && !e.urgent {
				e.promised = 0
			}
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
	e := g.l.rights(s, c, now, g.l.fleet.Load())
	if e == nil {
		return true
	}
	if g.l.tenure.division.Load() == nil || now-e.offeredAt < horizon {
		return false
	}
	for _, b := range slices.Clone(e.balances) {
		if p := g.peerOf(b.origin); b.lent < 0 && p != nil && !p.silent {
			// Crumbs are not worth a packet each time that a bucket has drained a little.
			if share := min(-b.lent, e.free(s, c.terms)); share == -b.lent || share >= partOf(1, c.terms) {
				g.grant(now, p, c, share, 0, out)
			}
		}
	}
	return len(e.balances) == 0 && len(e.waiters) == 0 && e.used(s) <= c.terms.epsilon
}

func (g *gossip) peerOf(origin uint64) *peer {
	if i := slices.IndexFunc(g.peers, func(p *peer) bool { return p.origin == origin }); i >= 0 {
		return g.peers[i]
	}
	return nil
}
