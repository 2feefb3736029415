package limiter

import (
	"math"
	"slices"
	"time"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/rules"
)

// grace is how long a cell is kept after it stops counting, so that a repeat of it is known as one.
const grace = 2 * horizon

// A counter is all that a node knows of one key under one rule.
type counter struct {
	id    uint64
	terms *terms
	cells crdt.Cells
	view
	marks

	unsentSlots []uint32 // of this node's cells that have changed since the last flush
	forced      bool     // some of that was forced

	shallowAt int64   // when a bucket was last so near empty that a peer may have dropped its cells
	overSince int64   // when the view went into the debt that it is in, or 0
	crowd     *crowd  // while several nodes are refusing the key
	escrow    *escrow // under `consistency: strict`
	parted    *view   // during a partition, under `partition: split`
}

// marks are the bookkeeping that even the smallest counter has.
type marks struct {
	unsent uint8 // this node's spends since the last flush; it stops at 255
	flags  flags
}

type flags uint8

const (
	queuedLazily flags = 1 << iota
	queuedPromptly
	unsaved // changed since the last export
)

// advance brings the counter to now. It may stay ahead, if a peer has begun the next window.
func (c *counter) advance(now int64, self uint64) {
	c.gate().log.vacancy = 0
	if c.crowd != nil {
		c.gate().log.vacancy = c.crowd.vacancy
	}
	c.view.advance(c.terms, now)
	if c.parted != nil {
		c.parted.advance(c.terms, now)
	}
	if c.terms.kind() == rules.Concurrency {
		c.recount(self)
	} else if c.level < c.terms.rate*float64(horizon) {
		c.shallowAt = c.at
	}
}

// gate is the view that decides.
func (c *counter) gate() *view {
	if c.parted != nil {
		return c.parted
	}
	return &c.view
}

func (c *counter) used() float64 { return c.terms.used(c.gate(), c.terms) }

// setPartition keeps a second view while the fleet is split, in which every spend on this side
// counts for the nodes out of reach too. The true view is untouched, and takes over at the heal.
func (c *counter) setPartition(f *fleet) {
	switch {
	case f.inflation == 1 || !c.terms.Split || c.terms.scope() != rules.ScopeGlobal:
		c.parted = nil
	case c.parted == nil:
		c.parted = new(c.clone())
		if c.crowd != nil && c.terms.isBucket() {
			// The bucket drained while the silence went unnoticed, but the other side was using that room.
			c.parted.level, c.crowd.ahead = max(c.level, c.terms.aim()), 0
		}
	}
}

// apply adds a spend to the views, or takes a negative one off them, and returns the change.
func (c *counter) apply(s spend, f *fleet) float64 {
	if c.parted != nil && (!f.healing || s.cause != belated) { // it has allowed for the far side already
		c.parted.apply(c.terms, spend{s.at, s.amount * f.inflation, s.cause})
	}
	if c.terms.durable {
		c.flags |= unsaved
	}
	return c.view.apply(c.terms, s)
}

func (v *view) apply(t *terms, s spend) float64 {
	if s.amount < 0 {
		s.amount = -s.amount
		return -t.remove(v, t, s)
	}
	t.add(v, t, s)
	return s.amount
}

// spend records cost as this node's, now.
func (c *counter) spend(self crdt.Origin, cost int64, why cause, f *fleet) {
	cell := c.ownCell(self, c.at)
	cell.Spent = min(cell.Spent+cost, crdt.MaxSpend)
	c.apply(spend{c.at, float64(cost), why}, f)
	c.forced = c.forced || why == forced
	if c.crowd != nil {
		c.crowd.spent(float64(cost))
	}
}

// refund gives back up to cost of what was spent at an instant, and returns how much that was.
func (c *counter) refund(self crdt.Origin, cost, spentAt int64, f *fleet) float64 {
	spentAt = min(spentAt, c.at)
	removed := -c.apply(spend{at: spentAt, amount: -float64(cost)}, f)
	if removed <= 0 {
		return 0
	}
	if !c.terms.isWindow() {
		spentAt = c.at
	}
	cell := c.ownCell(self, spentAt)
	cell.Refunded = min(cell.Refunded+int64(math.Ceil(removed-c.terms.epsilon)), crdt.MaxSpend)
	if c.crowd != nil {
		c.crowd.spent(-removed)
	}
	return removed
}

