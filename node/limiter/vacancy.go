package limiter

const (
	// vacantGaps is the vacancy under Poisson traffic, in mean gaps between the fleet's requests. Races
	// leave places empty too, so it is less than one. It was settled with the overload scenario.
	vacantGaps = 0.38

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

// vacancy is the time for which a crowd leaves a place in a log unused.
//
// In a central log a place that comes free stays empty until the next request, which takes a while if
// requests are sparse and irregular. In a fleet, debt takes it at once, so the fleet would admit more.
// Steady requests get none: they come just as a place is free, and the least delay would miss them.
func (cr *crowd) vacancy(t *terms) int64 {
	if cr == nil || !cr.overloaded(t, 1) || !cr.gaps.irregular() {
		return 0
	}
	return int64(vacantGaps * cr.slack / cr.demand(1) * float64(second))
}
