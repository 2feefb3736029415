package limiter

import (
	"slices"

	"github.com/tidegate/tidegate/crdt"
)

// An ask is a request to the other holders for more of a counter's rights.
//
// If requests wait for it, it goes to the neighbours first. Every holder answers, so an ask of the
// whole fleet would keep all the free units of a small limit in the air for a round trip.
type ask struct {
	id       uint64
	terms    *terms
	units    crdt.Escrow
	at       int64
	sent     bool
	deadline int64
	awaited  []uint64 // the origins that have yet to answer
	deferred []*peer  // to be asked if those have too little
	missed   bool     // some holder was silent, or too slow
}

// isNear reports whether a peer is a neighbour, which costs next to no time to ask.
func isNear(roundTrip int64) bool { return roundTrip <= second/200 }

// takeAsk turns what a counter wants into an ask, to be sent once its shard is unlocked.
func (g *gossip) takeAsk(now int64, c *counter) {
	e := c.escrow
	if e.wanted > 0 {
		e.askedAt = max(now, e.askedAt+1) // it names the ask
		g.asks = append(g.asks, ask{id: c.id, terms: c.terms, units: crdt.Escrow{Wanted: e.wanted, Needed: e.needed}, at: e.askedAt})
		if e.needed > 0 {
			e.urgentAt = e.askedAt
		} else {
			e.aheadAt = e.askedAt
		}
		e.wanted, e.needed = 0, 0
	}
}

func (g *gossip) sendAsks(now int64, out Sender) {
	for i := len(g.asks) - 1; i >= 0 && !g.asks[i].sent; i-- {
		a := &g.asks[i]
		var first []*peer
		for _, m := range g.muster.proposed {
			switch p := g.byName[m.name]; {
			case m.origin == g.l.origin || !a.terms.reaches(g.l.origin.Region, m.origin.Region):
			case p == nil || p.silent || p.origin != m.origin.ID:
				a.missed = true
			case a.units.Needed > 0 && !isNear(p.roundTrip):
				a.deferred = append(a.deferred, p)
			default:
				first = append(first, p)
			}
		}
		if len(first) == 0 {
			first, a.deferred = a.deferred, nil
		}
		g.sendAsk(now, a, first, out)
	}
}

func (g *gossip) sendAsk(now int64, a *ask, to []*peer, out Sender) {
	a.sent, a.deadline, a.awaited = true, now, nil
	h := g.header(crdt.Ask, now)
	h.Echo, h.Escrow = a.at, a.units
	g.encoder.Begin(h)
	g.encoder.Add(crdt.Record{ID: a.id, Terms: a.terms.encoded})
	for _, p := range to {
		a.awaited = append(a.awaited, p.origin)
		a.deadline = max(a.deadline, now+min(p.roundTrip*3/2+reordering, silence))
		g.send(p, g.encoder.Bytes(), out)
	}
}

func (g *gossip) answered(now int64, id uint64, at int64, by uint64, out Sender) {
	i := slices.IndexFunc(g.asks, func(a ask) bool { return a.id == id && a.at == at })
	if i < 0 {
		return
	}
	a := &g.asks[i]
	a.awaited = slices.DeleteFunc(a.awaited, func(origin uint64) bool { return origin == by })
	if len(a.awaited) == 0 && g.pursue(now, a, out) {
		g.asks = slices.Delete(g.asks, i, i+1)
	}
}

// chaseAsks stops waiting for the answers that are overdue, and returns when the next will be.
func (g *gossip) chaseAsks(now int64, out Sender) (next int64) {
	open, next := g.asks[:0], g.nextTick
	for _, a := range g.asks {
		if now < a.deadline || !g.pursue(now, &a, out) {
			open, next = append(open, a), min(next, a.deadline)
		}
	}
	g.asks = open
	return next
}

// pursue takes an ask further afield if requests still wait for it. With nobody left to ask, it lets
// them go. It reports whether the ask is over.
func (g *gossip) pursue(now int64, a *ask, out Sender) (over bool) {
	a.missed = a.missed || len(a.awaited) > 0 && a.units.Needed > 0
	s := g.l.shardOf(a.id)
	var woken []waiter
	over = true
	s.mu.Lock()
	if c, ok := s.find(a.id); ok && c.escrow != nil {
		over = len(a.deferred) == 0 || !slices.ContainsFunc(c.escrow.waiters, a.speaksFor)
		if over {
			woken = c.escrow.endAsk(now, a)
		}
	}
	s.mu.Unlock()
	wake(woken)
	if !over {
		g.sendAsk(now, a, a.deferred, out)
		a.deferred = nil
	}
	return over
}

func (a *ask) speaksFor(w waiter) bool { return w.ask <= a.at }

// endAsk returns the requests that an ask did not find enough for.
func (w *want) endAsk(now int64, a *ask) (woken []waiter) {
	w.outOfReach = a.missed
	if a.units.Needed > 0 {
		woken = w.release(now, a.speaksFor)
		w.backOff(now, a.terms, len(woken) > 0)
	}
	if a.at == w.urgentAt {
		w.urgentAt, w.covered = 0, 0
	}
	return woken
}
