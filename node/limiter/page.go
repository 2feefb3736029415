package limiter

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/tidegate/tidegate/crdt"
)

const (
	// The work for one page is bounded, and so is its time: in entries looked at, of which reading a
	// counter is worth many. A pull's page takes a round trip, and so is larger.
	readingWork = 16
	exportWork  = 1 << 13
	pullWork    = 1 << 21

	// maxRecordCells keeps the largest counter within a message.
	maxRecordCells = 4096
)

// A cursor is a shard, and how many of its places remain to be read; 0 is both the start and the
// end. Places are read from the last, which is the one that moves when a counter is removed, so
// that none is missed.
type cursor uint64

func cursorAt(shard, left int) cursor { return cursor(shard)<<32 | cursor(left) }

func (c cursor) place() (shard, left int) {
	if c == 0 {
		return 0, math.MaxInt32
	}
	return int(c >> 32), int(c & math.MaxInt32)
}

// A selection is the counters that go into pages.
type selection struct {
	work    int
	unsaved bool // only those that are, and taken must make them saved
	counter func(*counter) bool
	taken   func(*shard, *counter) // nil to do nothing
}

// page begins a message and fills it with whole counters from a cursor on. It returns the next cursor.
func (l *Limiter) page(e *crdt.Encoder, h crdt.Header, from cursor, which selection) cursor {
	e.Begin(h)
	for i, left := from.place(); i < shardCount; i, left = i+1, math.MaxInt32 {
		s := &l.shards[i]
		s.mu.Lock()
		left = l.addShard(e, h.Sent, s, min(left, s.entries.len), &which)
		s.mu.Unlock()
		if left > 0 {
			return cursorAt(i, left)
		}
	}
	return 0
}

// addShard adds the wanted counters among a shard's first places. It returns how many places it left unread.
func (l *Limiter) addShard(e *crdt.Encoder, now int64, s *shard, left int, which *selection) int {
	for left > 0 {
		chunk := (left - 1) / chunkLen
		first := chunk * chunkLen
		if which.unsaved && !s.entries.changed[chunk] {
			left = first
			continue
		}
		whole := left == min(first+chunkLen, s.entries.len) // or else the rest may have changed since the last page
		for ; left > first; left-- {
			if which.work <= 0 {
				return left
			}
			entry := s.entries.at(left - 1)
			if which.work--; which.unsaved && entry.shape != 0 && entry.flags&unsaved == 0 {
				continue
			}
			if which.work -= readingWork; !l.addWhole(e, now, s, s.unpack(entry), *which) {
				return left
			}
		}
		if which.unsaved && whole {
			s.entries.changed[chunk] = false
		}
	}
	return 0
}

// addWhole adds a counter if it is wanted. It reports false if the page has no room for it.
func (l *Limiter) addWhole(e *crdt.Encoder, now int64, s *shard, c *counter, which selection) bool {
	if !which.counter(c) {
		return true
	}
	if !e.Fits(c.record(c.cells), crdt.MaxMessageSize-packetSize) {
		return false
	}
	if which.taken != nil {
		which.taken(s, c)
	}
	c.advance(now, l.origin.ID)
	// In the order of time, so that a refund follows its spend.
	slices.SortStableFunc(c.cells, func(a, b crdt.Cell) int { return cmp.Compare(a.At, b.At) })
	e.Add(c.record(c.cells[max(len(c.cells)-maxRecordCells, 0):]))
	return true
}

// encoders lets a long export of all run beside those of what has changed.
var encoders = sync.Pool{New: func() any { return new(crdt.Encoder) }}

// Export gives the counters of long periods in pages, for [Limiter.Import] after a restart: all of
// them, or only those that have changed since the last such export. A page takes well under a
// millisecond to make, and is valid during the call.
func (l *Limiter) Export(now int64, onlyChanged bool, page func([]byte) error) error {
	will := l.gossip.testament()
	which := selection{work: exportWork, counter: func(c *counter) bool {
		return c.flags&unsaved != 0 || !onlyChanged && c.terms.durable || will.final && c.terms.Strict
	}}
	if onlyChanged {
		which.unsaved = !will.final
		which.taken = func(s *shard, c *counter) {
			c.flags &^= unsaved
			s.save(c)
		}
	}
	e := encoders.Get().(*crdt.Encoder)
	defer encoders.Put(e)
	h := crdt.Header{Kind: crdt.Page, From: l.name, Origin: l.origin, Sent: now}
	for at := cursor(0); ; {
		at = l.page(e, h, at, which)
		if e.Records() > 0 {
			if err := page(e.Bytes()); err != nil {
				return err
			}
		}
		if at == 0 {
			return l.exportTestament(e, h, will, onlyChanged, page)
		}
	}
}

// Import merges a page from [Limiter.Export]. Pages may come more than once.
func (l *Limiter) Import(now int64, page []byte) error {
	g := &l.gossip
	g.mu.Lock()
	defer g.mu.Unlock()
	m, err := g.decoder.Decode(page)
	if err != nil {
		return fmt.Errorf("stored counts: %w", err)
	}
	if m.Kind == crdt.Muster {
		g.inherit(now, m.Escrow)
	}
	return l.merge(now, m.Records, source{origin: m.Origin, sent: m.Sent, whole: true})
}
