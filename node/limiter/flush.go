package limiter

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/rules"
)

// How long news of a spend may wait for company. Lazy news waits for its shard's turn in the round.
const (
	urgentDelay = int64(time.Millisecond)
	promptDelay = int64(10 * time.Millisecond)
)

// An alarm lets decisions ask for an early flush without a lock.
type alarm struct {
	due    atomic.Int64 // 0 while nothing is asked for
	shards [len(shardSet{})]atomic.Uint64
	wake   func()
}

func (a *alarm) set(shard int, due int64) {
	if word, bit := &a.shards[shard/64], uint64(1)<<(shard%64); word.Load()&bit == 0 {
		word.Or(bit)
	}
	for {
		current := a.due.Load()
		if current != 0 && current <= due {
			return
		}
		if a.due.CompareAndSwap(current, due) {
			if a.wake != nil {
				a.wake()
			}
			return
		}
	}
}

// ring returns the shards that asked for a flush, and clears the alarm.
func (a *alarm) ring() (set shardSet) {
	a.due.Store(0)
	for i := range set {
		set[i] = a.shards[i].Swap(0)
	}
	return set
}

// publish saves a counter that has changed here, and sees that the peers hear in time.
func (l *Limiter) publish(s *shard, c *counter, now, cost int64, f *fleet) {
	if f.peers == 0 && !c.asks() || c.terms.scope() == rules.ScopeNode {
		c.markSent() // a peer that comes later pulls it
	} else if delay, pressing := c.urgency(float64(max(cost, 1)), f); pressing {
		if c.flags&queuedPromptly == 0 {
			c.flags |= queuedPromptly
			s.prompt = append(s.prompt, c.id)
		}
		l.alarm.set(shardIndex(c.id), now+delay)
	} else {
		s.queueLazily(c)
	}
	s.save(c)
}

func (s *shard) queueLazily(c *counter) {
	if c.flags&(queuedLazily|queuedPromptly) == 0 {
		c.flags |= queuedLazily
		if s.lazy = append(s.lazy, c.id); len(s.lazy) == 1 {
			s.hasLazy.Store(true)
		}
	}
}

// urgency says how soon the unsent spend matters, supposing that every node has as much.
func (c *counter) urgency(cost float64, f *fleet) (delay int64, pressing bool) {
	if c.asks() {
		return 0, true
	}
	if c.unsent == 0 {
		return 0, false
	}
	t := c.terms
	room := t.capacity - c.used()
	fleetwide := 2 * float64(c.unsent) * cost * float64(f.peers+1)
	if c.unsent > 1 && fleetwide >= max(room, t.capacity/4) && c.crowd == nil && !t.Strict {
		return urgentDelay, true
	}
	return promptDelay, fleetwide >= room || room <= t.capacity/4 || c.unsent == math.MaxUint8 ||
		c.crowd != nil || t.kind() == rules.Concurrency
}

func (c *counter) markSent() {
	c.unsent, c.unsentSlots, c.forced = 0, c.unsentSlots[:0], false
}

// flush sends what the counters in one of a shard's queues have to say, and returns how many they were.
func (g *gossip) flush(now int64, s *shard, queued flags, out Sender) int {
	f := g.l.fleet.Load()
	s.mu.Lock()
	queue := &s.prompt
	if queued == queuedLazily {
		queue = &s.lazy
		s.hasLazy.Store(false)
	}
	g.ids, *queue = append(g.ids[:0], *queue...), (*queue)[:0]
	for _, id := range g.ids {
		if c, ok := s.find(id); ok && c.flags&queued != 0 {
			c.flags &^= queued
			g.flushCounter(now, s, c, queued, f)
		}
	}
	s.mu.Unlock()
	g.sendPackets(now, out)
	g.sendAsks(now, out)
	return len(g.ids)
}

func (g *gossip) flushCounter(now int64, s *shard, c *counter, queued flags, f *fleet) {
	self, r := g.l.origin.ID, crdt.Record{Forced: c.forced}
	requeue := false
	if c.crowd != nil {
		var demand float64
		if demand, requeue = c.crowd.announce(now, c.terms, c.inflation(f)); !requeue {
			c.crowd = nil
		}
		r.Demand = crdt.Amount(demand)
	}
	if c.escrow != nil {
		g.takeAsk(now, c)
	}
	g.cells = g.cells[:0]
	for _, slot := range c.unsentSlots {
		if cell := c.cells.Find(self, slot); cell != nil {
			g.cells = append(g.cells, *cell)
		}
	}
	c.markSent()
	if c.terms.kind() == rules.Concurrency && len(g.cells) > 0 && g.cells[len(g.cells)-1].Net() > 0 {
		held := &g.cells[len(g.cells)-1]
		held.At, requeue = now, true // renews the lease
		c.unsent, c.unsentSlots = 1, append(c.unsentSlots, held.Slot)
	}
	if requeue {
		s.queueLazily(c)
	}
	s.save(c)

	if len(g.cells) > 0 || r.Demand > 0 {
		c.advance(now, self)
		record := c.record(g.cells)
		record.Forced, record.Demand = r.Forced, r.Demand
		stream := g.stream(audienceOf(c.terms))
		stream.add(g, now, record)
		if queued == queuedPromptly && len(g.cells) > 0 && c.terms.worthRepeating() {
			stream.repeatOpen(now, g.lossRate.repeats())
		}
	}
}
