package node

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

const (
	// RecentSeconds is how long a node remembers its traffic second by second.
	RecentSeconds = 300

	// A second keeps so many rules, the busiest. That bounds the memory, and the size of a reply.
	rulesPerSecond = 64
)

// A Second is what a node's rules made of the requests of one second.
type Second struct {
	End   int64         `json:"end"` // in Unix seconds
	Rules []RuleTraffic `json:"rules"`
}

// RuleTraffic is a rule's tallies, with all its plans together and the outcomes in three groups.
type RuleTraffic struct {
	Rule     string `json:"rule"`               // "" for blocks
	Admitted uint64 `json:"admitted,omitempty"` // at once or after a delay
	Refused  uint64 `json:"refused,omitempty"`  // for any reason
	Shadowed uint64 `json:"shadowed,omitempty"`
}

func (t RuleTraffic) total() uint64 { return t.Admitted + t.Refused + t.Shadowed }

func (t *RuleTraffic) add(outcome string, count uint64) {
	switch outcome {
	case resultNames[admitted], resultNames[delayed]:
		t.Admitted += count
	case resultNames[shadowed]:
		t.Shadowed += count
	default:
		t.Refused += count
	}
}

// recent is the last minutes of the tallies. Each node keeps its own, so that a chart is whole when
// it opens, and fills in after a partition.
type recent struct {
	mu      sync.Mutex
	counts  map[Tally]uint64 // at the end of the last second, by a Tally without its Count
	seconds []Second         // those with traffic, oldest first
}

// keepRecent ends each second on the clock's, so that the seconds of all nodes add up.
func (n *Node) keepRecent() {
	for sleep(n.life, time.Until(time.Now().Truncate(time.Second).Add(time.Second))) == nil {
		n.recent.endSecond(n.Now().Round(time.Second).Unix(), n.Tallies())
	}
}

// endSecond takes tallies that are sorted by rule.
func (r *recent) endSecond(end int64, tallies []Tally) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := len(r.seconds) - 1; last >= 0 && end <= r.seconds[last].End {
		return // the next second takes these
	}
	var traffic []RuleTraffic
	counts := make(map[Tally]uint64, len(tallies))
	for _, t := range tallies {
		key := Tally{Rule: t.Rule, Plan: t.Plan, Outcome: t.Outcome}
		counts[key] = t.Count
		if t.Count <= r.counts[key] { // it falls only if the rule was removed and put back
			continue
		}
		if len(traffic) == 0 || traffic[len(traffic)-1].Rule != t.Rule {
			traffic = append(traffic, RuleTraffic{Rule: t.Rule})
		}
		traffic[len(traffic)-1].add(t.Outcome, t.Count-r.counts[key])
	}
	r.counts = counts
	r.seconds = slices.DeleteFunc(r.seconds, func(s Second) bool { return s.End <= end-RecentSeconds })
	if len(traffic) > 0 {
		slices.SortStableFunc(traffic, func(a, b RuleTraffic) int { return cmp.Compare(b.total(), a.total()) })
		r.seconds = append(r.seconds, Second{end, slices.Clone(first(traffic, rulesPerSecond))})
	}
}

func (r *recent) since(start int64) []Second {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.seconds), func(s Second) bool { return s.End <= start })
}
