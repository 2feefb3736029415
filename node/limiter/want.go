package limiter

import (
	"time"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/rules"
)

const (
	// headroom is the demand that a node keeps rights for, as a multiple of what it has measured.
	headroom = 1.1

	// wakeTime is how long units are kept for the requests that were woken to spend them.
	wakeTime = second / 50
)

// A want is a node's demand for a strict key, and what it is doing to meet it.
type want struct {
	demand

	wanted  int64 // units to be asked for at the next flush
	needed  int64 // those of them that requests wait for
	askedAt int64
	aheadAt int64 // of the latest ask that nobody waited for, which every holder gets

	urgentAt int64   // the latest ask that requests wait for, while it is under way
	covered  float64 // how much more may wait for that ask
	waiters  []waiter

	woken   float64 // the cost of the requests that were woken and have yet to spend
	wokenAt int64

	quiet      int64 // how long after a fruitless ask requests are refused without waiting for another
	quietUntil int64
	outOfReach bool // some holder did not answer the latest ask
}

type waiter struct {
	cost float64
	ask  int64 // the first that was made at or after this speaks for it
	wake func()
}

func (w *want) offer(now int64, t *terms, used, cost float64) {
	if w.idle(now, t) {
		w.quiet, w.quietUntil = 0, 0
	}
	take(&w.woken, cost)
	w.note(now, t, used, cost)
}

// backOff doubles the quiet after each fruitless ask, so that in overload hardly any request waits.
func (w *want) backOff(now int64, t *terms, fruitless bool) {
	switch {
	case now < w.quietUntil:
	case fruitless:
		w.quiet = min(max(2*w.quiet, min(t.pace()/4, second/2)), 32*t.pace())
		w.quietUntil = now + w.quiet
	default:
		w.quiet /= 2
	}
}

// promised is the room that is kept for requests that have been woken.
func (w *want) promised(now int64) float64 {
	if now >= w.wokenAt+wakeTime {
		w.woken = 0
	}
	return w.woken
}

func (w *want) waiting() (cost float64) {
	for _, w := range w.waiters {
		cost += w.cost
	}
	return cost
}

// need is the units that would serve the recent demand.
func (e *escrow) need(now int64, s *shard, t *terms) int64 {
	if e.idle(now, t) {
		return 0
	}
	if t.kind() == rules.Concurrency {
		return t.unitsFor(e.used(s) + e.cost)
	}
	rate := headroom * e.expected(now, t)
	steady := max(rate/t.rate*t.capacity, e.cost)
	if !t.isBucket() { // whose units bring refill as well as room
		steady = min(steady, max(e.peak.current, e.peak.previous))
	}
	return t.unitsFor(min(steady, e.used(s)+e.cost+rate*float64(max(t.pace(), min(t.span, maxPace)))))
}

func (c *counter) asks() bool { return c.escrow != nil && c.escrow.wanted > 0 }

// askAhead asks before the rights run out. One request says little about the next, so it takes a few.
func (e *escrow) askAhead(now int64, s *shard, t *terms, fits bool) {
	if now-e.aheadAt < min(t.pace()/4, second) || fits && e.rate*float64(t.pace()) < 2*e.cost {
		return
	}
	need := e.need(now, s, t)
	if !fits {
		need = max(need, t.unitsFor(e.used(s)+e.cost))
	}
	e.wanted = max(e.wanted, need-e.held(t))
}

// askUrgently asks for a request that is going to wait, unless an ask under way has room for it.
// Each ask is for twice what is lacking, so that a flood makes few.
func (e *escrow) askUrgently(now int64, s *shard, t *terms, cost float64) {
	if e.covered -= cost; e.covered >= 0 {
		return
	}
	e.covered = e.waiting()
	e.needed = max(t.unitsFor(e.used(s)+2*e.covered+cost)-e.held(t), 1)
	e.wanted = max(e.needed, e.need(now, s, t)-e.held(t))
}

// spare is how many units to give for an ask, and how many of those this node is likely to need
// itself. It gives such only if the asker's requests are waiting, its own are not being refused, and
// it can do without them until they could be back.
func (e *escrow) spare(now int64, s *shard, t *terms, ask crdt.Escrow, roundTrip int64) crdt.Escrow {
	if len(e.waiters) > 0 || e.needed > 0 {
		return crdt.Escrow{}
	}
	free := e.free(now, s, t)
	surplus := max(min(ask.Wanted, e.held(t)-e.need(now, s, t), free), 0)
	if now < e.quietUntil && t.isBucket() && s.scaled.capacity < 2*e.cost && isNear(roundTrip) && ask.Needed == 0 {
		// A bucket with room for one loses its refill while it waits for a request, so neighbours pool theirs.
		surplus = free
	}
	if now < e.quietUntil || e.swamped(now, t) {
		return crdt.Escrow{Granted: surplus}
	}
	soon := int64(e.expected(now, t) * float64(2*roundTrip) / t.unit())
	units := max(surplus, min(ask.Needed, free-soon))
	return crdt.Escrow{Granted: units, Needed: units - surplus}
}

// MaxRightsWait is when a request that is still [Pending] is to be given up as [Unreachable]. In a
// healthy fleet the wait is one round trip.
const MaxRightsWait = 2 * time.Second

// OnRights calls wake once, when a charge that was [Pending] is worth deciding again. wake must not block.
func (l *Limiter) OnRights(ch *Charge, wake func()) {
	if l.tenure.await(wake) {
		return
	}
	s := l.shardOf(ch.id())
	s.mu.Lock()
	c, ok := s.find(ch.id())
	waits := ok && c.escrow != nil && (c.escrow.needed > 0 || c.escrow.urgentAt != 0)
	if waits {
		e := c.escrow
		w := waiter{float64(ch.cost()), e.urgentAt, wake}
		if e.needed > 0 {
			w.ask = e.askedAt + 1
		}
		e.waiters = append(e.waiters, w)
	}
	s.mu.Unlock()
	if ch.waited = waits; !waits {
		wake()
	}
}

// release takes waiters off the front of the list for as long as they are ready.
func (w *want) release(now int64, ready func(waiter) bool) (woken []waiter) {
	n := 0
	for ; n < len(w.waiters) && ready(w.waiters[n]); n++ {
		w.woken, w.wokenAt = w.promised(now)+w.waiters[n].cost, now
	}
	woken, w.waiters = w.waiters[:n:n], w.waiters[n:]
	return woken
}

func wake(woken []waiter) {
	for _, w := range woken {
		w.wake()
	}
}
