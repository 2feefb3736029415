package limiter

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// lease is how long a node spends its rights after it last heard that half the members are in its round.
	lease = 2 * second

	// fence is how long the others wait before they take an absent member to have stopped. It allows
	// a second for error in the measured skew of their clocks.
	fence = lease + second

	// patience is how long requests wait for a new division before they get [Unreachable].
	patience = 3 * second / 2
)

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

func (t *tenure) isOpen() bool { return t.division.Load() != nil }

// await holds on to wake if there is no division, and reports whether it did.
func (t *tenure) await(wake func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.isOpen() {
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

// renewLease extends this node's tenure for as long as half the members are known to be in its round.
func (g *gossip) renewLease() {
	heard := g.times[:0]
	for _, who := range g.muster.proposed {
		if p := g.byName[who.name]; who.origin == g.l.origin {
			heard = append(heard, math.MaxInt64-lease)
		} else if p != nil && p.origin == who.origin.ID && p.stand.round == g.muster.round && !p.stand.leaving {
			heard = append(heard, p.stand.saidAt)
		}
	}
	slices.Sort(heard)
	if half := (len(g.muster.proposed) + 1) / 2; len(heard) >= half {
		g.l.tenure.until.Store(heard[len(heard)-half] + lease)
	}
	g.times = heard
}
