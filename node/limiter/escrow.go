package limiter

import (
	"slices"
	"time"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/rules"
)

// strictPart is the part of a shard that strict counters may fill. They are large, and none can be evicted.
const strictPart = 8

// An escrow is this node's share of the rights to a strict counter.
//
// The rights are whole units, one for each request of the burst or the window. The node runs the
// counter's algorithm on its own spend, with limit and burst cut down to the units that it holds.
// Each unit has one holder, and only one that is not in use changes hands, so the fleet as a whole
// cannot pass the limit.
type escrow struct {
	round    uint64 // of the division that the share comes from
	since    int64  // the StrictSince that spent was derived under
	seat     seat
	lent     int64 // less what is borrowed
	balances []balance
	spent    view
	want
}

// A balance is the units that a peer has had from this node, less those that it has given.
type balance struct {
	origin uint64
	lent   int64
}

// rights returns the counter's escrow as of now, with the terms for it in s.scaled, or nil if it needs none.
func (l *Limiter) rights(s *shard, c *counter, now int64) *escrow {
	if c.escrow == nil {
		if !c.terms.Strict {
			return nil
		}
		c.escrow = &escrow{seat: seat{of: 1}, spent: view{at: c.at}}
	}
	e := c.escrow
	if d := l.tenure.division.Load(); d != nil && d.round != e.round {
		e.round, e.seat, e.lent, e.balances = d.round, d.seat(c, l.origin), 0, nil
		e.quiet, e.quietUntil, e.outOfReach = 0, 0, false
		l.derive(s, c, d, now, d.doubt)
	} else if c.terms.StrictSince > e.since {
		l.reconcile(s, c, now)
	}
	s.scale(c)
	e.spent.advance(&s.scaled, max(now, c.at))
	return e
}

func (e *escrow) held(t *terms) int64 { return int64(e.seat.dealt(t.units())) - e.lent }

func (s *shard) scale(c *counter) {
	part := min(max(float64(c.escrow.held(c.terms))/c.terms.units(), 0), 1)
	s.scaled = *c.terms
	s.scaled.rate *= part
	s.scaled.capacity *= part
	s.scaled.ceiling *= part
}

// derive charges this node's share with its part of what the fleet has spent or lost.
func (l *Limiter) derive(s *shard, c *counter, d *division, now, doubt int64) {
	e, t := c.escrow, c.terms
	e.spent, e.since = c.delayed(doubt), t.StrictSince
	e.spent.advance(t, now)
	if t.kind() == rules.Concurrency {
		e.spent.level = 0
		for _, cell := range c.cells {
			if cell.Origin.ID == l.origin.ID {
				e.spent.level += float64(cell.Net())
			}
		}
		return
	}
	for _, loss := range d.losses {
		e.spent.charge(loss, c, l.origin.Region)
	}
	if missed := s.missedEarlier; t.span <= missed.span {
		e.spent.charge(totalLoss(missed.at), c, l.origin.Region)
	}
	e.seat.deal(&e.spent, t)
}

// isRefundedBy reports whether cells give back more than the counter knows of.
func (c *counter) isRefundedBy(cells crdt.Cells) bool {
	return slices.ContainsFunc(cells, func(cell crdt.Cell) bool {
		known := c.cells.Find(cell.Origin.ID, cell.Slot)
		return cell.Refunded > 0 && (known == nil || cell.Refunded > known.Refunded)
	})
}

// reconcile makes this node's share follow the count, after an operator has lowered it or made the rule strict.
func (l *Limiter) reconcile(s *shard, c *counter, now int64) {
	if d := l.tenure.division.Load(); d != nil && c.escrow != nil {
		l.derive(s, c, d, now, 0)
	}
}

func (e *escrow) used(s *shard) float64 { return s.scaled.used(&e.spent, &s.scaled) }

// free is the units that are not in use.
func (e *escrow) free(now int64, s *shard, t *terms) int64 {
	return max(e.held(t)-t.unitsFor(e.used(s)+e.promised(now)), 0)
}

// judgeStrictly holds a charge that fits the fleet's known spend to this node's rights as well.
func (l *Limiter) judgeStrictly(s *shard, c *counter, now int64, ch *Charge, asked float64) {
	e, t, mine := c.escrow, c.terms, &s.scaled
	cost := float64(ch.cost()) + asked
	e.offer(now, t, e.used(s), cost)
	if !ch.Outcome.Passes() {
		e.refusals++
		return
	}
	if outcome := l.tenure.permits(now, e.round); outcome != Admitted {
		ch.Outcome, ch.Wait = outcome, time.Second
		return
	}

	wait := int64(forever)
	if cost <= mine.capacity+t.epsilon {
		wait = mine.wait(&e.spent, mine, cost)
	}
	fits := wait == 0 || wait <= t.maxDelay && t.kind() != rules.LeakyBucket
	switch {
	case fits && wait > 0:
		ch.Outcome, ch.Wait = Delayed, max(ch.Wait, time.Duration(wait))
	case fits:
	case e.held(t) >= int64(t.units()):
		ch.Outcome, ch.Wait = Refused, time.Duration(wait-t.maxDelay)
		return
	case now >= e.quietUntil && !ch.shadow() && !ch.waited:
		ch.Outcome, ch.Wait = Pending, time.Second
		e.askUrgently(now, s, t, cost)
		return
	case e.outOfReach:
		ch.Outcome, ch.Wait = Unreachable, time.Second
	default:
		ch.Outcome, ch.Wait = Refused, time.Duration(min(wait, max(e.quietUntil-now, 1), t.idleTime()))
	}
	e.askAhead(now, s, t, fits)
}

// spend records a cost in the counter, and in this node's share if it has one.
func (l *Limiter) spend(s *shard, c *counter, cost int64, why cause, f *fleet) {
	c.spend(l.origin, cost, why, f)
	if e := c.escrow; e != nil {
		e.spent.apply(&s.scaled, spend{e.spent.at, float64(cost), why})
	}
}

// lend moves units to a peer, or from it if they are negative.
func (e *escrow) lend(to uint64, units int64) {
	e.lent += units
	i := slices.IndexFunc(e.balances, func(b balance) bool { return b.origin == to })
	if i < 0 {
		i, e.balances = len(e.balances), append(e.balances, balance{origin: to})
	}
	if e.balances[i].lent += units; e.balances[i].lent == 0 {
		e.balances = slices.Delete(e.balances, i, i+1)
	}
}
