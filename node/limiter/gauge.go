package limiter

// gaugeLease is how long a peer's requests count as in flight after it last said so. It repeats
// itself with every lazy flush, so only a dead or cut-off peer's slots come back this way.
const gaugeLease = 3 * second

// gauge is the concurrency limit. Its level is recounted from the cells; see [counter.recount].
type gauge struct{}

func (gauge) advance(*view, *terms, int64) {}

func (gauge) used(v *view, _ *terms) float64 { return v.level }

// wait is a guess, since nobody knows when a request in flight will end.
func (gauge) wait(v *view, t *terms, cost float64) int64 {
	if v.level+cost <= t.capacity+t.epsilon {
		return 0
	}
	return second
}

func (g gauge) whole(v *view, t *terms) int64 { return g.wait(v, t, t.capacity) }

func (gauge) add(v *view, _ *terms, s spend) { v.level += s.amount }

func (gauge) remove(v *view, _ *terms, s spend) float64 { return take(&v.level, s.amount) }

// recount sets the gauge to what this node and the peers that it still hears have in flight.
func (c *counter) recount(self uint64) {
	c.level = 0
	for _, cell := range c.cells {
		if cell.Origin.ID == self || cell.At > c.at-gaugeLease {
			c.level += float64(max(cell.Net(), 0)) * c.terms.weight(cell.Origin.Region)
		}
	}
}
