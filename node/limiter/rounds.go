package limiter

import (
	"time"

	"github.com/tidegate/tidegate/rules"
)

const (
	// A round of the shards takes so many ticks. It sends their lazy news, and every so many rounds
	// each is swept.
	roundTicks  = 4
	sweepRounds = 8

	// A stint opens about so many counters, and a rest follows, so that requests get the core meanwhile.
	stintWork = 384
	stintRest = int64(500 * time.Microsecond)
)

// rounds is how far the visits to the shards have come, and how far they are due.
type rounds struct {
	visits, due int
	restUntil   int64
}

// makeRounds visits shards until so much work is done, or no more are due.
func (g *gossip) makeRounds(now int64, work int, out Sender) {
	r := &g.rounds
	for ; r.visits < r.due && work > 0; r.visits++ {
		round, i := r.visits/shardCount, r.visits%shardCount
		s := &g.l.shards[i]
		if s.hasLazy.Load() {
			work -= g.flush(now, s, queuedLazily, out)
		}
		if (round+i)%sweepRounds == 0 {
			work -= g.sweep(now, s, out)
		}
	}
	r.restUntil = now + stintRest
}

// sweep drops the counters that no longer count, and returns how much work that was.
func (g *gossip) sweep(now int64, s *shard, out Sender) (work int) {
	self := g.l.origin.ID
	s.mu.Lock()
	defer s.mu.Unlock()
	s.debt, s.strict, work = 0, 0, s.entries.len/readingWork
	for place := s.entries.len - 1; place >= 0; place-- {
		if e := s.entries.at(place); e.shape != 0 && e.isPlainlyLive(now, s.shapes.get(e.shape).terms) {
			continue
		}
		work++
		c := s.peek(place, now, self)
		c.dropStaleCells(self)
		s.debt += c.excess(c.terms)
		settled := c.escrow == nil || g.settle(now, s, c, out)
		if settled && len(c.cells) == 0 && c.crowd == nil && c.used() <= c.terms.epsilon {
			s.remove(place)
		} else if c.escrow != nil {
			s.strict++
		}
	}
	return work
}

// isPlainlyLive spares the sweep from opening most small counters: those that are in use and not in debt.
func (e *entry) isPlainlyLive(now int64, t *terms) bool {
	switch {
	case e.level > t.ceiling:
		return false
	case now < e.at+grace:
		return true
	case t.isBucket():
		return e.level > float64(now-e.at)*t.rate
	case t.isWindow():
		return now < t.windowStart(e.at)+t.span
	}
	return t.kind() == rules.SlidingLog && now < e.at+t.span
}
