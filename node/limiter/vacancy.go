package limiter

import "github.com/tidegate/tidegate/rules"

const (
	// racedVacancy is the part of the vacancy that races cause anyway. It was settled with the overload scenario.
	racedVacancy = 0.05

	// gapMemory is the number of requests over which the gaps between them are averaged.
	gapMemory = 64
)

// gaps sums up the times between the recent requests at this node.
type gaps struct {
	latest              int64
	count, sum, squares float64
}

func (g *gaps) end(now int64) {
	if g.latest != 0 {
		const kept = 1 - 1.0/gapMemory
		gap := float64(max(now-g.latest, 0))
		g.count, g.sum, g.squares = kept*g.count+1, kept*g.sum+gap, kept*g.squares+gap*gap
	}
	g.latest = now
}

// irregular reports whether the requests are more like Poisson ones than steady ones. The variance of
// the gaps is the square of their mean for the first, and 0 for the second.
func (g *gaps) irregular() bool { return g.count*g.squares > 1.5*g.sum*g.sum }

// findVacancy returns the time for which a crowd is to leave each place in a log unused.
//
// In a central log a place that comes free stays empty until a request takes it. In a fleet, debt takes
// it at once, so the fleet would admit more. Steady requests get no vacancy: they come just as a place
// is free, and the least delay would miss them.
func (cr *crowd) findVacancy(t *terms) int64 {
	if t.kind() != rules.SlidingLog || !cr.overloaded(t, 1) || !cr.gaps.irregular() {
		return 0
	}
	offered := cr.demand(1) * float64(t.Period) / float64(second)
	admitted := offered * (1 - erlangLoss(t.capacity, offered))
	return int64((1 - racedVacancy) * (t.capacity/admitted - 1) * float64(t.Period))
}

// erlangLoss is the share of Poisson requests that find all places taken, when so many are offered in
// the time for which each holds one. In overload the series shrinks quickly.
func erlangLoss(places, offered float64) float64 {
	sum := 1.0
	for term := 1.0; places > 0 && term > 1e-4; places-- {
		term *= places / offered
		sum += term
	}
	return 1 / sum
}
