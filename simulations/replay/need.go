package replay

import (
	"math"

	"github.com/tidegate/tidegate/rules"
)

// A need finds, in one pass over a client's requests, the lowest limit that refuses none of them.
// The period and the algorithm stay as they are, and a bucket's burst keeps its ratio to the limit.
type need struct {
	most float64

	spent             int64
	points            []point // what had been spent before some of the earlier requests
	windowEnd         int64
	current, previous int64
}

type point struct{ at, spent int64 }

func (n *need) limit() int64 { return int64(math.Ceil(n.most * (1 - 1e-12))) }

// add takes a request that needs room for cost, of which it keeps kept.
func (n *need) add(p *rules.Policy, at, cost, kept int64) {
	var needed float64
	switch p.Algorithm {
	case rules.FixedWindow, rules.SlidingWindow:
		needed = n.inWindow(p, at) + float64(cost)
		n.current += kept
	case rules.SlidingLog:
		needed = float64(n.inLog(p, at) + cost)
	default:
		needed = n.inBucket(p, at, cost)
	}
	n.most = max(n.most, needed)
	n.spent += kept
}

func (n *need) inWindow(p *rules.Policy, at int64) float64 {
	if at >= n.windowEnd {
		start, end := p.Window(at, 0)
		if n.previous = 0; start == n.windowEnd {
			n.previous = n.current
		}
		n.current, n.windowEnd = 0, end
	}
	if p.Algorithm == rules.FixedWindow {
		return float64(n.current)
	}
	return float64(n.current) + math.Floor(float64(n.previous)*float64(n.windowEnd-at)/float64(p.Limit.Period))
}

func (n *need) inLog(p *rules.Policy, at int64) int64 {
	if len(n.points) == 0 || n.points[len(n.points)-1].at < at {
		n.points = append(n.points, point{at, n.spent})
	}
	for n.points[0].at <= at-int64(p.Limit.Period) {
		n.points = n.points[1:]
	}
	return n.spent - n.points[0].spent
}

// inBucket rests on this: a bucket refuses nothing if every stretch of time holds no more than
// rate x (its length + the time that the burst takes to refill). The lowest such rate is the steepest
// slope from an earlier point to the present one, and only points on the lower convex hull can give it.
func (n *need) inBucket(p *rules.Policy, at, cost int64) float64 {
	slope := func(from, to point) float64 { return float64(to.spent-from.spent) / float64(to.at-from.at) }
	hull, now := n.points, point{at, n.spent}
	if len(hull) == 0 || hull[len(hull)-1].at < at {
		for len(hull) > 1 && slope(hull[len(hull)-2], hull[len(hull)-1]) >= slope(hull[len(hull)-2], now) {
			hull = hull[:len(hull)-1]
		}
		hull = append(hull, now)
	}
	slack, free := allowanceOf(p)
	end := point{at + max(slack, 1), n.spent + cost - free}
	for len(hull) > 1 && slope(hull[0], end) <= slope(hull[1], end) {
		hull = hull[1:]
	}
	n.points = hull
	return max(slope(hull[0], end)*float64(p.Limit.Period), 1)
}

// allowanceOf returns what a full bucket takes at once: slack nanoseconds of its rate, and free more.
func allowanceOf(p *rules.Policy) (slack, free int64) {
	burst := int64(min(burstRatio(p)*float64(p.Limit.Period), 1<<60))
	var wait int64
	if p.Action == rules.Delay {
		wait = int64(p.MaxDelay)
	}
	switch {
	case p.Algorithm == rules.TokenBucket:
		return burst + wait, 0
	case p.Action == rules.Delay:
		return min(burst, wait), 1
	default:
		return burst, 1
	}
}

func burstRatio(p *rules.Policy) float64 {
	if p.Limit.Count == 0 {
		return 1
	}
	return float64(p.Burst) / float64(p.Limit.Count)
}
