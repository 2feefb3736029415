package limiter

// bucket is the token bucket and the leaky bucket. Its level is the tokens taken, which drain at the
// limit's rate; debt is simply a level above the capacity.
type bucket struct{}

func (bucket) advance(v *view, t *terms, to int64) {
	v.level = max(v.level-float64(to-v.at)*t.rate, 0)
}

func (bucket) used(v *view, _ *terms) float64 { return v.level }

func (bucket) wait(v *view, t *terms, cost float64) int64 {
	return t.timeFor(v.level + cost - t.capacity)
}

func (bucket) whole(v *view, t *terms) int64 { return t.timeFor(v.level) }

func (bucket) add(v *view, t *terms, s spend) {
	if s.cause == belated {
		s.amount -= overshoot(v.level, s.amount, t.ceiling)
	}
	v.level += s.amount
}

func (bucket) remove(v *view, _ *terms, s spend) float64 { return take(&v.level, s.amount) }

// ban is a bucket of one that takes ban_for to drain. Bans that several nodes impose at once do not add up.
type ban struct{ bucket }

func (ban) add(v *view, t *terms, s spend) {
	v.level = max(v.level, 1-float64(v.at-s.at)*t.rate)
}
