package limiter

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/rules"
)

// A division says who holds the rights to a strict key that nobody has asked for yet.
type division struct {
	round   uint64
	members []member
	losses  []crdt.Loss
}

type member struct {
	name   string
	origin crdt.Origin
}

// home is a member's first share of a counter.
func (d *division) home(c *counter, self crdt.Origin) int64 {
	rank, of := 0, 0
	for _, m := range d.members {
		if m.origin == self {
			rank = of
		}
		if c.terms.reaches(self.Region, m.origin.Region) {
			of++
		}
	}
	return shareOf(c.id, c.terms.units(), rank, of)
}

// units is how many requests fit at once, by a count that every region agrees on.
func (t *terms) units() int64 {
	switch tier := t.Tiers[0]; t.kind() {
	case rules.TokenBucket:
		return max(tier.Burst, 1)
	case rules.LeakyBucket:
		return tier.Burst + 1
	default:
		return tier.Limit
	}
}

// shareOf deals whole units out to members. Those that are left over go to different ones for each key.
func shareOf(id uint64, units int64, rank, of int) int64 {
	mine := units / int64(of)
	if int64((id%uint64(of)+uint64(rank))%uint64(of)) < units%int64(of) {
		mine++
	}
	hi, lo := bits.Mul64(uint64(mine), crdt.WholeShare)
	share, _ := bits.Div64(hi, lo, uint64(units))
	return int64(share)
}

// lostShare is the most of a counter that a vanished member held from the start, as a fraction.
func lostShare(loss crdt.Loss, c *counter, here string) float64 {
	switch units := c.terms.units(); {
	case c.terms.scope() == rules.ScopeGlobal:
		return float64(shareOf(c.id, units, loss.Rank, loss.Of)) / crdt.WholeShare
	case c.terms.reaches(here, loss.Origin.Region):
		return float64((units-1)/int64(loss.Neighbours)+1) / float64(units)
	}
	return 0
}

// A tenure is whether this node may spend its rights now. Decisions read it with their shard locked,
// so once the division is cleared and each shard has been locked, none is spending any more.
type tenure struct {
	division atomic.Pointer[division] // nil between rounds
	until    atomic.Int64             // the end of the lease on it, or of patience for the next

	mu      sync.Mutex
	waiters []waiter // for the next division
}

// permits says whether rights from a round may be spent, and if not, whether to wait.
func (t *tenure) permits(now int64, round uint64) Outcome {
	d := t.division.Load()
	switch {
	case now >= t.until.Load():
		return Unreachable
	case d == nil || d.round != round:
		return Pending
	}
	return Admitted
}

// await holds on to wake if there is no division, and reports whether it did.
func (t *tenure) await(wake func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.division.Load() != nil {
		return false
	}
	t.waiters = append(t.waiters, waiter{wake: wake})
	return true
}

func (t *tenure) wakeAll() {
	t.mu.Lock()
	woken := t.waiters
	t.waiters = nil
	t.mu.Unlock()
	wake(woken)
}
