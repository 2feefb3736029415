package limiter

import (
	"math"
	"slices"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/rules"
)

// totalLoss counts all the rights to every key as spent.
func totalLoss(at int64) crdt.Loss { return crdt.Loss{Of: 1, Neighbours: 1, At: at} }

func lossOf(members []member, rank int, now int64) crdt.Loss {
	loss := crdt.Loss{Origin: members[rank].origin, Rank: rank, Of: len(members), At: now}
	for _, m := range members {
		if m.origin.Region == loss.Origin.Region {
			loss.Neighbours++
		}
	}
	return loss
}

// lostUnits is the most of a counter that a vanished member was dealt.
func lostUnits(loss crdt.Loss, c *counter, here string) float64 {
	switch t := c.terms; {
	case loss.Of == 1, t.scope() == rules.ScopeGlobal && loss.Rank < loss.Of:
		return seatAt(c.id, loss.Rank, loss.Of).dealt(t.units())
	case t.scope() == rules.ScopeGlobal:
		return seat{of: loss.Of}.dealt(t.units())
	case t.reaches(here, loss.Origin.Region):
		return seat{of: loss.Neighbours}.dealt(t.units())
	}
	return 0
}

// charge adds a loss to a view of the fleet's use of a counter.
func (v *view) charge(loss crdt.Loss, c *counter, here string) {
	t := c.terms
	if loss.At < t.StrictSince {
		return
	}
	lost := spend{min(loss.At, v.at), lostUnits(loss, c, here) * t.unit(), belated}
	if t.isBucket() {
		lost.amount *= max(1-float64(v.at-lost.at)/float64(t.span), 0)
	}
	t.add(v, t, lost)
}

// addLosses also drops the losses of origins that have come back.
func (m *muster) addLosses(losses []crdt.Loss) {
	for _, loss := range losses {
		m.losses = merged(m.losses, loss)
	}
	m.losses = slices.DeleteFunc(m.losses, func(loss crdt.Loss) bool { return hasOrigin(m.proposed, loss.Origin.ID) })
}

// merged adds a loss to a list that has one for each origin, the worst of all that were reported.
func merged(losses []crdt.Loss, loss crdt.Loss) []crdt.Loss {
	i := slices.IndexFunc(losses, func(known crdt.Loss) bool { return known.Origin == loss.Origin })
	if i < 0 {
		return append(losses[max(len(losses)+1-crdt.MaxLosses, 0):], loss)
	}
	known := &losses[i]
	if known.Rank != loss.Rank || known.Of != loss.Of {
		known.Of = min(known.Of, loss.Of)
		known.Rank = known.Of
	}
	known.Neighbours, known.At = min(known.Neighbours, loss.Neighbours), max(known.At, loss.At)
	return losses
}

// noteDepartures finds the members that have left, and whose spend this node has in full.
func (g *gossip) noteDepartures() {
	for _, p := range g.peers {
		if p.stand.leaving && g.caughtUp(p) && !slices.Contains(g.muster.departed, p.origin) {
			g.muster.departed = append(g.muster.departed, p.origin)
		}
	}
}

// findLosses accounts for the members of a past division that are not in the proposed one. It
// reports false while any of them may still be spending.
func (g *gossip) findLosses(now int64, members []member) (losses []crdt.Loss, final bool) {
	m := &g.muster
	lost, absent := 0, 0
	for rank, was := range members {
		if slices.Contains(m.proposed, was) {
			continue
		}
		losses = append(losses, lossOf(members, rank, now))
		switch p := g.byName[was.name]; {
		case slices.Contains(m.departed, was.origin.ID):
			continue
		case p != nil && p.origin == was.origin.ID && p.stand.leaving && !p.silent:
			return nil, false // the rest of its spend is on the way
		case p == nil || p.origin == was.origin.ID || p.origin == 0:
			absent++ // unlike one that has restarted, it may be running out of sight
		}
		lost++
	}
	switch {
	case absent > 0 && (absent*2 >= len(members) || now < m.closedAt+fence):
		return nil, false
	case lost == 0:
		return nil, true // otherwise the departed count too, since they may have lent to the lost
	case len(losses)*2 > len(members):
		return []crdt.Loss{totalLoss(now)}, true // so many could have divided everything among themselves
	}
	return losses, true
}

// writeOff counts what a counter has lent to the lost as spent.
func (l *Limiter) writeOff(now int64, s *shard, c *counter, lost func(origin uint64) bool) {
	c.escrow.balances = slices.DeleteFunc(c.escrow.balances, func(b balance) bool {
		if b.lent <= 0 || !lost(b.origin) {
			return false
		}
		f, cost := l.fleet.Load(), int64(math.Ceil(float64(b.lent)*c.terms.unit()))
		if c.advance(now, l.origin.ID); c.terms.kind() != rules.Concurrency {
			c.spend(l.origin, cost, forced, f)
			l.publish(s, c, now, cost, f)
		}
		return true
	})
}

// A blindSpot is the spend on strict keys that a full shard had no room for.
type blindSpot struct {
	at   int64 // of the latest
	span int64 // the longest for which any of it counts
}

func (b *blindSpot) add(now int64, t *terms) {
	if now > b.at+b.span {
		b.span = 0
	}
	b.at, b.span = now, max(b.span, t.span)
}
