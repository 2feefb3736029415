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
func (s *Sketch) Add(id uint64, rule string, label []byte, weight int64, refused bool) {
	if !s.mu.TryLock() {
		return
	}
	defer s.mu.Unlock()
	g := &s.current
	i := slices.Index(g.ids[:], id)
	if i < 0 {
		i = slices.Index(g.ranks[:], slices.Min(g.ranks[:]))
		g.ids[i], g.entries[i] = id, entry{rule: rule}
		g.entries[i].labelLen = copy(g.entries[i].label[:], label)
	}
	g.ranks[i] += weight
	g.entries[i].requests += weight
	if refused {
		g.entries[i].refused += weight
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
func (s *Sketch) Top() []Client {
	s.mu.Lock()
	generations := []generation{s.previous, s.current}
	s.mu.Unlock()
	var clients []Client
	for g := range generations {
		for _, e := range &generations[g].entries {
			if e.requests > 0 {
				key := strings.ToValidUTF8(string(e.label[:e.labelLen]), "?")
				clients = append(clients, Client{e.rule, key, e.requests, e.refused})
			}
		}
	}
	return Merge(clients)
}

// Merge adds up the entries of each rule and key, and puts the busiest first.
func Merge(clients []Client) []Client {
	sums := make(map[[2]string]Client)
	for _, c := range clients {
		sum := sums[[2]string{c.Rule, c.Key}]
		sums[[2]string{c.Rule, c.Key}] = Client{c.Rule, c.Key, sum.Requests + c.Requests, sum.Refused + c.Refused}
	}
	merged := slices.AppendSeq([]Client{}, maps.Values(sums))
	slices.SortFunc(merged, func(a, b Client) int {
		return cmp.Or(cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Key, b.Key))
	})
	return merged
}
