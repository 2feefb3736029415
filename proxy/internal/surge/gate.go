// Package surge bounds the requests in flight to an upstream, queues the rest
// by plan, and can find the right bound by itself.
package surge

import (
	"container/list"
	"context"
	"slices"
	"sync"
	"time"
)

// Config describes a Gate.
type Config struct {
	Limit     int // 0 finds it from latency and errors
	QueueSize int
	MaxWait   time.Duration
	Priority  []string // plans, best first; all others come after them
}

// Gate lets a limited number of requests through at a time.
type Gate struct {
	config Config

	mu       sync.Mutex
	limit    int
	inFlight int
	queues   []list.List // of *waiter, one for each rank
	queued   int
	shed     uint64
	adaptive *adaptive // nil for a fixed limit
}

// Ticket is a place among those in flight.
type Ticket struct {
	entered  time.Time
	inFlight int
}

type waiter struct {
	rank    int
	place   *list.Element // nil once it is decided
	ticket  Ticket        // zero if it was shed
	decided chan struct{}
}

// NewGate returns an empty gate.
func NewGate(config Config) *Gate {
	g := &Gate{config: config, limit: config.Limit, queues: make([]list.List, len(config.Priority)+1)}
	if config.Limit == 0 {
		g.adaptive = newAdaptive(time.Now())
		g.limit = g.adaptive.allowed()
	}
	return g
}

// Enter waits for a place, and is false if the request is shed. watch is called
// only if there is a wait, for a context that ends it early.
func (g *Gate) Enter(plan string, watch func() (context.Context, context.CancelFunc)) (Ticket, bool) {
	ticket, w := g.enterOrQueue(plan)
	if w == nil {
		return ticket, ticket.inFlight > 0
	}
	ctx, cancel := watch()
	defer cancel()
	timer := time.NewTimer(g.config.MaxWait)
	defer timer.Stop()
	select {
	case <-w.decided:
	case <-timer.C:
		g.giveUp(w)
	case <-ctx.Done():
		g.giveUp(w)
	}
	return w.ticket, w.ticket.inFlight > 0
}

func (g *Gate) enterOrQueue(plan string) (Ticket, *waiter) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.inFlight < g.limit {
		return g.issue(), nil
	}
	if g.adaptive != nil {
		g.adaptive.window.saturate(time.Now())
	}
	rank := slices.Index(g.config.Priority, plan)
	if rank < 0 {
		rank = len(g.config.Priority)
	}
	if g.queued >= g.config.QueueSize && !g.shedBelow(rank) {
		g.shed++
		return Ticket{}, nil
	}
	w := &waiter{rank: rank, decided: make(chan struct{})}
	w.place = g.queues[rank].PushBack(w)
	g.queued++
	return Ticket{}, w
}

func (g *Gate) issue() Ticket {
	g.inFlight++
	if g.adaptive == nil {
		return Ticket{inFlight: g.inFlight}
	}
	return Ticket{inFlight: g.inFlight, entered: time.Now()}
}

// shedBelow makes room by shedding the newest waiter of the lowest plan under rank.
func (g *Gate) shedBelow(rank int) bool {
	for lower := len(g.queues) - 1; lower > rank; lower-- {
		if last := g.queues[lower].Back(); last != nil {
			g.shed++
			g.decide(last.Value.(*waiter), Ticket{})
			return true
		}
	}
	return false
}

func (g *Gate) decide(w *waiter, ticket Ticket) {
	g.queues[w.rank].Remove(w.place)
	g.queued--
	w.place, w.ticket = nil, ticket
	close(w.decided)
}

func (g *Gate) giveUp(w *waiter) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if w.place != nil {
		g.shed++
		g.decide(w, Ticket{})
	}
}

// Answered reports that the upstream began its answer just now, or failed.
func (g *Gate) Answered(ticket Ticket, failed bool) {
	if g.adaptive == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.adaptive.observe(time.Now(), ticket, failed)
	g.limit = g.adaptive.allowed()
	g.admitWaiters()
}

// Leave gives up a place that Enter granted.
func (g *Gate) Leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inFlight--
	g.admitWaiters()
}

func (g *Gate) admitWaiters() {
	for rank := 0; g.queued > 0 && g.inFlight < g.limit; {
		if first := g.queues[rank].Front(); first != nil {
			g.decide(first.Value.(*waiter), g.issue())
		} else {
			rank++
		}
	}
	if g.queued > 0 && g.adaptive != nil {
		g.adaptive.window.saturate(time.Now())
	}
}

// Stats describe a gate.
type Stats struct {
	Limit, InFlight, Queued int
	Shed                    uint64
}

// Stats returns the present values.
func (g *Gate) Stats() Stats {
	g.mu.Lock()
	defer g.mu.Unlock()
	return Stats{Limit: g.limit, InFlight: g.inFlight, Queued: g.queued, Shed: g.shed}
}
