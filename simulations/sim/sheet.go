package sim

import (
	"time"

	"github.com/tidegate/tidegate/simulations/internal/figure"
	"github.com/tidegate/tidegate/simulations/internal/fleet"
	"github.com/tidegate/tidegate/simulations/scenario"
)

const (
	// newsAllowance is how much longer than a packet's flight urgent news may take.
	newsAllowance = 20 * time.Millisecond

	timelineSteps = 120
)

// A sheet keeps the score of one limiter in one trial.
type sheet struct {
	entries  []entry
	step     time.Duration
	timeline []figure.Counts
}

// An entry is a measure and its tally.
type entry struct {
	*scenario.Measure
	*figure.Tally
}

func newSheet(c *scenario.Case) *sheet {
	s := &sheet{step: timelineStep(c.Duration)}
	s.timeline = make([]figure.Counts, c.Duration/s.step)
	terms := termsOf(c)
	for i := range c.Measures {
		m := &c.Measures[i]
		terms.Span = m.Until - m.From
		s.entries = append(s.entries, entry{m, m.Figure.NewTally(terms)})
	}
	return s
}

// timelineStep returns a round length of time, so that the steps of a timeline line up with windows.
func timelineStep(duration time.Duration) time.Duration {
	for _, step := range []time.Duration{time.Millisecond, 10 * time.Millisecond, 100 * time.Millisecond, time.Second, time.Minute} {
		if duration/step <= timelineSteps {
			return step
		}
	}
	return time.Hour
}

func termsOf(c *scenario.Case) figure.Terms {
	var longest, inside time.Duration
	for _, from := range c.Regions {
		inside = max(inside, c.Fleet.Latency(from, from))
		for _, to := range c.Regions {
			longest = max(longest, c.Fleet.Latency(from, to))
		}
	}
	oneWay := longest + c.Fleet.Network.Jitter
	return figure.Terms{
		Policy:    c.Policy(),
		Nodes:     len(c.Fleet.Members),
		Regions:   len(c.Regions),
		Flight:    oneWay + newsAllowance,
		RoundTrip: 2 * (oneWay + inside),
	}
}

func (e entry) covers(at int64, node *fleet.Node) bool {
	since := time.Duration(at - fleet.Epoch)
	return e.From <= since && since < e.Until && (e.Nodes == nil || e.Nodes[node.Index])
}

func (s *sheet) add(r *request) {
	for _, e := range s.entries {
		if e.covers(r.At, r.node) && (e.Clients == scenario.AllClients || e.Clients == r.clients) {
			e.AddDecision(&r.Decision)
		}
	}
	if step := int((r.At - fleet.Epoch) / int64(s.step)); step < len(s.timeline) {
		s.timeline[step].Offered++
		if r.Admitted {
			s.timeline[step].Admitted++
		}
	}
}
