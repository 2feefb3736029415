// Package limiter is tidegate's engine: it decides from local memory whether a request fits its
// limits, and works out what to tell which peer so that a key has one allowance worldwide.
//
// It does no I/O, starts no goroutine and reads no clock. The caller passes the time, in Unix
// nanoseconds from a clock that does not step, hands messages to [Limiter.Receive], and calls
// [Limiter.Tick] when asked to. The same inputs give the same outputs, byte for byte.
//
// Each counter is a set of [crdt.Cell]s, which is what nodes agree on, and a view of them under one
// algorithm, which is what decides. Spend that turns out to have raced past the limit stays in the
// view as debt. docs/architecture.md has the reasons.
package limiter

import (
	"cmp"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/tidegate/tidegate/crdt"
)

// DefaultMaxKeys is the number of counters that a limiter holds unless told otherwise.
const DefaultMaxKeys = 4_000_000

// Config identifies a limiter in its fleet.
type Config struct {
	Name    string
	Region  string
	Boot    uint64 // random, and new at each start
	MaxKeys int

	// Clustered says that there will be peers, so that strict rules wait for them.
	Clustered bool

	// Wake asks for an early call of Tick. It must not block or call the limiter.
	Wake func()
}

// A Limiter is safe for concurrent use. Decisions lock only the shards that hold their keys.
type Limiter struct {
	name   string
	origin crdt.Origin
	shards [shardCount]shard
	terms  termsCache

	fleet  atomic.Pointer[fleet]
	alarm  alarm
	tenure tenure
	gossip gossip

	exportedRound atomic.Uint64 // of the last testament
}

// fleet is what a decision needs to know of the other nodes.
type fleet struct {
	peers int

	// inflation is members divided by reachable members: 1, unless there is a partition.
	inflation float64
	healing   bool // members are back, and inflation stays until their spend is known
}

// New returns a limiter that knows no counts and no peers.
func New(cfg Config, now int64) *Limiter {
	l := &Limiter{
		name:   cfg.Name,
		origin: crdt.Origin{ID: originID(cfg.Name, cfg.Boot), Region: cfg.Region},
		terms:  termsCache{region: cfg.Region},
	}
	l.alarm.wake = cfg.Wake
	l.fleet.Store(&fleet{inflation: 1})
	perShard := (cmp.Or(cfg.MaxKeys, DefaultMaxKeys) + shardCount - 1) / shardCount
	for i := range l.shards {
		l.shards[i].maxKeys = perShard
	}
	l.gossip.init(l, now, !cfg.Clustered)
	return l
}

// originID begins with a hash of the name, by which a node knows the cells of its earlier boots.
func originID(name string, boot uint64) uint64 {
	return xxh3.HashString(name)&^bootMask | mix(boot)&bootMask
}

const bootMask = 1<<40 - 1

func sameNode(a, b uint64) bool { return a&^bootMask == b&^bootMask }

// mix spreads the bits of x, one to one.
func mix(x uint64) uint64 {
	x = (x ^ x>>32) * 0x9e3779b97f4a7c15
	x = (x ^ x>>29) * 0xbf58476d1ce4e5b9
	return x ^ x>>32
}

// Stats are a limiter's totals since it started, except for Keys and Debt, which are as of now.
type Stats struct {
	Keys      int
	Debt      float64 // requests admitted in races and not yet repaid, as of the last sweep
	Evictions uint64  // counters dropped to make room
	Overflows uint64  // times that a new key found no room

	BytesSent, BytesReceived     uint64
	PacketsSent, PacketsReceived uint64
	Resends                      uint64 // packets sent again for a peer that missed them
	Pulls                        uint64 // pages of state fetched from peers
}

// Stats returns the current figures.
func (l *Limiter) Stats() Stats {
	l.gossip.mu.Lock()
	stats := l.gossip.stats
	l.gossip.mu.Unlock()
	for i := range l.shards {
		s := &l.shards[i]
		s.mu.Lock()
		stats.Keys += s.entries.len
		stats.Debt += s.debt
		stats.Evictions += s.evictions
		stats.Overflows += s.overflows
		s.mu.Unlock()
	}
	return stats
}
