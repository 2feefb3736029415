package figure

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tidegate/tidegate/rules"
)

// A spend is a cost at an instant.
type spend struct{ at, cost int64 }

// A peak finds the most that is spent within any span of one length.
type peak struct {
	recent    []spend
	sum, most int64
}

func (p *peak) add(s spend, length time.Duration) {
	for len(p.recent) > 0 && p.recent[0].at <= s.at-int64(length) {
		p.sum -= p.recent[0].cost
		p.recent = p.recent[1:]
	}
	p.recent = append(p.recent, s)
	p.sum += s.cost
	p.most = max(p.most, p.sum)
}

func mostWithin(spends []spend, length time.Duration) int64 {
	var p peak
	for _, s := range spends {
		p.add(s, length)
	}
	return p.most
}

// A passage is an admitted request, at the true time at which it went on to the upstream.
type passage struct {
	spend
	skew time.Duration
}

// A history is what happened to one key.
type history struct {
	passed         []passage
	offered, ideal peak // within one flight
	lead, mostLead int64
}

func (h *history) add(d *Decision, flight time.Duration) {
	h.offered.add(spend{d.At, d.Cost}, flight)
	if d.Ideal {
		h.ideal.add(spend{d.At, d.Cost}, flight)
		h.lead -= d.Cost
	}
	if d.Admitted {
		h.passed = append(h.passed, passage{spend{d.At + int64(d.Waited+d.Delay), d.Cost}, d.Skew})
		h.lead += d.Cost
	}
	h.mostLead = max(h.mostLead, h.lead)
}

// spends returns what passed, in the order of the instants that date gives it.
func (h *history) spends(date func(passage) int64) []spend {
	spends := make([]spend, len(h.passed))
	for i, p := range h.passed {
		spends[i] = spend{date(p), p.cost}
	}
	slices.SortStableFunc(spends, func(a, b spend) int { return cmp.Compare(a.at, b.at) })
	return spends
}

func trueTime(p passage) int64 { return p.at }

// over returns the most by which the key passed burst + rate x time, in any stretch of time.
func (h *history) over(t *Terms) float64 {
	var over float64
	switch t.Policy.Algorithm {
	case rules.FixedWindow, rules.SlidingWindow:
		over = float64(overWindows(h.spends(func(p passage) int64 { return p.at + int64(p.skew) }), t.Policy))
	case rules.SlidingLog:
		spends := h.spends(trueTime)
		over = max(overBucket(spends, t), float64(mostWithin(spends, t.Policy.Limit.Period)-t.Burst()))
	default:
		over = overBucket(h.spends(trueTime), t)
	}
	// A thousandth of a request hides rounding and nothing else.
	return math.Round(over*1000) / 1000
}

// overBucket pours the spends into a bucket that drains at the limit's rate, and returns how far
// its highest level is above the burst.
func overBucket(spends []spend, t *Terms) float64 {
	var level, highest float64
	var last int64
	rate := t.Rate()
	for _, s := range spends {
		level = max(level-float64(rate*time.Duration(s.at-last).Seconds()), 0) + float64(s.cost)
		highest, last = max(highest, level), s.at
	}
	return max(highest-float64(t.Burst()), 0)
}

// overWindows returns the most by which any run of whole windows is above the limit for each.
func overWindows(spends []spend, policy rules.Policy) int64 {
	var over, most, end int64
	for _, s := range spends {
		for s.at >= end {
			next := s.at
			if over > 0 {
				next = end // Each window in between, even an empty one, repays some.
			}
			_, end = policy.Window(next, 0)
			over = max(over, 0) - policy.Limit.Count
		}
		over += s.cost
		most = max(most, over)
	}
	return most
}

// race returns how much one race can let through: what the key was offered in one flight, but no
// more than the other nodes would admit in that time if each were alone.
func (h *history) race(t *Terms) float64 {
	alone := float64(t.Burst()) + float64(t.Rate()*t.Flight.Seconds())
	return min(float64(h.offered.most), float64(t.Nodes-1)*alone)
}

// worstSecond returns the most that passed in any second. Fixed windows are judged by the seconds
// of the clock, since any other second may hold the bursts of two windows.
func (h *history) worstSecond(t *Terms) int64 {
	if t.Policy.Algorithm == rules.FixedWindow {
		return mostWithin(h.spends(func(p passage) int64 { return p.at - p.at%int64(time.Second) }), time.Second)
	}
	return mostWithin(h.spends(trueTime), time.Second)
}

func (h *history) total() (sum int64) {
	for _, p := range h.passed {
		sum += p.cost
	}
	return sum
}
