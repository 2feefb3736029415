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

// A tally counts in stripes of one cache line each, so that cores seldom write to the same one.
type tally struct {
	stripes [][results]atomic.Uint64 // a power of two of them
	logs    sampler
}

func (t *tally) add(stripe uint32, r result) { t.stripes[stripe&uint32(len(t.stripes)-1)][r].Add(1) }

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
		ts.all[key] = &tally{stripes: make([][results]atomic.Uint64, stripes)}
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

// Tallies lists the counts that are not zero, sorted by rule and plan. A rule counts no request that
// only other rules refused. No label grows with the clients.
func (n *Node) Tallies() []Tally {
	n.tallies.mu.Lock()
	all := maps.Clone(n.tallies.all)
	n.tallies.mu.Unlock()

	var list []Tally
	for key, t := range all {
		for r, name := range resultNames {
			var count uint64
			for i := range t.stripes {
				count += t.stripes[i][r].Load()
			}
			if count > 0 {
				list = append(list, Tally{Rule: key.rule, Plan: key.plan, Outcome: name, Count: count})
			}
		}
	}
	slices.SortStableFunc(list, func(a, b Tally) int { return cmp.Or(cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Plan, b.Plan)) })
	return list
}
