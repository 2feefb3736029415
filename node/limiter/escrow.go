package limiter

import (
	"math"
	"slices"
	"time"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/rules"
)

const (
	// quietTime is how long after a fruitless ask requests are refused without waiting for another.
	quietTime = second

	// askInterval spaces out the asks that no request waits for.
	askInterval = second / 4

	// demandMemory is the time over which the demand for a strict key is averaged.
	demandMemory = second / 2
)

// An escrow is this node's share of the rights to a strict counter.
//
// The node runs the counter's algorithm on its own spend, with limit and burst cut down to its share.
// The shares never add up to more than the whole, and only a part that is not in use changes hands,
// so the fleet as a whole cannot pass the limit.
type escrow struct {
	round    uint64 // of the division that the share comes from
	share    int64  // parts of [crdt.WholeShare]
	spent    view
	balances []balance

	demand    float64 // per nanosecond, as of offeredAt
	offeredAt int64
	cost      float64 // of the latest request

	wanted     int64 // to be asked for at the next flush
	urgent     bool
	askedAt    int64
	asking     int     // asks under way that requests wait for
	promised   float64 // to the requests that wait
	waiters    []waiter
	quietUntil int64
	outOfReach bool // some holder did not answer the latest ask
}

// A balance is the share that a peer has had from this node, less what it has given.
type balance struct {
	origin uint64
	lent   int64
}

type waiter struct {
	cost  float64
	since int64 // an ask from then on speaks for it
	wake  func()
}

// rights returns the counter's escrow as of now, with the terms for it in s.scaled, or nil if it needs none.
func (l *Limiter) rights(s *shard, c *counter, now int64, f *fleet) *escrow {
	if !c.terms.Strict || f.alone {
		return nil
	}
	if c.escrow == nil {
		c.escrow = &escrow{spent: view{at: c.at}}
	}
	if d := l.tenure.division.Load(); d != nil && d.round != c.escrow.round {
		waiters := c.escrow.waiters
		*c.escrow = escrow{round: d.round, share: d.home(c, l.origin), waiters: waiters}
		l.derive(s, c, d, now)
	}
	s.scale(c)
	c.escrow.spent.advance(&s.scaled, max(now, c.at))
	return c.escrow
}

func (s *shard) scale(c *counter) {
	part := float64(c.escrow.share) / crdt.WholeShare
	s.scaled = *c.terms
	s.scaled.rate *= part
	s.scaled.capacity *= part
	s.scaled.ceiling *= part
}

// derive charges this node's share with its part of what the fleet has spent or lost.
func (l *Limiter) derive(s *shard, c *counter, d *division, now int64) {
	e, t := c.escrow, c.terms
	e.spent = c.clone()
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
		lost := spend{min(loss.At, now), t.capacity * lostShare(loss, c, l.origin.Region), belated}
		if t.isBucket() {
			lost.amount *= max(1-float64(now-lost.at)/float64(t.span), 0)
		}
		t.add(&e.spent, t, lost)
	}
	e.spent.scale(float64(e.share) / crdt.WholeShare)
	s.scale(c)
}

// reconcile frees this node's share after an operator has lowered the count.
func (l *Limiter) reconcile(s *shard, c *counter, now int64) {
	d := l.tenure.division.Load()
	if c.escrow != nil && d != nil && !c.terms.isBucket() && c.escrow.used(s) > c.used()+c.terms.epsilon ||
		c.escrow != nil && d != nil && c.used() <= c.terms.epsilon {
		l.derive(s, c, d, now)
	}
}

func (e *escrow) used(s *shard) float64 { return s.scaled.used(&e.spent, &s.scaled) }

// free is the share that is not in use.
func (e *escrow) free(s *shard, t *terms) int64 {
	return max(e.share-partOf(e.used(s), t), 0)
}

// partOf is the share that it takes to hold an amount.
func partOf(amount float64, t *terms) int64 {
	return int64(math.Ceil(min(max(amount-t.epsilon/4, 0)/t.capacity, 1) * crdt.WholeShare))
}

