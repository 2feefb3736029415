// Package crdt is the replicated state of a counter and its form on the wire and on disk.
//
// The state is spend, never "tokens left": a set of grow-only [Cell]s, each written by one [Origin]
// and merged by maximum. Messages may therefore be lost, repeated or reordered.
package crdt

import "slices"

// MaxSpend is the most that a cell holds.
const MaxSpend = 1 << 60

// An Origin is one boot of one node. A restarted node is a new origin, so it need not remember what
// it had written.
type Origin struct {
	ID     uint64
	Region string
}

// A Cell is what one origin spent on one counter in one slot of time, as raw cost.
type Cell struct {
	Origin   Origin
	Slot     uint32 // names the stretch of time; only the origin chooses it
	Spent    int64
	Refunded int64
	At       int64 // of the latest change, in Unix nanoseconds
}

// Net is the spend that still stands. It is negative if the origin gave back what others spent.
func (c Cell) Net() int64 { return c.Spent - c.Refunded }

// Cells is the state of one counter.
type Cells []Cell

// Find returns the origin's cell for a slot, or nil.
func (cs Cells) Find(origin uint64, slot uint32) *Cell {
	for i := range slices.Backward(cs) { // the cells in use are the latest
		if cs[i].Slot == slot && cs[i].Origin.ID == origin {
			return &cs[i]
		}
	}
	return nil
}

// Merge joins c into the set and returns by how much the set's net spend changed.
func (cs *Cells) Merge(c Cell) (news int64) {
	known := cs.Find(c.Origin.ID, c.Slot)
	if known == nil {
		*cs = append(*cs, c)
		return c.Net()
	}
	before := known.Net()
	known.Spent = max(known.Spent, c.Spent)
	known.Refunded = max(known.Refunded, c.Refunded)
	known.At = max(known.At, c.At)
	return known.Net() - before
}
