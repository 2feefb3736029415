package limiter

import (
	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/rules"
)

// A source is where a message's records come from.
type source struct {
	origin crdt.Origin
	sent   int64 // by our clock
	skew   int64 // how far the sender's clock is ahead of ours
	whole  bool  // each record is a whole counter, not a delta
	live   bool  // the sender has been in touch all along, so what it spent may have raced with us
}

// merge applies a message's records.
func (l *Limiter) merge(now int64, records []crdt.Record, from source) error {
	f := l.fleet.Load()
	var t *terms
	for _, r := range records {
		if t == nil || t.encoded != r.Terms {
			var err error
			if t, err = l.terms.get(r.Terms); err != nil {
				return err
			}
		}
		s := l.shardOf(r.ID)
		s.mu.Lock()
		if c, ok := s.open(r.ID, t, now, l.origin.ID); ok {
			adjusted := l.rights(s, c, now) != nil && r.Forced && c.isRefundedBy(r.Cells)
			l.mergeRecord(c, now, r, t, from, f)
			if adjusted {
				l.reconcile(s, c, now)
			}
			if c.crowd != nil {
				s.queueLazily(c) // a flush is what ends a crowd
			}
			s.save(c)
		} else if t.Strict {
			s.missed.add(now, t)
		}
		s.mu.Unlock()
	}
	return nil
}

func (l *Limiter) mergeRecord(c *counter, now int64, r crdt.Record, t *terms, from source, f *fleet) {
	if c.terms != t && (!from.whole || t.Phase > c.terms.Phase) {
		c.advance(max(now, t.Phase), l.origin.ID)
		c.adopt(t)
	}
	c.setPartition(f)
	theirs := float64(r.Used) * c.terms.weight(from.origin.Region)
	if from.whole && len(c.cells) == 0 && (t.isBucket() || t.kind() == banning) {
		l.copyBucket(c, now, r, theirs, from, f)
		return
	}

	// A bucket's cell does not say when its spend was made. The sender's view bounds what is left of it.
	leftOver := theirs
	for _, cell := range r.Cells {
		if t.kind() == rules.Concurrency && cell.Origin.ID != from.origin.ID {
			continue // only the origin knows what it still has in flight
		}
		cell.At = place(t, cell.Slot, cell.At-from.skew, now)
		why := causeOf(cell, r, from, now)
		if why == raced && t.kind() == rules.SlidingLog && c.crowd != nil {
			cell.At = c.crowd.date(cell.At, now)
		}
		c.advance(cell.At, l.origin.ID)
		amount := l.mergeCell(c, cell, now)
		if t.isBucket() && amount > 0 {
			if why == belated || amount > theirs+c.terms.rate*float64(horizon) {
				amount = take(&leftOver, amount)
				why = belated
				if t.Strict {
					c.advance(min(from.sent, now), l.origin.ID) // what is left has drained until then
				}
			}
		}
		if amount != 0 {
			c.hear(spend{cell.At, amount, why}, f)
		}
	}
	if r.Demand > 0 && from.live {
		c.join(now, l.origin.ID).claim(now, c.lotOf(from.origin.ID), float64(r.Demand)*c.terms.weight(from.origin.Region))
	}
}

// copyBucket takes over a bucket that this node knew nothing of, debt and all.
func (l *Limiter) copyBucket(c *counter, now int64, r crdt.Record, level float64, from source, f *fleet) {
	for _, cell := range r.Cells {
		cell.At = min(cell.At-from.skew, now)
		c.cells.Merge(cell)
		c.advance(cell.At, l.origin.ID)
	}
	// The level as of the latest spend, which drains to the sender's by the time that it spoke.
	if level > 0 && len(c.cells) > 0 {
		c.apply(spend{c.at, level + c.terms.rate*float64(max(from.sent-c.at, 0)), forced}, f)
	}
}

// mergeCell returns what is news in a cell, in this region's requests.
func (l *Limiter) mergeCell(c *counter, cell crdt.Cell, now int64) float64 {
	if c.cells.Find(cell.Origin.ID, cell.Slot) == nil {
		if cell.At+c.terms.span+grace < now && !c.terms.isBucket() {
			return 0
		}
		c.makeRoom(cell, l.origin.ID)
	}
	return float64(c.cells.Merge(cell)) * c.terms.weight(cell.Origin.Region)
}

func causeOf(cell crdt.Cell, r crdt.Record, from source, now int64) cause {
	switch {
	case !from.live || cell.At < now-horizon:
		return belated
	case r.Forced:
		return forced
	}
	return raced
}

// place dates a cell. Where clocks nearly agree, its slot says which window it belongs to, even one
// that this node has yet to begin. Where they don't, each node counts it in the window that it had
// at that moment.
func place(t *terms, slot uint32, at, now int64) int64 {
	if t.isWindow() {
		for _, near := range [...]int64{at, at - t.Period/8, at + t.Period/8} {
			if start := t.windowStart(near); slotAt(start) == slot && start <= now+t.Period/8 {
				return max(min(at, now, start+t.Period-1), start)
			}
		}
	}
	return min(at, now)
}

// hear applies a peer's spend or refund.
func (c *counter) hear(s spend, f *fleet) {
	if c.gate().excess(c.terms) <= c.terms.overrun() {
		c.overSince = 0
	}
	c.apply(s, f)
	if s.cause != raced {
		return
	}
	if c.crowd != nil {
		c.crowd.heard(c.at, s.amount)
	}
	switch {
	case s.amount < 0 || c.gate().excess(c.terms) <= c.terms.overrun():
	case c.overSince == 0:
		c.overSince = c.at
	case s.at > c.overSince+horizon:
		// A peer that knew of this debt would have stopped. It is this node's alone, from a partition
		// that only some links felt, and to repay it would starve this node for nobody's gain.
		c.forgive(c.terms)
		c.gate().forgive(c.terms)
	}
}
