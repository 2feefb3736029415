package limiter

import (
	"slices"
	"sort"
)

// logSlots is how many cells an origin has per period of a sliding log.
const logSlots = 64

// slidingLog remembers each spend for one period. Debt enters the log when room comes free, which is
// when it would have fitted.
type slidingLog struct{}

// A hit holds a running total, so that the time at which any amount comes free is a binary search.
type hit struct {
	at    int64
	total float64
}

// A hitLog is a queue, oldest first, that reuses its memory.
type hitLog struct {
	hits []hit
	head int // the hits before it have expired; the latest of those say when room came free

	// vacancy is how much longer than the period a new hit holds its place: see [crowd.findVacancy].
	vacancy int64
}

func (q *hitLog) all() []hit { return q.hits[q.head:] }

// before is the running total up to an index.
func (q *hitLog) before(i int) float64 {
	if i == 0 {
		return 0
	}
	return q.hits[i-1].total
}

func (q *hitLog) amount(i int) float64 { return q.hits[i].total - q.before(i) }

// appendFrom appends the hits from an index on, as if there had been no others.
func (q *hitLog) appendFrom(dst []hit, i int) []hit {
	dropped := q.before(i)
	for _, h := range q.hits[i:] {
		dst = append(dst, hit{h.at, h.total - dropped})
	}
	return dst
}

func (q *hitLog) insert(at int64, amount float64) {
	at += q.vacancy
	// Half as many expired hits as there are live ones reach back further than a flight.
	if stale := q.head - len(q.all())/2 - 1; stale > len(q.all()) {
		q.hits, q.head = q.appendFrom(q.hits[:0], stale), q.head-stale
	}
	i := len(q.hits)
	for ; i > q.head && q.hits[i-1].at >= at; i-- {
		q.hits[i-1].total += amount
	}
	if i == len(q.hits) || q.hits[i].at != at {
		q.hits = slices.Insert(q.hits, i, hit{at, q.before(i) + amount})
	}
}

// fitted dates a spend that is heard of late: when it was made or, if the log has been too full for it
// since, when room came free for good. Spare is the room that the log has now, with the spend in it.
func (q *hitLog) fitted(at int64, spare float64, t *terms) int64 {
	newest := len(q.hits) - 1
	for i, expired := range slices.Backward(q.hits[:q.head]) {
		freed := expired.at + t.Period
		if freed <= at {
			break
		}
		for ; newest >= q.head && q.hits[newest].at >= freed; newest-- {
			spare += q.amount(newest)
		}
		if spare -= q.amount(i); spare < -t.epsilon {
			return freed
		}
	}
	return at
}

func (slidingLog) advance(v *view, t *terms, to int64) {
	for len(v.log.all()) > 0 && v.log.all()[0].at+t.Period <= to {
		oldest := v.log.all()[0]
		v.level -= v.log.amount(v.log.head)
		v.log.head++
		if len(v.log.all()) == 0 {
			v.level = 0 // rid of rounding
		}
		if repaid := take(&v.debt, max(t.capacity-v.level, 0)); repaid > 0 {
			v.log.insert(oldest.at+t.Period, repaid)
			v.level += repaid
		}
	}
}

func (slidingLog) used(v *view, _ *terms) float64 { return v.level + v.debt }

func (slidingLog) wait(v *view, t *terms, cost float64) int64 {
	need := v.level + v.debt + cost - t.capacity - t.epsilon
	if need <= 0 {
		return 0
	}
	// Debt of more than the log holds goes round it several times.
	rounds := float64(int64(need / max(v.level, t.capacity)))
	need -= rounds * max(v.level, t.capacity)
	at := v.at - t.Period
	if hits := v.log.all(); len(hits) > 0 {
		need += v.log.before(v.log.head)
		at = hits[sort.Search(len(hits)-1, func(i int) bool { return hits[i].total >= need })].at
	}
	return at - v.at + int64(min((rounds+1)*float64(t.Period), forever))
}

func (l slidingLog) whole(v *view, t *terms) int64 {
	if hits := v.log.all(); v.debt == 0 && len(hits) > 0 {
		return hits[len(hits)-1].at + t.Period - v.at
	}
	return l.wait(v, t, t.capacity)
}

func (slidingLog) add(v *view, t *terms, s spend) {
	if s.cause == raced {
		over := overshoot(v.level, s.amount, t.capacity)
		v.debt += over
		s.amount -= over
		s.at = v.log.fitted(s.at, t.capacity-v.level-s.amount, t)
	}
	if s.amount > 0 && s.at > v.at-t.Period {
		v.log.insert(s.at, s.amount)
		v.level += s.amount
	}
}

func (slidingLog) remove(v *view, t *terms, s spend) float64 {
	if s.at <= v.at-t.Period {
		return 0
	}
	removed := take(&v.debt, s.amount)
	for removed < s.amount && len(v.log.all()) > 0 {
		newest := len(v.log.hits) - 1
		taken := min(v.log.amount(newest), s.amount-removed)
		v.log.hits[newest].total -= taken
		take(&v.level, taken)
		removed += taken
		if v.log.amount(newest) > t.epsilon {
			break
		}
		v.log.hits = v.log.hits[:newest]
	}
	return removed
}
