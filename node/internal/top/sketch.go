// Package top finds the busiest clients of the last minute or two, in fixed memory.
//
// It is the Space-Saving algorithm over a sample of the requests. A quiet node samples every
// request; a busy one thins the sample until it costs next to nothing.
package top

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	capacity = 256
	maxLabel = 96

	// A second may bring this many samples before the sample is thinned.
	samplesPerSecond = 512
	generationSpan   = int64(time.Minute)
)

// A Client is a key of a rule and, by estimate, what it has sent lately.
type Client struct {
	Rule     string `json:"rule"`
	Key      string `json:"key"`
	Requests int64  `json:"requests"`
	Refused  int64  `json:"refused"`

	// How much of its allowance was in use after its last sampled request, and when that was, in Unix
	// milliseconds. The share is 0 once the allowance has had time to become whole.
	UsedPercent int   `json:"used_percent"`
	SeenMS      int64 `json:"seen_ms"`
}

// A Request is one that Sample has chosen.
type Request struct {
	ID      uint64 // of the rule and key
	Rule    string
	Label   []byte
	Weight  int64
	Refused bool
	Level   Level
}

// A Level is how much of an allowance was in use at one instant, and when none will be.
type Level struct {
	Percent   int
	At, Until int64
}

// A Sketch is safe for concurrent use. Its zero value is ready.
type Sketch struct {
	thinning atomic.Uint32 // one request in 2^thinning is sampled
	_        [60]byte      // every request reads thinning, so keep writes off its cache line

	mu                sync.Mutex
	samples           int // since the last Tick or thinning
	rotatedAt         int64
	current, previous generation
}

type generation struct {
	ids     [capacity]uint64
	ranks   [capacity]int64 // requests, plus the rank of the entry that this one displaced
	entries [capacity]entry
}

type entry struct {
	rule              string
	requests, refused int64
	level             Level
	labelLen          int
	label             [maxLabel]byte
}

// Sample returns how many requests this one stands for, or 0 if it is not to be added.
func (s *Sketch) Sample() int64 {
	weight := uint64(1) << s.thinning.Load()
	if rand.Uint64()&(weight-1) != 0 {
		return 0
	}
	return int64(weight)
}

// Add counts a sampled request. Rather than wait for another goroutine, it drops the sample.
func (s *Sketch) Add(r Request) {
	if !s.mu.TryLock() {
		return
	}
	defer s.mu.Unlock()
	g := &s.current
	i := slices.Index(g.ids[:], r.ID)
	if i < 0 {
		i = slices.Index(g.ranks[:], slices.Min(g.ranks[:]))
		g.ids[i], g.entries[i] = r.ID, entry{rule: r.Rule}
		g.entries[i].labelLen = copy(g.entries[i].label[:], r.Label)
	}
	g.ranks[i] += r.Weight
	g.entries[i].requests += r.Weight
	g.entries[i].level = r.Level
	if r.Refused {
		g.entries[i].refused += r.Weight
	}
	if s.samples++; s.samples >= samplesPerSecond {
		s.samples = 0
		s.thinning.Add(1)
	}
}

// Tick forgets old requests and thickens a sample that has become thin. Call it once a second.
func (s *Sketch) Tick(now int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if thinning := s.thinning.Load(); thinning > 0 && s.samples < samplesPerSecond/4 {
		s.thinning.Store(thinning - 1)
	}
	s.samples = 0
	if now-s.rotatedAt >= generationSpan {
		s.previous, s.current, s.rotatedAt = s.current, generation{}, now
	}
}

// Top returns the clients that the sketch holds, the busiest first.
func (s *Sketch) Top(now int64) []Client {
	s.mu.Lock()
	generations := []generation{s.previous, s.current}
	s.mu.Unlock()
	var clients []Client
	for g := range generations {
		for _, e := range &generations[g].entries {
			if e.requests == 0 {
				continue
			}
			if now > e.level.Until {
				e.level.Percent = 0
			}
			key := strings.ToValidUTF8(string(e.label[:e.labelLen]), "?")
			clients = append(clients, Client{e.rule, key, e.requests, e.refused, e.level.Percent, time.Duration(e.level.At).Milliseconds()})
		}
	}
	return Merge(clients)
}

// Merge adds up the entries of each rule and key, and puts the busiest first.
func Merge(clients []Client) []Client {
	sums := make(map[[2]string]Client)
	for _, c := range clients {
		id := [2]string{c.Rule, c.Key}
		sum := sums[id]
		c.Requests, c.Refused = c.Requests+sum.Requests, c.Refused+sum.Refused
		if sum.SeenMS > c.SeenMS {
			c.UsedPercent, c.SeenMS = sum.UsedPercent, sum.SeenMS
		}
		sums[id] = c
	}
	merged := slices.AppendSeq([]Client{}, maps.Values(sums))
	slices.SortFunc(merged, func(a, b Client) int {
		return cmp.Or(cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Key, b.Key))
	})
	return merged
}

// Fullest returns the clients that have some of their allowance in use, those with the most first.
func Fullest(clients []Client) []Client {
	clients = slices.DeleteFunc(slices.Clone(clients), func(c Client) bool { return c.UsedPercent == 0 })
	slices.SortStableFunc(clients, func(a, b Client) int { return cmp.Compare(b.UsedPercent, a.UsedPercent) })
	return clients
}
