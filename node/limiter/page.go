package limiter

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tidegate/tidegate/crdt"
)

const (
	// maxScanned bounds the counters that are looked at for one page, and so the time it takes.
	maxScanned = 1 << 17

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
	shard   func(*shard) bool // whether any in it may be wanted; nil for all
	counter func(*counter) bool
	taken   func(*shard, *counter) // nil to do nothing
}

// page begins a message and fills it with whole counters from a cursor on. It returns the next cursor.
func (l *Limiter) page(e *crdt.Encoder, h crdt.Header, from cursor, which selection) cursor {
	e.Begin(h)
	scanned := 0
	for i, left := from.place(); i < shardCount; i, left = i+1, math.MaxInt32 {
		if scanned >= maxScanned {
			return cursorAt(i, left)
		}
		s := &l.shards[i]
		s.mu.Lock()
		if left == math.MaxInt32 && which.shard != nil && !which.shard(s) {
			left = 0
		}
		left = min(left, s.entries.len)
		scanned += left
		for left > 0 && l.addWhole(e, h.Sent, s, s.unpack(s.entries.at(left-1)), which) {
			left--
		}
		s.mu.Unlock()
		if left > 0 {
			return cursorAt(i, left)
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

// Export gives the counters of long periods in pages, for [Limiter.Import] after a restart: all of
// them, or only those that have changed since the last export. A page is valid during the call.
func (l *Limiter) Export(now int64, onlyChanged bool, page func([]byte) error) error {
	will := l.gossip.testament()
	which := selection{
		shard: func(s *shard) bool {
			changed := s.unsaved
			s.unsaved = false
			return changed || !onlyChanged || will.final
		},
		counter: func(c *counter) bool {
			return c.flags&unsaved != 0 || !onlyChanged && c.terms.durable() || will.final && c.terms.Strict
		},
		taken: func(s *shard, c *counter) {
			c.flags &^= unsaved
			s.save(c)
		},
	}
	l.exporter.Lock()
	defer l.exporter.Unlock()
	e := &l.exporter.Encoder
	h := crdt.Header{Kind: crdt.Page, From: l.name, Origin: l.origin, Sent: now}
	for at := cursor(0); ; {
		at = l.page(e, h, at, which)
		if e.Records() > 0 {
			if err := page(e.Bytes()); err != nil {
				return err
			}
		}
		if at == 0 {
			return l.exportTestament(h, will, onlyChanged, page)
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