// ownCell returns this node's cell for an instant, and notes that it is about to change.
func (c *counter) ownCell(self crdt.Origin, at int64) *crdt.Cell {
	slot := c.slotFor(self.ID, at)
	cell := c.cells.Find(self.ID, slot)
	if cell == nil {
		blank := crdt.Cell{Origin: self, Slot: slot, At: at}
		c.makeRoom(blank, self.ID)
		c.cells = append(c.cells, blank)
		cell = &c.cells[len(c.cells)-1]
	}
	cell.At = max(cell.At, at)
	if !slices.Contains(c.unsentSlots, slot) {
		c.unsentSlots = append(c.unsentSlots, slot)
	}
	c.unsent = max(c.unsent, c.unsent+1)
	return cell
}

// slotAt names a stretch of time by the millisecond in which it begins.
func slotAt(start int64) uint32 { return uint32(start / int64(time.Millisecond)) }

func (c *counter) slotFor(self uint64, at int64) uint32 {
	t := c.terms
	switch {
	case t.isWindow():
		return slotAt(t.windowStart(at))
	case t.kind() == rules.SlidingLog:
		return slotAt(at - at%max(t.Period/logSlots, 1))
	}
	// A bucket has no slots of its own. One cell serves for as long as every peer still holds it, since
	// one that had dropped it would take all of it for news.
	for _, cell := range slices.Backward(c.cells) {
		if cell.Origin.ID == self {
			mayBeDropped := t.isBucket() && len(c.cells) > 1 && cell.At < min(c.shallowAt, c.at-horizon)
			if c.counts(cell, self, horizon) && !mayBeDropped {
				return cell.Slot
			}
			break
		}
	}
	return slotAt(at)
}

// counts reports whether a cell bears on the view, or did within a margin of time.
func (c *counter) counts(cell crdt.Cell, self uint64, margin int64) bool {
	t, since := c.terms, c.at-margin
	switch {
	case cell.At > since:
		return true
	case t.kind() == rules.Concurrency:
		return cell.Net() > 0 && (cell.Origin.ID == self || cell.At+t.span > since)
	case t.isWindow():
		return t.windowStart(cell.At)+t.span > since
	case t.kind() == rules.SlidingLog:
		return cell.At+t.span > since
	}
	return c.level > 0 && cell.At+max(t.span, t.timeFor(c.level)) > since
}

// makeRoom drops the cells that no longer count, if another would need more memory.
func (c *counter) makeRoom(next crdt.Cell, self uint64) {
	switch {
	case len(c.cells) == 1 && c.cells[0].Origin.ID == next.Origin.ID && c.cells[0].At < next.At &&
		len(c.unsentSlots) == 0 && !c.counts(c.cells[0], self, 0):
		c.cells = c.cells[:0] // with no grace, so that the usual counter stays small
	case len(c.cells) == cap(c.cells):
		c.dropStaleCells(self)
	}
}

func (c *counter) dropStaleCells(self uint64) {
	c.cells = slices.DeleteFunc(c.cells, func(cell crdt.Cell) bool { return !c.counts(cell, self, grace) })
}

// adopt puts the counter under other terms, and keeps what was spent.
func (c *counter) adopt(t *terms) {
	old := c.terms
	if t.Phase > 0 && t.Phase < old.Phase && t.Phase+t.Period <= c.at {
		return // of a calendar window that has ended
	}
	c.terms = t
	if t.encoded == old.encoded {
		return
	}
	c.crowd, c.parted = nil, nil
	var before, after float64
	for _, cell := range c.cells {
		before += float64(cell.Spent) * old.weight(cell.Origin.Region)
		after += float64(cell.Spent) * t.weight(cell.Origin.Region)
	}
	if before > 0 && after != before {
		c.scale(after / before)
		if c.escrow != nil {
			c.escrow.spent.scale(after / before)
		}
	}
	if t.limit < old.limit {
		c.forgive(t) // what was within the old limit is no debt under the new
	}
}

// record describes the counter to a peer, with the given cells.
func (c *counter) record(cells crdt.Cells) crdt.Record {
	return crdt.Record{
		ID:    c.id,
		Terms: c.terms.encoded,
		Used:  crdt.Amount(c.terms.used(&c.view, c.terms)),
		Cells: cells,
	}
}
