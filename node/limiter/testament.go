package limiter

import (
	"slices"

	"github.com/tidegate/tidegate/crdt"
)

// A testament is the page of an export that tells the next boot what became of this one's strict
// rights: the losses that it knew of, and whether the export holds all that it ever spent.
type testament struct {
	round  uint64 // the losses change only with it
	losses []crdt.Loss
	final  bool
}

func (g *gossip) testament() testament {
	g.mu.Lock()
	defer g.mu.Unlock()
	return testament{g.muster.held, slices.Clone(g.muster.losses), g.muster.left}
}

// exportTestament follows the counters, so that a torn export is never taken for a final one.
func (l *Limiter) exportTestament(e *crdt.Encoder, h crdt.Header, t testament, onlyChanged bool, page func([]byte) error) error {
	if onlyChanged && l.exportedRound.Swap(t.round) == t.round && !t.final {
		return nil
	}
	h.Kind, h.Escrow = crdt.Muster, crdt.Escrow{Leaving: t.final, Losses: t.losses}
	e.Begin(h)
	return page(e.Bytes())
}

// inherit takes over the testament of an earlier boot, in place of any that was read before.
func (g *gossip) inherit(now int64, will crdt.Escrow) {
	g.muster.losses = slices.Clone(will.Losses)
	if !will.Leaving {
		if !g.muster.alone {
			now += lease // a member that is cut off may spend until then
		}
		g.muster.addLosses([]crdt.Loss{totalLoss(now)})
	}
	g.holdAllIfAlone()
}

// CountsLost says that this node has run before and that [Limiter.Import] may not have had all that
// it exported. Unless a peer remembers better, every strict key then counts as used up.
func (l *Limiter) CountsLost(now int64) {
	g := &l.gossip
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inherit(now, crdt.Escrow{Losses: g.muster.losses})
}
