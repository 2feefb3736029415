package limiter

import "math"

// window is the fixed window and the sliding window, which also counts the part of the previous
// window that lies within one period of now, in whole requests. Debt opens the next window.
type window struct{ sliding bool }

func (window) advance(v *view, t *terms, to int64) {
	passed := (to - t.windowStart(v.at)) / t.Period
	if passed == 0 {
		return
	}
	v.previous = v.level - v.debt
	if passed > 1 {
		v.previous = min(max(v.debt-float64(passed-2)*t.capacity, 0), t.capacity)
	}
	v.level = max(v.debt-float64(passed-1)*t.capacity, 0)
	v.debt = max(v.level-t.capacity, 0)
}

func (w window) used(v *view, t *terms) float64 {
	if !w.sliding || v.previous == 0 {
		return v.level
	}
	return v.level + math.Floor(v.previous*float64(untilNextWindow(v, t))/float64(t.Period)+t.epsilon)
}

func untilNextWindow(v *view, t *terms) int64 { return t.windowStart(v.at) + t.Period - v.at }

func (w window) wait(v *view, t *terms, cost float64) int64 {
	if w.used(v, t)+cost <= t.capacity+t.epsilon {
		return 0
	}
	ahead := view{at: v.at, level: v.level, previous: v.previous, debt: v.debt}
	if ahead.level+cost > t.capacity+t.epsilon {
		skipped := math.Ceil(max(v.debt+cost-t.capacity-t.epsilon, 0) / t.capacity)
		opens := v.at + untilNextWindow(v, t) + int64(min(skipped*float64(t.Period), forever))
		w.advance(&ahead, t, opens)
		ahead.at = opens
	}
	if w.used(&ahead, t)+cost <= t.capacity+t.epsilon {
		return ahead.at - v.at
	}
	// The previous window must fade to less than one request more than there is room for.
	room := math.Floor(t.capacity-ahead.level-cost+t.epsilon) + 1 - 2*t.epsilon
	return ahead.at - v.at + untilNextWindow(&ahead, t) - int64(room/ahead.previous*float64(t.Period))
}

func (w window) whole(v *view, t *terms) int64 { return w.wait(v, t, t.capacity) }

func (w window) add(v *view, t *terms, s spend) {
	start := t.windowStart(v.at)
	if s.at < start-t.Period {
		return
	}
	if s.at < start {
		over := 0.0
		if s.cause == raced {
			over = overshoot(v.previous, s.amount, t.capacity)
		}
		v.previous += s.amount - over
		s.amount = over
	}
	if s.cause == raced {
		v.debt += overshoot(v.level, s.amount, t.capacity)
	}
	v.level += s.amount
}

func (w window) remove(v *view, t *terms, s spend) float64 {
	start := t.windowStart(v.at)
	switch {
	case s.at >= start:
		take(&v.debt, s.amount)
		return take(&v.level, s.amount)
	case s.at >= start-t.Period && w.sliding:
		return take(&v.previous, s.amount)
	}
	return 0
}
