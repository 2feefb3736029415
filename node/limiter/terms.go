package limiter

import (
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/region"
	"github.com/tidegate/tidegate/rules"
)

const (
	second = int64(time.Second)

	// horizon is the longest that news of a spend takes in a healthy fleet. What arrives later did
	// not race with anything, so it makes no debt.
	horizon = 2 * second

	// durableSpan is the shortest period whose counts are worth keeping on disk.
	durableSpan = int64(time.Minute)

	// forever stands for any span too long to matter.
	forever = 1 << 60

	// banning is the algorithm of the counter that says how long a key stays banned.
	banning = rules.Concurrency + 1
)

// terms are [crdt.Terms] as they apply in this node's region. Amounts are in this region's requests.
type terms struct {
	crdt.Terms
	encoded string
	regions []string // of Tiers
	algorithm

	limit    float64
	rate     float64 // per nanosecond
	capacity float64 // how much passes without waiting
	ceiling  float64 // how much passes at all
	maxDelay int64
	epsilon  float64 // absorbs rounding in comparisons

	// span is how long a spend can count, debt apart.
	span    int64
	durable bool // its counts are worth keeping on disk
}

func newTerms(wire crdt.Terms, encoded, here string) *terms {
	t := &terms{Terms: wire, encoded: encoded}
	for _, tier := range wire.Tiers {
		t.regions = append(t.regions, tier.Region)
	}
	tier := t.tier(here)
	t.limit, t.maxDelay = float64(tier.Limit), tier.MaxDelay
	t.rate = t.limit / float64(t.Period)
	t.capacity, t.span = t.limit, t.Period
	t.ceiling = t.limit * (1 + math.Ceil(float64(t.maxDelay)/float64(t.Period)))
	queue := t.rate * float64(t.maxDelay)

	switch t.kind() {
	case rules.TokenBucket:
		t.algorithm = bucket{}
		t.capacity = float64(tier.Burst)
		t.ceiling = t.capacity + queue
		t.span = t.timeFor(t.ceiling)
	case rules.LeakyBucket:
		t.algorithm = bucket{}
		t.capacity = float64(tier.Burst) + 1
		if t.maxDelay > 0 {
			t.capacity = min(t.capacity, queue+1)
		}
		t.ceiling = t.capacity
		t.span = t.timeFor(t.ceiling)
	case rules.FixedWindow:
		t.algorithm = window{}
	case rules.SlidingWindow:
		t.algorithm = window{sliding: true}
		t.span = 2 * t.Period
	case rules.SlidingLog:
		t.algorithm = slidingLog{}
	case rules.Concurrency:
		t.algorithm = gauge{}
	case banning:
		t.algorithm = ban{}
	}
	t.epsilon = 1e-9 + t.ceiling*1e-14
	t.durable = t.kind() != rules.Concurrency && max(t.Period, t.timeFor(t.capacity)) >= durableSpan
	return t
}

func (t *terms) kind() rules.Algorithm { return rules.Algorithm(t.Algorithm) }

func (t *terms) scope() rules.Scope { return rules.Scope(t.Scope) }

func (t *terms) perSecond() float64 { return t.rate * float64(second) }

func (t *terms) isBucket() bool {
	return t.kind() == rules.TokenBucket || t.kind() == rules.LeakyBucket
}

func (t *terms) isWindow() bool {
	return t.kind() == rules.FixedWindow || t.kind() == rules.SlidingWindow
}

func (t *terms) slides() bool { return t.kind() == rules.SlidingWindow || t.kind() == rules.SlidingLog }

func (t *terms) tier(in string) crdt.Tier {
	if len(t.Tiers) > 1 {
		if closest, ok := region.Closest(t.regions[1:], in); ok {
			for _, tier := range t.Tiers {
				if tier.Region == closest {
					return tier
				}
			}
		}
	}
	return t.Tiers[0]
}

// weight is how many of this region's requests one request in another region is worth.
func (t *terms) weight(in string) float64 {
	if len(t.Tiers) == 1 {
		return 1
	}
	return t.limit / float64(t.tier(in).Limit)
}

// timeFor is how long the limit takes to allow an amount.
func (t *terms) timeFor(amount float64) int64 {
	if amount <= t.epsilon {
		return 0
	}
	return int64(min(math.Ceil((amount-t.epsilon)/t.rate), forever))
}

// windowStart is the beginning of the window that holds an instant.
func (t *terms) windowStart(at int64) int64 {
	offset := (at - t.Phase) % t.Period
	if offset < 0 {
		offset += t.Period
	}
	return at - offset
}

// reaches reports whether counts under these terms, held in one region, may be sent to another.
func (t *terms) reaches(from, to string) bool {
	return t.scope() != rules.ScopeNode && audienceOf(t).includes(from, to)
}

// A termsCache makes equal terms one pointer, so that comparing them is cheap.
type termsCache struct {
	region string

	mu    sync.Mutex
	known map[string]*terms
}

// maxCachedTerms bounds the cache, which starts afresh when it is full.
const maxCachedTerms = 1 << 16

func (tc *termsCache) get(encoded string) (*terms, error) {
	tc.mu.Lock()
	defer tc.mu.Unlock()
	if t, ok := tc.known[encoded]; ok {
		return t, nil
	}
	wire, err := crdt.DecodeTerms(encoded)
	if err != nil {
		return nil, fmt.Errorf("unreadable terms: %w", err)
	}
	if rules.Algorithm(wire.Algorithm) > banning || rules.Scope(wire.Scope) > rules.ScopeNode {
		return nil, fmt.Errorf("algorithm %d, scope %d: %w", wire.Algorithm, wire.Scope, crdt.ErrNewer)
	}
	return tc.add(wire, encoded), nil
}

func (tc *termsCache) of(wire crdt.Terms) *terms {
	encoded := wire.Encode()
	tc.mu.Lock()
	defer tc.mu.Unlock()
	if t, ok := tc.known[encoded]; ok {
		return t
	}
	return tc.add(wire, encoded)
}

func (tc *termsCache) add(wire crdt.Terms, encoded string) *terms {
	if tc.known == nil || len(tc.known) == maxCachedTerms {
		tc.known = map[string]*terms{}
	}
	t := newTerms(wire, encoded, tc.region)
	tc.known[encoded] = t
	return t
}
