package limiter

import (
	"cmp"
	"math"
	"slices"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/rules"
)

// A division says who holds the rights to a strict key that nobody has asked for yet.
type division struct {
	round   uint64
	members []member
	losses  []crdt.Loss
	doubt   int64 // how much later than it is dated a member's spend may have been made
}

type member struct {
	name   string
	origin crdt.Origin
}

func hasOrigin(members []member, origin uint64) bool {
	return slices.ContainsFunc(members, func(m member) bool { return m.origin.ID == origin })
}

// A seat is a holder's place at the table where a key's units are dealt, one to each in turn.
//
// More units only add to each hand, so holders that disagree about the limit for a moment still
// hold no more than the higher one between them.
type seat struct{ turn, of int }

// seatAt turns the table for each key, so that the units left over do not always go to the same holders.
func seatAt(id uint64, rank, of int) seat {
	return seat{(int(id%uint64(of)) + rank) % of, of}
}

func (d *division) seat(c *counter, self crdt.Origin) seat {
	rank, of := 0, 0
	for _, m := range d.members {
		if m.origin == self {
			rank = of
		}
		if c.terms.reaches(self.Region, m.origin.Region) {
			of++
		}
	}
	return seatAt(c.id, rank, max(of, 1))
}

// dealt is how many of the first so many units come to this seat.
func (s seat) dealt(units float64) float64 {
	rounds := math.Floor(units / float64(s.of))
	return rounds + min(max(units-rounds*float64(s.of)-float64(s.turn), 0), 1)
}

// units is how many requests fit at once, by a count that every region agrees on.
func (t *terms) units() float64 {
	switch tier := t.Tiers[0]; t.kind() {
	case rules.TokenBucket:
		return float64(max(tier.Burst, 1))
	case rules.LeakyBucket:
		return float64(tier.Burst + 1)
	default:
		return float64(tier.Limit)
	}
}

// unit is the size of a unit in this region's requests: 1, but for an override.
func (t *terms) unit() float64 { return t.capacity / t.units() }

// unitsFor is how many whole units it takes to hold an amount.
func (t *terms) unitsFor(amount float64) int64 {
	return int64(math.Ceil(min(max(amount-t.epsilon/4, 0), t.capacity) / t.unit()))
}

// delayed returns the counter's view as if all its spend had been made a little later.
func (c *counter) delayed(by int64) view {
	t, v := c.terms, c.clone()
	switch {
	case by == 0 || len(c.cells) == 0:
	case t.isBucket():
		v.level = max(v.level, min(v.level+t.rate*float64(by), t.capacity))
	case t.kind() == rules.SlidingLog:
		// The log has let go of hits that may still count. The cells have not.
		v = view{at: beginning}
		for _, cell := range slices.SortedStableFunc(slices.Values(c.cells), func(a, b crdt.Cell) int { return cmp.Compare(a.At, b.At) }) {
			v.advance(t, cell.At)
			v.apply(t, spend{cell.At, float64(cell.Net()) * t.weight(cell.Origin.Region), forced})
		}
		for i := range v.log.all() {
			v.log.all()[i].at += by
		}
	}
	return v
}

// deal cuts a view of the fleet's use down to the part that falls on a seat's units.
func (s seat) deal(v *view, t *terms) {
	part := func(amount float64) float64 { return s.dealt(amount/t.unit()) * t.unit() }
	// Counted from the newest, so that what remains as hits expire is always the part of what remains.
	expired, all := v.log.before(v.log.head), v.log.before(len(v.log.hits))
	for i, h := range v.log.all() {
		v.log.all()[i].total = expired + part(all-expired) - part(all-h.total)
	}
	v.level, v.previous, v.debt = part(v.level), part(v.previous), part(v.debt)
}