// need is the share that would serve the recent demand with some to spare.
func (e *escrow) need(now int64, s *shard, t *terms) int64 {
	if now-e.offeredAt > horizon {
		return 0
	}
	demand, used := e.demandAt(now), e.used(s)
	steady := 1.1*demand/t.rate*t.capacity + e.cost
	if t.kind() == rules.Concurrency {
		steady = used + e.cost
	}
	return partOf(min(steady, used+e.cost+demand*float64(second)), t)
}

func (e *escrow) demandAt(now int64) float64 {
	return e.demand * math.Exp(-float64(now-e.offeredAt)/float64(demandMemory))
}

// judgeStrictly holds a charge that fits the fleet's known spend to this node's rights as well.
func (l *Limiter) judgeStrictly(s *shard, c *counter, now int64, ch *Charge, asked float64) {
	e, t, mine := c.escrow, c.terms, &s.scaled
	if outcome := l.tenure.permits(now, e.round); outcome != Admitted {
		ch.Outcome, ch.Wait = outcome, time.Second
		return
	}
	cost := float64(ch.cost()) + asked
	e.demand, e.offeredAt, e.cost = e.demandAt(now)+float64(ch.cost())/float64(demandMemory), now, cost

	wait := int64(forever)
	if cost <= mine.capacity+t.epsilon {
		wait = mine.wait(&e.spent, mine, cost)
	}
	fits := wait == 0 || wait <= t.maxDelay && t.kind() != rules.LeakyBucket
	switch {
	case fits && wait > 0:
		ch.Outcome, ch.Wait = Delayed, max(ch.Wait, time.Duration(wait))
	case fits:
	case now >= e.quietUntil && !ch.shadow():
		ch.Outcome, ch.Wait = Pending, time.Second
		e.promised += cost
		e.wanted, e.urgent = max(partOf(e.used(s)+e.promised, t)-e.share, e.need(now, s, t)-e.share, 1), true
		return
	case e.outOfReach:
		ch.Outcome, ch.Wait, e.quietUntil = Unreachable, time.Second, now+quietTime
	default:
		ch.Outcome, ch.Wait, e.quietUntil = Refused, time.Duration(min(wait, quietTime)), now+quietTime
	}

	// Ask before running out. One request says little about the next, so it takes a few.
	if now-e.askedAt >= askInterval && (!fits || e.demand*float64(demandMemory) > 2*cost) {
		short := e.need(now, s, t) - e.share
		if !fits {
			short = max(short, partOf(e.used(s)+cost, t)-e.share)
		}
		e.wanted = max(e.wanted, short)
	}
}

// spend records a cost in the counter, and in this node's share if it has one.
func (l *Limiter) spend(s *shard, c *counter, cost int64, why cause, f *fleet) {
	c.spend(l.origin, cost, why, f)
	if e := c.escrow; e != nil {
		e.spent.apply(&s.scaled, spend{e.spent.at, float64(cost), why})
	}
}

// OnRights calls wake once, when a charge that was [Pending] is worth deciding again. That is within
// two seconds, as long as Tick is called. wake must not block.
func (l *Limiter) OnRights(ch *Charge, wake func()) {
	if l.tenure.await(wake) {
		return
	}
	s := l.shardOf(ch.id())
	s.mu.Lock()
	c, ok := s.find(ch.id())
	waits := ok && c.escrow != nil && (c.escrow.urgent || c.escrow.asking > 0)
	if waits {
		e := c.escrow
		w := waiter{float64(ch.cost()), e.askedAt, wake}
		if e.urgent {
			w.since++
		}
		e.waiters = append(e.waiters, w)
	}
	s.mu.Unlock()
	if !waits {
		wake()
	}
}

// lend moves a share to a peer, or from it if the share is negative.
func (e *escrow) lend(to uint64, share int64) {
	e.share -= share
	i := slices.IndexFunc(e.balances, func(b balance) bool { return b.origin == to })
	if i < 0 {
		i, e.balances = len(e.balances), append(e.balances, balance{origin: to})
	}
	if e.balances[i].lent += share; e.balances[i].lent == 0 {
		e.balances = slices.Delete(e.balances, i, i+1)
	}
}
