package node

import (
	"cmp"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// A Tally is how often a rule has come to one outcome for one plan since the node started.
type Tally struct {
	Rule    string `json:"rule"` // "" for blocks
	Plan    string `json:"plan"`
	Outcome string `json:"outcome"` // admitted, delayed, refused, banned, shadowed, unavailable, unauthorized or blocked
	Count   uint64 `json:"count"`
}

// A result is what one rule made of one request.
type result uint8

const (
	admitted result = iota
	delayed
	refused
	banned
	shadowed // it would have been turned away
	unavailable
	unauthorized
	blocked
	results
)

var resultNames = [results]string{"admitted", "delayed", "refused", "banned", "shadowed", "unavailable", "unauthorized", "blocked"}

// A Fullness counts a rule's admitted requests by how much of its allowance their key had then used:
// up to one tenth, up to two, and so on.
type Fullness [tenths]uint64

const tenths = 10

// A tally counts in stripes of whole cache lines, so that cores seldom write to the same one.
type tally struct {
	stripes []stripe // a power of two of them
	logs    sampler
}

type stripe struct {
	results  [results]atomic.Uint64
	fullness [tenths]atomic.Uint64 // in place of results[admitted], so that a request costs one addition
	_        [48]byte
}

func (t *tally) stripe(i uint32) *stripe { return &t.stripes[i&uint32(len(t.stripes)-1)] }

func (t *tally) add(stripe uint32, r result) { t.stripe(stripe).results[r].Add(1) }

// admit counts a request that left remaining of an allowance that is not empty.
func (t *tally) admit(stripe uint32, remaining, allowance int64) {
	tenthsLeft := int(float64(remaining) * tenths / float64(allowance))
	t.stripe(stripe).fullness[min(max(tenths-1-tenthsLeft, 0), tenths-1)].Add(1)
}

func (t *tally) sum() (counts [results]uint64, fullness Fullness) {
	for i := range t.stripes {
		for r := range counts {
			counts[r] += t.stripes[i].results[r].Load()
		}
		for tenth := range fullness {
			count := t.stripes[i].fullness[tenth].Load()
			fullness[tenth] += count
			counts[admitted] += count
		}
	}
	return counts, fullness
}

type tallyKey struct{ rule, plan string }

// tallies outlive changes to the rules, so that a rule's counts only ever rise.
type tallies struct {
	stripe atomic.Uint32
	blocks *tally

	mu  sync.Mutex
	all map[tallyKey]*tally
}

func (ts *tallies) init() {
	ts.all = map[tallyKey]*tally{}
	ts.blocks = ts.of("", "")
}

func (ts *tallies) nextStripe() uint32 { return ts.stripe.Add(1) | 1<<31 }

func (ts *tallies) of(rule, plan string) *tally {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	key := tallyKey{rule, plan}
	if ts.all[key] == nil {
		const most = 32
		stripes := 2
		for stripes < min(2*runtime.GOMAXPROCS(0), most) {
			stripes *= 2
		}
		ts.all[key] = &tally{stripes: make([]stripe, stripes)}
	}
	return ts.all[key]
}

// keep forgets the rules that the book does not have.
func (ts *tallies) keep(book *rulebook) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	maps.DeleteFunc(ts.all, func(key tallyKey, _ *tally) bool {
		return book.byName[key.rule] == nil && !slices.Contains([]string{"", book.preflight.Name, book.adHoc.Name}, key.rule)
	})
}

func (ts *tallies) snapshot() map[tallyKey]*tally {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return maps.Clone(ts.all)
}

// Fullness returns that of each rule that has admitted a request under a limit.
func (n *Node) Fullness() map[string]Fullness {
	byRule := map[string]Fullness{}
	for key, t := range n.tallies.snapshot() {
		if _, fullness := t.sum(); fullness != (Fullness{}) {
			for tenth, count := range byRule[key.rule] {
				fullness[tenth] += count
			}
			byRule[key.rule] = fullness
		}
	}
	return byRule
}

// Tallies lists the counts that are not zero, sorted by rule and plan. A rule counts no request that
// only other rules refused. No label grows with the clients.
func (n *Node) Tallies() []Tally {
	var list []Tally
	for key, t := range n.tallies.snapshot() {
		counts, _ := t.sum()
		for r, count := range counts {
			if count > 0 {
				list = append(list, Tally{Rule: key.rule, Plan: key.plan, Outcome: resultNames[r], Count: count})
			}
		}
	}
	slices.SortStableFunc(list, func(a, b Tally) int { return cmp.Or(cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Plan, b.Plan)) })
	return list
}
