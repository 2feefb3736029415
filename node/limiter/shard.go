package limiter

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/rules"
)

const (
	shardBits  = 8
	shardCount = 1 << shardBits
)

func shardIndex(id uint64) int { return int(id >> (64 - shardBits)) }

func (l *Limiter) shardOf(id uint64) *shard { return &l.shards[shardIndex(id)] }

// A shard holds the counters whose ids begin alike.
//
// All logic works on a [counter]. A small one is unpacked from its [entry] into the shard's scratch
// counter, so only one can be open at a time, and a change to it lasts only if it is saved.
type shard struct {
	mu      sync.Mutex
	entries entries
	shapes  shapes
	large   slots[*counter]

	scratch counter
	scaled  terms  // of the strict counter that is open, cut down to this node's share
	opened  *entry // of the counter that is open; nil if it is new

	lazy, prompt []uint64 // the ids that await a flush
	hasLazy      atomic.Bool

	strict                int       // how many counters are, at most
	missed, missedEarlier blindSpot // so far, and before the division

	maxKeys   int
	hand      int // where the search for a counter to evict goes on
	evictions uint64
	overflows uint64
	debt      float64
}

func (s *shard) find(id uint64) (*counter, bool) {
	e := s.entries.find(id)
	if e == nil {
		return nil, false
	}
	return s.unpack(e), true
}

// open returns the counter for id, or a blank one. It fails if the shard is full and none can go.
func (s *shard) open(id uint64, t *terms, now int64, self uint64) (*counter, bool) {
	if c, ok := s.find(id); ok {
		return c, true
	}
	if t.Strict && s.strict*strictPart >= s.maxKeys || s.entries.len >= s.maxKeys && !s.evict(now, self, t.Consumer) {
		s.overflows++
		return nil, false
	}
	return s.blank(id, t), true
}

func (s *shard) blank(id uint64, t *terms) *counter {
	c := &s.scratch
	c.id, c.terms, c.cells, c.unsentSlots = id, t, c.cells[:0], c.unsentSlots[:0]
	c.at, c.level, c.previous, c.debt = math.MinInt64/2, 0, 0, 0
	c.log = hitLog{hits: c.log.hits[:0]}
	c.marks, c.forced, c.shallowAt, c.overSince = marks{}, false, 0, 0
	if c.crowd != nil || c.parted != nil || c.escrow != nil {
		c.crowd, c.parted, c.escrow = nil, nil, nil
	}
	s.opened = nil
	return c
}

func (s *shard) unpack(e *entry) *counter {
	if e.shape == 0 {
		s.opened = e
		return s.large.items[e.spent]
	}
	shape := s.shapes.get(e.shape)
	c := s.blank(e.id, shape.terms)
	c.cells = append(c.cells, crdt.Cell{Origin: shape.origin, Slot: e.slot, Spent: int64(e.spent), At: e.at})
	c.at, c.level, c.marks = e.at, e.level, e.marks
	if c.terms.kind() == rules.SlidingLog {
		c.log.hits = append(c.log.hits, hit{e.at, e.level})
	}
	if e.unsent > 0 {
		c.unsentSlots = append(c.unsentSlots, e.slot)
	}
	s.opened = e
	return c
}

// small reports whether unpack would give the counter back from an entry.
func (c *counter) small() bool {
	if len(c.cells) != 1 || c.debt != 0 || c.crowd != nil || c.parted != nil || c.escrow != nil {
		return false
	}
	switch cell := &c.cells[0]; {
	case cell.Refunded != 0, cell.Spent > math.MaxUint32, cell.At != c.at:
		return false
	case c.terms.kind() == rules.SlidingLog:
		return len(c.log.all()) == 1 && c.log.all()[0].at == c.at
	case c.terms.kind() == rules.SlidingWindow && c.previous != 0:
		return false
	}
	return !c.forced || c.level <= c.terms.capacity
}

// save stores the counter that is open.
func (s *shard) save(c *counter) {
	if c != &s.scratch {
		if c.flags&unsaved != 0 {
			s.entries.markChanged(c.id)
		}
		return
	}
	if len(c.cells) == 0 && c.escrow == nil && s.opened == nil {
		return
	}
	if s.opened == nil {
		s.opened = s.entries.add(c.id)
		if c.escrow != nil {
			s.strict++
		}
	}
	e, held := s.opened, s.opened.shape
	if c.flags&^e.flags&unsaved != 0 {
		s.entries.markChanged(c.id)
	}
	if !c.small() {
		large := *c
		large.cells, large.unsentSlots = slices.Clone(c.cells), slices.Clone(c.unsentSlots)
		large.view = c.clone()
		e.shape, e.spent = 0, s.large.put(&large)
	} else {
		cell := &c.cells[0]
		e.at, e.level, e.slot, e.spent, e.marks = c.at, c.level, cell.Slot, uint32(cell.Spent), c.marks
		if held != 0 && s.shapes.get(held).terms == c.terms && s.shapes.get(held).origin.ID == cell.Origin.ID {
			return
		}
		e.shape = s.shapes.acquire(shape{c.terms, cell.Origin})
	}
	if held != 0 {
		s.shapes.release(held)
	}
}

func (s *shard) remove(place int) {
	if e := s.entries.at(place); e.shape == 0 {
		s.large.drop(e.spent)
	} else {
		s.shapes.release(e.shape)
	}
	s.entries.remove(place)
}

// peek advances the counter at a place to now, without saving it.
func (s *shard) peek(place int, now int64, self uint64) *counter {
	c := s.unpack(s.entries.at(place))
	c.advance(now, self)
	return c
}
