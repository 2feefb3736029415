package limiter

import (
	"math"

	"github.com/tidegate/tidegate/crdt"
)

// Force spends the charge's cost even past the limit, for work that has already been done.
func (l *Limiter) Force(now int64, ch *Charge) {
	l.adjust(now, ch, func(s *shard, c *counter, f *fleet) {
		if ch.cost() > 0 {
			l.spend(s, c, ch.cost(), forced, f)
		}
	})
}

// Refund gives back the cost of a charge that was made at spentAt, but never more than is in use.
// It is also how a request leaves a concurrency limit.
func (l *Limiter) Refund(now, spentAt int64, ch *Charge) {
	l.adjust(now, ch, func(s *shard, c *counter, f *fleet) {
		if removed := c.refund(l.origin, ch.cost(), spentAt, f); c.escrow != nil {
			c.escrow.spent.apply(&s.scaled, spend{at: min(spentAt, c.at), amount: -removed})
		}
	})
}

// SetUsed makes the key's use what is given, on every node, and lifts any ban.
func (l *Limiter) SetUsed(now int64, ch *Charge, used int64) {
	l.adjust(now, ch, func(s *shard, c *counter, f *fleet) {
		c.refund(l.origin, crdt.MaxSpend, c.at, f)
		if c.terms.isWindow() {
			c.refund(l.origin, crdt.MaxSpend, c.terms.windowStart(c.at)-1, f)
		}
		if used > 0 {
			c.spend(l.origin, min(used, crdt.MaxSpend), forced, f)
		}
		c.forced, c.unsent = true, math.MaxUint8 // an operator is waiting
		l.reconcile(s, c, now)
	})
	l.pardon(now, ch.id())
}

// Used is how much of its allowance a key has taken, rounded up. It may be more than the limit.
func (l *Limiter) Used(now int64, ch *Charge) (used int64) {
	l.adjust(now, ch, func(_ *shard, c *counter, _ *fleet) {
		used = int64(math.Ceil(c.used() - c.terms.epsilon))
	})
	return used
}

// adjust changes a charge's counter without judging it, and fills in what then remains.
func (l *Limiter) adjust(now int64, ch *Charge, change func(*shard, *counter, *fleet)) {
	t := ch.Allowance.termsAt(now)
	if t == nil {
		ch.answerUncounted()
		return
	}
	f, s := l.fleet.Load(), l.shardOf(ch.id())
	s.mu.Lock()
	defer s.mu.Unlock()
	c := l.openOwn(s, ch, t, now, f)
	l.rights(s, c, now)
	change(s, c, f)
	ch.Outcome, ch.Wait = Admitted, 0
	ch.describe(c)
	if len(c.unsentSlots) > 0 {
		l.publish(s, c, now, ch.cost(), f)
	}
}
