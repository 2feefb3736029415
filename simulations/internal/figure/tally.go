// Package figure turns what happened in a simulation into the figures that scenarios put bounds on.
package figure

import (
	"time"

	"github.com/tidegate/tidegate/rules"
)

// WatchedKeys is how many keys of each kind of traffic have their history kept.
const WatchedKeys = 100

// Terms are what figures are weighed against.
type Terms struct {
	Policy         rules.Policy
	Nodes, Regions int
	Span           time.Duration // how long the tally runs
	Flight         time.Duration // the longest that urgent news should take to reach every node
	RoundTrip      time.Duration // between the two nodes that are farthest apart
}

// Rate returns the limit per second.
func (t *Terms) Rate() float64 {
	return float64(t.Policy.Limit.Count) / t.Policy.Limit.Period.Seconds()
}

// Burst returns how much may pass at once.
func (t *Terms) Burst() int64 {
	if t.isBucket() {
		return max(t.Policy.Burst, 1)
	}
	return t.Policy.Limit.Count
}

func (t *Terms) isBucket() bool {
	return t.Policy.Algorithm == rules.TokenBucket || t.Policy.Algorithm == rules.LeakyBucket
}

// A Decision is the fate of one request.
type Decision struct {
	At      int64         // the true time of its arrival
	Skew    time.Duration // of the node's clock
	Region  int
	Watched int // the number of its key among the watched ones, or -1
	Cost    int64

	Ideal    bool // the ideal limiter admitted it
	Admitted bool
	Waited   time.Duration // for another machine
	Delay    time.Duration // imposed by the rule
}

// Counts are requests offered and admitted.
type Counts struct{ Offered, Admitted int64 }

func (c Counts) share() float64 { return float64(c.Admitted) / float64(c.Offered) }

// A Tally collects what one figure is computed from.
type Tally struct {
	terms  Terms
	figure *Figure

	total       Counts
	regions     []Counts
	ideal       int64
	differing   int64
	waited      int64
	longestWait time.Duration
	keys        []history

	wire         wire
	lateness     []time.Duration
	disagreement int64
}

// NewTally starts a tally for the figure.
func (f *Figure) NewTally(terms Terms) *Tally {
	return &Tally{terms: terms, figure: f, regions: make([]Counts, terms.Regions)}
}

// Value returns the figure, which is NaN if nothing happened that it could be computed from.
func (t *Tally) Value() float64 { return t.figure.of(t) }

// AddDecision counts a request.
func (t *Tally) AddDecision(d *Decision) {
	region := &t.regions[d.Region]
	t.total.Offered++
	region.Offered++
	if d.Admitted {
		t.total.Admitted++
		region.Admitted++
	}
	if d.Ideal {
		t.ideal++
	}
	if d.Admitted != d.Ideal {
		t.differing++
	}
	if d.Waited > 0 {
		t.waited++
		t.longestWait = max(t.longestWait, d.Waited)
	}
	if t.figure.Source == Histories && d.Watched >= 0 {
		for len(t.keys) <= d.Watched {
			t.keys = append(t.keys, history{})
		}
		t.keys[d.Watched].add(d, t.terms.Flight)
	}
}

// AddLateness records how much longer than the flight between them a node took to learn of another's spend.
func (t *Tally) AddLateness(d time.Duration) { t.lateness = append(t.lateness, d) }

// AddDisagreement records how far apart the nodes are on what remains of a key.
func (t *Tally) AddDisagreement(gap int64) { t.disagreement = max(t.disagreement, gap) }

// Pool adds to t what a pooled figure needs from another seed's tally.
func (t *Tally) Pool(other *Tally) {
	t.total.Offered += other.total.Offered
	t.total.Admitted += other.total.Admitted
	for i, counts := range other.regions {
		t.regions[i].Offered += counts.Offered
		t.regions[i].Admitted += counts.Admitted
	}
	t.lateness = append(t.lateness, other.lateness...)
}
