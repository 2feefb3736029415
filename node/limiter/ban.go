package limiter

import (
	"math"
	"time"
)

// banID names the counter that holds a key's ban. It is in the same shard, under the same lock.
func banID(id uint64) uint64 { return id ^ 0x00b4_9d5a_c3e1_7f62 }

// banned answers the charge if its key is banned.
func (l *Limiter) banned(s *shard, now int64, ch *Charge) bool {
	c, ok := s.find(banID(ch.id()))
	if !ok {
		return false
	}
	c.advance(now, l.origin.ID)
	left := time.Duration(c.terms.whole(&c.view, c.terms))
	if left == 0 {
		return false
	}
	// The limit may outlast the ban, and a client that waits as told must get in.
	if c, ok = s.find(ch.id()); ok {
		c.advance(now, l.origin.ID)
		cost := min(float64(max(ch.cost(), 1)), c.terms.capacity)
		ch.Reset = max(left, time.Duration(c.terms.whole(c.gate(), c.terms)))
		left = max(left, time.Duration(c.terms.wait(c.gate(), c.terms, cost)))
	} else {
		ch.Reset = left
	}
	ch.Outcome, ch.Remaining, ch.Wait = Banned, 0, left
	return true
}

// impose bans the key of a charge that was refused.
func (l *Limiter) impose(s *shard, now int64, ch *Charge, f *fleet) {
	c, ok := s.open(banID(ch.id()), ch.Allowance.ban, now, l.origin.ID)
	if !ok {
		return
	}
	c.advance(now, l.origin.ID)
	c.terms = ch.Allowance.ban
	c.spend(l.origin, 1, forced, f)
	l.publish(s, c, now, 1, f)
	ch.Wait = max(ch.Wait, ch.Allowance.Policy.BanFor)
	ch.Reset = max(ch.Reset, ch.Wait)
}

// pardon lifts a key's ban.
func (l *Limiter) pardon(now int64, id uint64) {
	f, s := l.fleet.Load(), l.shardOf(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	if c, ok := s.find(banID(id)); ok {
		c.advance(now, l.origin.ID)
		c.refund(l.origin, 1, now, f)
		c.unsent = math.MaxUint8
		l.publish(s, c, now, 1, f)
	}
}
